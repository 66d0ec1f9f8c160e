#include "backends/cpu/cache.h"

/* Entries form a tree, in which each two bits of a key's hash pick a branch. It never has to grow a table. */
typedef struct ln_cache_entry {
    struct ln_cache_entry *below[4];
    ln_fill_fn *fill;
    size_t key_bytes;
    void *memory;
    bool filled;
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

void *ln_cached(ln_cache *cache, const void *key, size_t key_bytes, size_t bytes, ln_fill_fn *fill, const void *context,
                linnet_error *err) {
    pthread_mutex_lock(&cache->lock);
    entry **place = &cache->root, *found;
    for (uint64_t hash = ln_hash(key, key_bytes, 0); (found = *place); hash /= 4) {
        if (found->fill == fill && found->key_bytes == key_bytes && memcmp(found->key, key, key_bytes) == 0)
            break;
        place = &found->below[hash % 4];
    }
    if (!found) {
        entry *added = ln_arena_alloc(&cache->arena, 1, sizeof *added + key_bytes, err);
        void *room = added ? ln_arena_alloc_bulk(&cache->arena, bytes, err) : NULL;
        if (room) {
            *added = (entry){{0}, fill, key_bytes, room, false};
            memcpy(added->key, key, key_bytes);
            found = *place = added;
        }
    }
    if (found && !found->filled)
        found->filled = fill(context, found->memory, err) == LINNET_OK;
    void *memory = found && found->filled ? found->memory : NULL;
    pthread_mutex_unlock(&cache->lock);
    return memory;
}
