/* The weight cache: a folder in which the store's entries are saved, one to a file, for other processes to use. Nothing
 * here can fail a load: a file that is missing, damaged or stale is not found. docs/weight-cache.md has the format. */
#ifndef LN_STORE_CACHE_H
#define LN_STORE_CACHE_H

#include "base/pool.h"

/* What an entry is: a digest of its format and layout, and one of its sources' content. */
typedef struct ln_key {
    uint64_t words[2];
} ln_key;

/* Of the library's sources and its compiler; the build makes it. */
extern const uint64_t ln_build_digest;

/* Set the first four, and zero the rest. */
typedef struct ln_cache {
    const char *folder; /* NULL if there is no cache. */
    size_t limit;       /* On the bytes of its files. */
    linnet_pool *pool;
    const ln_logger *logger;

    size_t written;
    uint64_t room; /* How much may be written before the folder is measured again. */
    bool refuses_writes;
} ln_cache;

/* A file whose bytes are in use. */
typedef struct ln_mapped_file {
    const void *data;
    size_t bytes;
    ln_file_info when_checked;
} ln_mapped_file;

/* These two give false unless the file is sound and holds `bytes` for this key. */
bool ln_cache_read(const ln_cache *cache, ln_key key, size_t bytes, void *memory);
bool ln_cache_map(const ln_cache *cache, ln_key key, size_t bytes, ln_mapped_file *mapped);
void ln_cache_unmap(const ln_mapped_file *mapped);
/* False if the file may have been written to or cut since it was checked, so that reading the mapping is not safe. */
bool ln_cache_is_unchanged(const ln_cache *cache, ln_key key, const ln_mapped_file *mapped);

/* Makes room first, by removing the files that have gone unused for longest. After one failure, which it logs, it
 * writes no more. Only one thread may call it at a time. */
bool ln_cache_write(ln_cache *cache, ln_key key, const void *data, size_t bytes);

#endif
