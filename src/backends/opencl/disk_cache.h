/* Bytes that are kept on disk under a key, one entry to a file. Nothing here can fail a load: an entry that is missing,
 * damaged or of another version is simply not found. docs/opencl.md describes the format. */
#ifndef LN_BACKENDS_OPENCL_DISK_CACHE_H
#define LN_BACKENDS_OPENCL_DISK_CACHE_H

#include "backends/backend.h"

typedef struct ln_disk_cache {
    char folder[LN_OPTION_TEXT + 16]; /* Empty if there is no cache. */
} ln_disk_cache;

typedef struct ln_disk_entry {
    const uint8_t *data; /* NULL if not found. */
    size_t size;
} ln_disk_entry;

/* `option` is the value of `cache_dir`. */
void ln_disk_cache_open(ln_disk_cache *cache, const char *option);
/* A key is text of at least 4 bytes. */
ln_disk_entry ln_disk_cache_read(const ln_disk_cache *cache, const char *key, ln_arena *scratch);
/* Readers see the old entry or the new one, never a mixture. */
linnet_status ln_disk_cache_write(const ln_disk_cache *cache, const char *key, const void *data, size_t size,
                                  ln_arena *scratch, linnet_error *err);

#endif
