/* A model's bytes: a mapping that Linnet made, or memory that the caller lent. */
#ifndef LN_BASE_FILE_H
#define LN_BASE_FILE_H

#include "base/base.h"

typedef struct ln_file {
    const uint8_t *data;
    size_t size;
    void *mapping; /* NULL for the caller's memory. */
    size_t mapping_size;
} ln_file;

linnet_status ln_map_path(ln_file *file, const char *path, linnet_error *err);
/* A `length` of 0 means all the rest. */
linnet_status ln_map_descriptor(ln_file *file, int fd, uint64_t offset, uint64_t length, linnet_error *err);
void ln_unmap(ln_file *file);

/* Takes the pages of a range that has been read out of the resident set; they come back if read again. Does nothing
 * outside Linnet's own mapping, where the same advice would zero the caller's memory. */
void ln_release_pages(const ln_file *file, const void *start, size_t bytes);

#endif
