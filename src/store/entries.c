#include "store/entries.h"

static_assert(sizeof(ln_entry) <= LN_ALIGNMENT, "an entry fits before its memory");

linnet_status ln_reserve_reference(ln_store *store, ln_references *references, linnet_error *err) {
    if (references->count < references->capacity)
        return LINNET_OK;
    size_t capacity = ln_max(2 * references->capacity, 32);
    ln_entry **entries = ln_alloc(store->heap, capacity * sizeof(ln_entry *), err);
    if (!entries)
        return LINNET_OUT_OF_MEMORY;
    ln_copy(entries, references->entries, references->count * sizeof(ln_entry *));
    ln_free(store->heap, references->entries, references->capacity * sizeof(ln_entry *));
    *references = (ln_references){store, entries, references->count, capacity, NULL};
    return LINNET_OK;
}

void ln_refer(ln_references *references, ln_entry *entry) {
    references->entries[references->count++] = entry;
    entry->references++;
}

static size_t bucket_of(ln_key key) { return (size_t)(ln_hash(&key, sizeof key, 0) % LN_STORE_BUCKETS); }

ln_entry *ln_find_entry(const ln_entry_table *table, ln_key key) {
    ln_entry *entry = table->buckets[bucket_of(key)];
    while (entry && memcmp(&entry->key, &key, sizeof key) != 0)
        entry = entry->next;
    return entry;
}

static void free_entry(ln_store *store, ln_entry *entry) {
    (entry->in_huge_pages ? ln_free_in_huge_pages : ln_free)(store->heap, entry, LN_ALIGNMENT + entry->bytes);
}

ln_entry *ln_add_entry(ln_store *store, ln_entry_table *table, ln_key key, const ln_request *request,
                       linnet_error *err) {
    size_t bytes = ln_size_add(LN_ALIGNMENT, request->bytes);
    bool huge = request->streamed && ln_suits_huge_pages(store->heap, bytes);
    ln_entry *entry =
        huge ? ln_alloc_in_huge_pages(&store->huge_pages, store->heap, bytes, err) : ln_alloc(store->heap, bytes, err);
    if (!entry)
        return NULL;
    *entry = (ln_entry){.key = key,
                        .in_huge_pages = huge,
                        .data = ln_entry_memory(entry),
                        .bytes = request->bytes,
                        .drop = request->drop};
    if (request->fill(request->context, ln_entry_memory(entry), err) != LINNET_OK) {
        free_entry(store, entry);
        return NULL;
    }
    ln_entry **bucket = &table->buckets[bucket_of(key)];
    entry->next = *bucket;
    entry->link = bucket;
    if (entry->next)
        entry->next->link = &entry->next;
    return *bucket = entry;
}

void ln_remove_entry(ln_store *store, ln_entry *entry) {
    *entry->link = entry->next;
    if (entry->next)
        entry->next->link = entry->link;
    if (entry->drop)
        entry->drop(ln_entry_memory(entry));
    free_entry(store, entry);
}

void ln_release_references(ln_references *references) {
    ln_store *store = references->store;
    if (!store)
        return;
    ln_lock(&store->lock);
    for (size_t i = 0; i < references->count; i++)
        if (--references->entries[i]->references == 0)
            ln_remove_entry(store, references->entries[i]);
    ln_unlock(&store->lock);
    ln_free(store->heap, references->entries, references->capacity * sizeof(ln_entry *));
    *references = (ln_references){0};
}

size_t ln_bytes_held_only_by(ln_store *store, const ln_references *first) {
    size_t bytes = 0;
    ln_lock(&store->lock);
    for (const ln_references *list = first; list; list = list->next) {
        bytes += list->capacity * sizeof(ln_entry *);
        for (size_t i = 0; i < list->count; i++)
            bytes += --list->entries[i]->references ? 0 : LN_ALIGNMENT + list->entries[i]->bytes;
    }
    for (const ln_references *list = first; list; list = list->next)
        for (size_t i = 0; i < list->count; i++)
            list->entries[i]->references++;
    ln_unlock(&store->lock);
    return bytes;
}
