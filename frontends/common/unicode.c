#include "unicode.h"

#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The length of the result, or SIZE_MAX. */
static size_t convert(const char *encoding, const char *from, size_t size, char *to, size_t room) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return SIZE_MAX;
    char *in = (char *)from, *out = to;
    bool converted = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    return converted ? (size_t)(out - to) : SIZE_MAX;
}

static void unify_line_ends(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        /* Writing "\r\n" in Windows' text mode doubles the return. */
        from += strncmp(from, "\r\r\n", 3) == 0 ? 2 : strncmp(from, "\r\n", 2) == 0;
        *to++ = *from == '\r' ? '\n' : *from;
    }
    /* DOS ends a file with Ctrl-Z. */
    to[to > text && to[-1] == '\x1a' ? -1 : 0] = '\0';
}

char *decode_text(const void *data, size_t size) {
    const char *bytes = data;
    bool little = size >= 2 && memcmp(bytes, "\xFF\xFE", 2) == 0, big = size >= 2 && memcmp(bytes, "\xFE\xFF", 2) == 0;
    size_t mark = little || big ? 2 : size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    size_t length = size - mark, room = little || big ? length / 2 * 3 : length;
    char *text = malloc(room + 1);
    if (text && (little || big))
        length = convert(little ? "UTF-16LE" : "UTF-16BE", bytes + mark, length, text, room);
    else if (text && length)
        memcpy(text, bytes + mark, length);
    if (!text || length == SIZE_MAX || memchr(text, '\0', length)) {
        free(text);
        return NULL;
    }
    text[length] = '\0';
    unify_line_ends(text);
    return text;
}

size_t encode_utf8(uint32_t code, char *to) {
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    size_t used = 0;
    to[used++] = (char)(more ? 0xFF80U >> more | code >> 6 * more : code);
    while (more--)
        to[used++] = (char)(0x80 | (code >> 6 * more & 0x3F));
    return used;
}
