#include "runtime/shared_store.h"

/* Weights are large and may be private, so they are saved only in a folder that the user has named. */
linnet_status ln_create_store_for(const linnet_options *options, ln_heap *heap, ln_store **store, linnet_error *err) {
    const char *folder = options->tuning.cache_dir;
    bool named = *folder && strcmp(folder, "auto") != 0 && strcmp(folder, "none") != 0;
    ln_cache cache = {.folder = named && options->tuning.weight_cache_limit ? folder : NULL,
                      .limit = options->tuning.weight_cache_limit,
                      .pool = options->pool,
                      .logger = &options->logger};
    return ln_store_create(heap, &cache, store, err);
}

linnet_status linnet_store_create(const linnet_options *options, linnet_store **out, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!out)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the place for the store is NULL");
    *out = NULL;
    linnet_options chosen = ln_options_or_defaults(options);
    linnet_store *store = ln_alloc_owner(&chosen.allocator, chosen.memory_limit, sizeof *store, error);
    if (!store)
        return LINNET_OUT_OF_MEMORY;
    atomic_init(&store->references, 1);
    store->options = chosen;
    store->options.pool = ln_pool_retain(chosen.pool);
    linnet_status status = ln_create_store_for(&store->options, &store->heap, &store->weights, error);
    if (status == LINNET_OK)
        *out = store;
    else
        linnet_store_destroy(store);
    return status;
}

linnet_store *ln_retain_store(linnet_store *store) {
    if (store)
        atomic_fetch_add(&store->references, 1);
    return store;
}

void linnet_store_destroy(linnet_store *store) {
    if (!store || atomic_fetch_sub(&store->references, 1) != 1)
        return;
    ln_store_destroy(store->weights);
    linnet_pool_destroy(store->options.pool);
    ln_free_owner(&store->heap, sizeof *store);
}

void linnet_options_set_store(linnet_options *options, linnet_store *store) {
    if (!options)
        return;
    linnet_store *previous = options->store;
    options->store = ln_retain_store(store);
    linnet_store_destroy(previous);
}
