/* The weight store holds what is costly to make from a model's constants, above all packed weights.
 *
 * An entry is found by what it is, never by where its sources lie. So all signatures, shapes, branches, runners and
 * tied layers of a program share it. Each plan that asks for an entry holds a reference, and the entry goes with the
 * last. */
#ifndef LN_STORE_STORE_H
#define LN_STORE_STORE_H

#include "graph/tensor.h"
#include "store/cache.h"

typedef struct ln_store ln_store;

/* Numbers without padding or pointers between them. */
typedef struct ln_words {
    const void *data;
    size_t bytes;
} ln_words;
#define LN_WORDS(object) ((ln_words){&(object), sizeof(object)})

typedef linnet_status ln_fill_fn(const void *context, void *memory, linnet_error *err);

/* All that `fill` reads must be named here. Places that are not needed stay zero. */
typedef struct ln_request {
    const char *format;
    unsigned version;
    uint64_t target; /* Stands for the kernels that will read the bytes. */
    ln_words layout[3];
    /* Constants whose type and elements count. These must stay in place for as long as the references are held. */
    const ln_tensor *values[4];
    /* Tensors whose type, scales and zero points count. */
    const ln_tensor *quantizations[3];

    size_t bytes;
    bool streamed;    /* Each run fetches them from main memory. */
    ln_fill_fn *fill; /* Gets uninitialized memory, aligned to LN_ALIGNMENT. It must not call the store. */
    const void *context;
    void (*drop)(void *memory); /* Only for bytes that own something else, such as a device's buffer. */
} ln_request;

/* What one plan holds. Start zeroed. */
typedef struct ln_references {
    ln_store *store;
    struct ln_entry **entries;
    size_t count, capacity;
    const struct ln_references *next; /* For ln_bytes_held_only_by. */
} ln_references;

linnet_status ln_store_create(ln_heap *heap, const ln_cache *cache, ln_store **store, linnet_error *err);
/* All references must have been released. Takes NULL. */
void ln_store_destroy(ln_store *store);

/* The read-only bytes for a request, which are filled if the store lacks them. NULL on failure, with the cause in
 * `err`. Any thread may call it. */
const void *ln_store_get(ln_store *store, const ln_request *request, ln_references *references, linnet_error *err);
/* Leaves the list empty. Release an old plan's after the new plan has taken its own, so that what both need stays. */
void ln_release_references(ln_references *references);
/* False if a file of the cache that these have mapped has changed. The plan must then not run, but be made again.
 */
bool ln_references_are_intact(const ln_references *references);
/* What the heap would get back if these references and all `next` ones were released. */
size_t ln_bytes_held_only_by(ln_store *store, const ln_references *first);

#endif
