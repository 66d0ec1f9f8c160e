/* Packed constants, made once for a program and shared by its runners. A resize that keeps a layer's algorithm finds
 * its weights here again, and so does a second node with the same weights. */
#ifndef LN_BACKENDS_CPU_CACHE_H
#define LN_BACKENDS_CPU_CACHE_H

#include <pthread.h>

#include "base/memory.h"

typedef struct ln_cache {
    pthread_mutex_t lock;
    ln_arena arena;
    struct ln_cache_entry *root;
} ln_cache;

typedef linnet_status ln_fill_fn(const void *context, void *memory, linnet_error *err);

void ln_cache_init(ln_cache *cache, ln_heap *heap);
void ln_cache_free(ln_cache *cache);
/* The bytes that belong to a key of whole words, filled on first use. NULL on failure, with the cause in `err`. */
void *ln_cached(ln_cache *cache, const void *key, size_t key_bytes, size_t bytes, ln_fill_fn *fill, const void *context,
                linnet_error *err);

#endif
