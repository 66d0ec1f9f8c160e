#include "backends/cpu/cache.h"

typedef struct ln_cache_entry {
    struct ln_cache_entry *next;
    ln_fill_fn *fill;
    size_t key_bytes;
    void *memory;
    char key[];
} entry;

void ln_cache_init(ln_cache *cache, ln_heap *heap) {
    *cache = (ln_cache){.arena.heap = heap};
    pthread_mutex_init(&cache->lock, NULL);
}

void ln_cache_free(ln_cache *cache) {
    ln_arena_free(&cache->arena);
    pthread_mutex_destroy(&cache->lock);
}

static size_t bucket_of(const char *key, size_t bytes) {
    uint32_t hash = 0;
    for (size_t at = 0; at + sizeof hash <= bytes; at += sizeof hash) {
        uint32_t word;
        memcpy(&word, key + at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b1u;
        hash ^= hash >> 15;
    }
    return hash % LN_CACHE_BUCKETS;
}

void *ln_cached(ln_cache *cache, const void *key, size_t key_bytes, size_t bytes, ln_fill_fn *fill, const void *context,
                linnet_error *err) {
    entry **bucket = &cache->buckets[bucket_of(key, key_bytes)];
    pthread_mutex_lock(&cache->lock);
    entry *found = *bucket;
    while (found && (found->fill != fill || found->key_bytes != key_bytes || memcmp(found->key, key, key_bytes) != 0))
        found = found->next;
    void *memory = found ? found->memory : NULL;
    if (!found) {
        entry *added = ln_arena_alloc(&cache->arena, 1, sizeof *added + key_bytes, err);
        memory = added ? ln_arena_alloc_bulk(&cache->arena, bytes, err) : NULL;
        if (memory) {
            fill(context, memory);
            *added = (entry){*bucket, fill, key_bytes, memory};
            memcpy(added->key, key, key_bytes);
            *bucket = added;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return memory;
}
