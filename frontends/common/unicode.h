/* Text files as editors and spreadsheets save them. */
#ifndef LINNET_COMMON_UNICODE_H
#define LINNET_COMMON_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes a string, which the caller frees, from UTF-8 or from UTF-16 that begins with a byte-order mark. The mark is
 * dropped, and every line ends with "\n" alone. NULL if the bytes are not text, or memory runs out. */
char *decode_text(const void *data, size_t size);

/* Writes a character as 1 to 4 bytes, and gives their number. */
size_t encode_utf8(uint32_t code, char *to);

#endif
