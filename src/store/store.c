#include "store/identity.h"

linnet_status ln_store_create(ln_heap *heap, ln_store **out, linnet_error *err) {
    ln_store *store = *out = ln_alloc(heap, sizeof *store, err);
    if (!store)
        return LINNET_OUT_OF_MEMORY;
    *store = (ln_store){.heap = heap};
    ln_mutex_init(&store->lock);
    return LINNET_OK;
}

void ln_store_destroy(ln_store *store) {
    if (!store)
        return;
    ln_mutex_destroy(&store->lock);
    ln_free(store->heap, store, sizeof *store);
}

static const void *find_or_fill(ln_store *store, const ln_request *request, ln_references *references,
                                linnet_error *err) {
    ln_key key;
    if (ln_key_of(store, request, references, &key, err) != LINNET_OK ||
        ln_reserve_reference(store, references, err) != LINNET_OK)
        return NULL;
    ln_entry *entry = ln_find_entry(&store->results, key);
    if (!entry)
        entry = ln_add_entry(store, &store->results, key, request->bytes, request->fill, request->context, err);
    if (!entry)
        return NULL;
    entry->drop = request->drop;
    ln_refer(references, entry);
    return entry->data;
}

const void *ln_store_get(ln_store *store, const ln_request *request, ln_references *references, linnet_error *err) {
    ln_lock(&store->lock);
    const void *data = find_or_fill(store, request, references, err);
    ln_unlock(&store->lock);
    return data;
}
