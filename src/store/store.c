#include "store/identity.h"

/* A smaller file is read instead: each mapping costs a system call in every run, to see that its file is unchanged. */
enum { SMALLEST_MAPPING = 128 * 1024 };

linnet_status ln_store_create(ln_heap *heap, const ln_cache *cache, ln_store **out, linnet_error *err) {
    ln_store *store = *out = ln_alloc(heap, sizeof *store, err);
    if (!store)
        return LINNET_OUT_OF_MEMORY;
    *store = (ln_store){.heap = heap, .cache = *cache};
    ln_mutex_init(&store->lock);
    return LINNET_OK;
}

void ln_store_destroy(ln_store *store) {
    if (!store)
        return;
    ln_close_huge_pages(&store->huge_pages);
    ln_mutex_destroy(&store->lock);
    ln_free(store->heap, store, sizeof *store);
}

/* ---- Entries that the cache holds too ---- */

typedef struct lookup {
    ln_store *store;
    const ln_request *request;
    ln_key key;
} lookup;

static void unmap(void *mapped) { ln_cache_unmap(mapped); }

static bool is_intact(const ln_store *store, const ln_entry *entry) {
    return entry->drop != unmap || ln_cache_is_unchanged(&store->cache, entry->key, ln_entry_memory(entry));
}

static linnet_status map_file(const void *context, void *memory, linnet_error *err) {
    (void)err;
    const lookup *wanted = context;
    return ln_cache_map(&wanted->store->cache, wanted->key, wanted->request->bytes, memory) ? LINNET_OK
                                                                                            : LINNET_IO_ERROR;
}

/* NULL if there is no sound file. */
static ln_entry *add_mapped(const lookup *wanted) {
    linnet_error ignored;
    ln_store *store = wanted->store;
    const ln_request mapping = {.bytes = sizeof(ln_mapped_file), .fill = map_file, .context = wanted, .drop = unmap};
    ln_entry *entry = ln_add_entry(store, &store->results, wanted->key, &mapping, &ignored);
    if (entry)
        entry->data = ((const ln_mapped_file *)ln_entry_memory(entry))->data;
    return entry;
}

static linnet_status read_or_fill_and_save(const void *context, void *memory, linnet_error *err) {
    const lookup *wanted = context;
    const ln_request *request = wanted->request;
    ln_cache *cache = &wanted->store->cache;
    if (request->bytes < SMALLEST_MAPPING && ln_cache_read(cache, wanted->key, request->bytes, memory))
        return LINNET_OK;
    memset(memory, 0, request->bytes); /* Or gaps in the layout would bring old contents of the heap to the disk. */
    LN_TRY(request->fill(request->context, memory, err));
    ln_cache_write(cache, wanted->key, memory, request->bytes);
    return LINNET_OK;
}

static ln_entry *add_through_cache(const lookup *wanted, linnet_error *err) {
    ln_store *store = wanted->store;
    bool large = wanted->request->bytes >= SMALLEST_MAPPING;
    ln_entry *mapped = large ? add_mapped(wanted) : NULL;
    if (mapped)
        return mapped;
    const ln_request saving = {.bytes = wanted->request->bytes, .fill = read_or_fill_and_save, .context = wanted};
    ln_entry *filled = ln_add_entry(store, &store->results, wanted->key, &saving, err);
    /* The process that packs uses the file too, so that it shares the pages with those that come later. */
    mapped = filled && large ? add_mapped(wanted) : NULL;
    if (!mapped)
        return filled;
    ln_remove_entry(store, filled);
    return mapped;
}

bool ln_references_are_intact(const ln_references *references) {
    if (!references->store || !references->store->cache.folder)
        return true;
    for (size_t i = 0; i < references->count; i++)
        if (!is_intact(references->store, references->entries[i]))
            return false;
    return true;
}

/* ---- Requests ---- */

static ln_entry *add(const lookup *wanted, linnet_error *err) {
    ln_store *store = wanted->store;
    const ln_request *request = wanted->request;
    /* What needs no constants is quickly made again, and what owns something means nothing to another process. */
    if (store->cache.folder && request->values[0] && !request->drop)
        return add_through_cache(wanted, err);
    return ln_add_entry(store, &store->results, wanted->key, request, err);
}

static const void *find_or_add(ln_store *store, const ln_request *request, ln_references *references,
                               linnet_error *err) {
    lookup wanted = {.store = store, .request = request};
    if (ln_key_of(store, request, references, &wanted.key, err) != LINNET_OK ||
        ln_reserve_reference(store, references, err) != LINNET_OK)
        return NULL;
    /* A new entry hides a damaged one, which goes with the plans that still hold it. */
    ln_entry *entry = ln_find_entry(&store->results, wanted.key);
    if (!entry || !is_intact(store, entry))
        entry = add(&wanted, err);
    if (!entry)
        return NULL;
    ln_refer(references, entry);
    return entry->data;
}

const void *ln_store_get(ln_store *store, const ln_request *request, ln_references *references, linnet_error *err) {
    ln_lock(&store->lock);
    const void *data = find_or_add(store, request, references, err);
    ln_unlock(&store->lock);
    return data;
}
