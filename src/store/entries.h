/* The store's counted entries, for the files that implement it. The caller holds the store's lock. */
#ifndef LN_STORE_ENTRIES_H
#define LN_STORE_ENTRIES_H

#include "store/store.h"

enum { LN_STORE_BUCKETS = 128 };

typedef struct ln_key {
    uint64_t words[2];
} ln_key;

typedef struct ln_entry {
    struct ln_entry *next, **link; /* In its bucket; `link` is the pointer that leads to it. */
    ln_key key;
    size_t references;
    void *data;
    size_t bytes;
    void (*drop)(void *data);
} ln_entry;

typedef struct ln_entry_table {
    ln_entry *buckets[LN_STORE_BUCKETS];
} ln_entry_table;

struct ln_store {
    ln_heap *heap;
    ln_mutex lock;
    ln_entry_table results; /* What requests have asked for. */
    ln_entry_table sources; /* What is known of the large constants that they named; see identity.c. */
    uint64_t source_count;
};

/* Makes room for one more reference, so that the next ln_refer cannot fail. */
linnet_status ln_reserve_reference(ln_store *store, ln_references *references, linnet_error *err);
void ln_refer(ln_references *references, ln_entry *entry);

ln_entry *ln_find_entry(const ln_entry_table *table, ln_key key);
/* Adds an entry of `bytes` that `fill` has written. Refer to it before the lock is let go. NULL on failure. */
ln_entry *ln_add_entry(ln_store *store, ln_entry_table *table, ln_key key, size_t bytes, ln_fill_fn *fill,
                       const void *context, linnet_error *err);

#endif
