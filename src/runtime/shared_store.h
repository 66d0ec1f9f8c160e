/* A weight store that belongs to no one program. */
#ifndef LN_RUNTIME_SHARED_STORE_H
#define LN_RUNTIME_SHARED_STORE_H

#include "runtime/options.h"

struct linnet_store {
    ln_heap heap; /* First, as ln_alloc_owner requires. */
    atomic_size_t references;
    linnet_options options; /* The cache points into them. */
    ln_store *weights;
};

/* Takes NULL. */
linnet_store *ln_retain_store(linnet_store *store);
/* A store with the cache that the options ask for. They must outlive it. */
linnet_status ln_create_store_for(const linnet_options *options, ln_heap *heap, ln_store **store, linnet_error *err);

#endif
