/* The store's counted entries, for the files that implement it. The caller holds the store's lock. */
#ifndef LN_STORE_ENTRIES_H
#define LN_STORE_ENTRIES_H

#include "base/huge_pages.h"
#include "store/store.h"

enum { LN_STORE_BUCKETS = 128 };

typedef struct ln_entry {
    struct ln_entry *next, **link; /* In its bucket; `link` is the pointer that leads to it. */
    ln_key key;
    uint32_t references;
    bool in_huge_pages;
    const void *data; /* What its holders read: its memory, or a mapping that its memory describes. */
    size_t bytes;     /* Of its memory. */
    void (*drop)(void *memory);
} ln_entry;

/* It lies behind the entry, in the same allocation. */
static inline void *ln_entry_memory(const ln_entry *entry) { return (char *)entry + LN_ALIGNMENT; }

typedef struct ln_entry_table {
    ln_entry *buckets[LN_STORE_BUCKETS];
} ln_entry_table;

struct ln_store {
    ln_heap *heap;
    ln_cache cache;
    ln_mutex lock;
    ln_entry_table results; /* What requests have asked for. */
    ln_entry_table sources; /* What is known of the large constants that they named; see identity.c. */
    uint64_t source_count;
    ln_huge_pages huge_pages;
};

/* Makes room for one more reference, so that the next ln_refer cannot fail. */
linnet_status ln_reserve_reference(ln_store *store, ln_references *references, linnet_error *err);
void ln_refer(ln_references *references, ln_entry *entry);

/* The latest with that key, or NULL. */
ln_entry *ln_find_entry(const ln_entry_table *table, ln_key key);
/* Adds an entry with the bytes that a request's `fill` writes. Refer to it before the lock is let go. NULL on failure.
 */
ln_entry *ln_add_entry(ln_store *store, ln_entry_table *table, ln_key key, const ln_request *request,
                       linnet_error *err);
/* For one that nothing refers to. */
void ln_remove_entry(ln_store *store, ln_entry *entry);

#endif
