/* Each array that a request names gets an identity: a number that only arrays of the same content share.
 *
 * That of a short array is its digest. Reading every large one whole would slow the first load, and reading it again
 * for each plan would fail once the file is overwritten. So a large one is remembered by its address, and a sample of
 * it shows whether it can be the twin of another. Only such candidates are read whole. */
#include "store/identity.h"

#include "base/digest.h"
#include "graph/late_scales.h"

enum { SHORT_BYTES = 16 * 1024, SAMPLE_BYTES = 256 };

typedef struct source {
    const ln_file *file;
    const char *data;
    size_t bytes;
    uint64_t sample, identity;
    uint64_t digest; /* Of all its bytes; 0 until it is needed. */
} source;

static linnet_status read_whole(source *s, linnet_error *err) {
    return s->digest ? LINNET_OK : ln_digest_bytes(s->file, s->data, s->bytes, &s->digest, err);
}

/* A candidate that cannot be read any more is no twin. */
static const source *find_twin(const ln_store *store, source *s) {
    linnet_error ignored;
    for (size_t i = 0; i < LN_STORE_BUCKETS; i++)
        for (const ln_entry *entry = store->sources.buckets[i]; entry; entry = entry->next) {
            source *other = ln_entry_memory(entry);
            if (other->bytes == s->bytes && other->sample == s->sample && read_whole(other, &ignored) == LINNET_OK &&
                read_whole(s, &ignored) == LINNET_OK && other->digest == s->digest)
                return other;
        }
    return NULL;
}

/* Within one program a serial number will do. With a cache, it must mean the same in every process. */
static linnet_status give_new_identity(ln_store *store, source *s, linnet_error *err) {
    if (!store->cache.folder) {
        s->identity = ++store->source_count;
    } else if (!ln_digest_pages(s->file, s->data, s->bytes, &s->identity)) {
        LN_TRY(read_whole(s, err));
        s->identity = s->digest;
    }
    return LINNET_OK;
}

typedef struct newcomer {
    ln_store *store;
    source source;
} newcomer;

static linnet_status examine(const void *context, void *memory, linnet_error *err) {
    const newcomer *given = context;
    source *s = memory;
    *s = given->source;
    if (s->bytes <= SHORT_BYTES)
        return ln_digest_bytes(s->file, s->data, s->bytes, &s->identity, err);
    LN_TRY(ln_digest_bytes(s->file, s->data + s->bytes / 2, SAMPLE_BYTES, &s->sample, err));
    const source *twin = find_twin(given->store, s);
    if (!twin)
        return give_new_identity(given->store, s, err);
    s->identity = twin->identity;
    return LINNET_OK;
}

typedef struct key_maker {
    ln_store *store;
    ln_references *references;
    linnet_error *err;
    uint64_t contents; /* Of the arrays so far. */
} key_maker;

static linnet_status add_array(key_maker *maker, const ln_file *file, const void *data, size_t bytes) {
    ln_store *store = maker->store;
    if (!file && bytes <= SHORT_BYTES) {
        maker->contents = ln_join_digests(maker->contents, ln_digest(data, bytes));
        return LINNET_OK;
    }
    LN_TRY(ln_reserve_reference(store, maker->references, maker->err));
    /* Two models may lie in the same memory and share a store. The entry must not outlive the file that it names. */
    ln_key place = {{(uintptr_t)data, ln_join_digests(bytes, (uintptr_t)file)}};
    ln_entry *entry = ln_find_entry(&store->sources, place);
    if (!entry) {
        const newcomer given = {store, {.file = file, .data = data, .bytes = bytes}};
        const ln_request request = {.bytes = sizeof(source), .fill = examine, .context = &given};
        entry = ln_add_entry(store, &store->sources, place, &request, maker->err);
    }
    if (!entry)
        return maker->err->status;
    ln_refer(maker->references, entry);
    maker->contents = ln_join_digests(maker->contents, ((const source *)entry->data)->identity);
    return LINNET_OK;
}

static linnet_status add_values(key_maker *maker, const ln_tensor *tensor) {
    maker->contents = ln_join_digests(maker->contents, tensor ? tensor->type : UINT64_MAX);
    return tensor ? add_array(maker, tensor->file, tensor->data, tensor->bytes) : LINNET_OK;
}

static linnet_status add_quantization(key_maker *maker, const ln_tensor *tensor) {
    maker->contents = ln_join_digests(maker->contents, tensor ? tensor->type : UINT64_MAX);
    if (!tensor || !tensor->quant.count)
        return LINNET_OK;
    const linnet_quantization *quant = &tensor->quant;
    const int32_t grouping[] = {quant->axis, quant->block_size};
    LN_TRY(add_array(maker, NULL, grouping, sizeof grouping));
    if (tensor->late_scales)
        return add_values(maker, ln_stored_scales(tensor));
    LN_TRY(add_array(maker, NULL, quant->scales, quant->count * sizeof *quant->scales));
    return add_array(maker, NULL, quant->zero_points, quant->count * sizeof *quant->zero_points);
}

static uint64_t digest_of_form(const ln_request *request) {
    const uint64_t numbers[] = {ln_digest(request->format, strlen(request->format)), request->version, request->target,
                                request->bytes};
    uint64_t digest = ln_digest(numbers, sizeof numbers);
    for (size_t i = 0; i < LN_COUNT(request->layout); i++)
        digest = ln_join_digests(digest, ln_digest(request->layout[i].data, request->layout[i].bytes));
    return digest;
}

linnet_status ln_key_of(ln_store *store, const ln_request *request, ln_references *references, ln_key *key,
                        linnet_error *err) {
    key_maker maker = {store, references, err, 0};
    for (size_t i = 0; i < LN_COUNT(request->values); i++)
        LN_TRY(add_values(&maker, request->values[i]));
    for (size_t i = 0; i < LN_COUNT(request->quantizations); i++)
        LN_TRY(add_quantization(&maker, request->quantizations[i]));
    *key = (ln_key){{digest_of_form(request), maker.contents}};
    return LINNET_OK;
}
