/* Operators that order values: TOPK_V2, UNIQUE and BUCKETIZE. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/movement.h"

/* An integer that orders as the element does. Both zeros have the same one, and so have all NaNs, above infinity. */
static uint64_t sort_key(const ln_tensor *tensor, size_t index) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (!ln_type_in(tensor->type, LN_FLOAT_TYPES))
        return (uint64_t)ln_get_int(tensor, index) ^ sign;
    double value = ln_get_real(tensor, index) + 0.0;
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits & sign ? ~bits : bits | sign;
}

typedef struct entry {
    uint64_t key;
    size_t index;
} entry;

static bool comes_before(entry a, entry b) { return a.key > b.key || (a.key == b.key && a.index < b.index); }

/* The heap's root is the entry that comes last. */
static void sift_down(entry *heap, size_t size, size_t hole, entry item) {
    for (size_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && comes_before(heap[child], heap[child + 1]);
        if (!comes_before(item, heap[child]))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = item;
}

/* The `k` greatest of `length` elements of the first input, greatest first and ties by index. 1 <= k <= length. False
 * if it was stopped. */
static bool sort_greatest(entry *sorted, size_t k, const ln_node *node, size_t first, size_t length) {
    enum { SIFT_WORK = 32 };
    const ln_tensor *x = node->in[0];
    for (size_t i = k; i-- > 0;)
        sift_down(sorted, k, i, (entry){sort_key(x, first + i), i});
    for (size_t i = k; i < length; i++) {
        entry item = {sort_key(x, first + i), i};
        if (!comes_before(item, sorted[0]))
            continue;
        if (!ln_spend(node->watch, SIFT_WORK))
            return false;
        sift_down(sorted, k, 0, item);
    }
    for (size_t size = k - 1; size > 0; size--) {
        if (!ln_spend(node->watch, SIFT_WORK))
            return false;
        entry last = sorted[0];
        sift_down(sorted, size, 0, sorted[size]);
        sorted[size] = last;
    }
    return true;
}

static linnet_status top_k_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[1], LN_INDEX_TYPES | LN_TYPE(INT16), "k", err));
    LN_TRY(ln_expect_type(node->out[1], LN_INDEX_TYPES | LN_TYPE(INT16), "the output of indices", err));
    return ln_check_same_type(node, err);
}

static linnet_status top_k_infer(ln_node *node, linnet_error *err) {
    ln_shape shape = node->in[0]->shape;
    LN_TRY(ln_expect_rank(node->in[0], 1, LINNET_MAX_RANK, "the input", err));
    LN_TRY(ln_expect_count(node->in[1], 1, "k", err));
    int64_t k = ln_get_int(node->in[1], 0);
    int32_t length = shape.dims[shape.rank - 1];
    if (k < 0 || k > length)
        return ln_fail(err, LINNET_BAD_INPUT, "k is %lld but must be 0 to %d", (long long)k, length);
    if (node->out[1]->type == LINNET_INT16 && length - 1 > INT16_MAX)
        return ln_fail(err, LINNET_BAD_MODEL, "int16 cannot index %d elements", length);
    shape.dims[shape.rank - 1] = (int32_t)k;
    node->out[0]->shape = node->out[1]->shape = shape;
    node->scratch_bytes = ln_size_mul((size_t)k, sizeof(entry));
    return LINNET_OK;
}

static linnet_status top_k_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    size_t length = ln_shape_last(&x->shape), k = ln_shape_last(&node->out[0]->shape);
    entry *sorted = node->scratch;
    for (size_t row = 0, rows = ln_count(x) / length; row < rows; row++) {
        if (!sort_greatest(sorted, k, node, row * length, length))
            break;
        for (size_t i = 0; i < k; i++) {
            ln_copy_run(node->out[0], row * k + i, x, row * length + sorted[i].index, 1, 1);
            ln_set_int(node->out[1], row * k + i, (int64_t)sorted[i].index);
        }
    }
    return LINNET_OK;
}

static uint64_t hash_of(uint64_t key) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    key = (key ^ key >> 32) * odd;
    key = (key ^ key >> 29) * odd;
    return key ^ key >> 32;
}

/* UNIQUE finds equal elements with a hash table in the node's scratch memory. A slot is 0, or 1 more than the index of
 * the first element that has some value. At least half of the slots stay empty. */
static size_t unique_slots(const ln_node *node) {
    size_t slots = 2;
    while (slots / 2 < ln_count(node->in[0]) && slots <= SIZE_MAX / 2)
        slots *= 2;
    return slots;
}

static size_t unique_scratch_bytes(const ln_node *node) { return ln_size_mul(unique_slots(node), sizeof(uint32_t)); }

/* Gives the index of the first element that equals element `i`, and enters `i` if it is that. The table's address seeds
 * the hash, so that no input can be made to collide on every machine. */
static size_t earliest_equal(const ln_node *node, size_t slots, size_t i) {
    uint32_t *table = node->scratch;
    uint64_t key = sort_key(node->in[0], i);
    size_t slot = (size_t)hash_of(key + (uintptr_t)table) & (slots - 1);
    while (table[slot] && sort_key(node->in[0], table[slot] - 1) != key && ln_spend(node->watch, 1))
        slot = (slot + 1) & (slots - 1);
    if (!table[slot])
        table[slot] = (uint32_t)i + 1;
    return table[slot] - 1;
}

enum { LOOKUP_WORK = 16 };

static linnet_status unique_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->out[1], LN_INDEX_TYPES, "the output of indices", err));
    return ln_check_same_type(node, err);
}

static linnet_status unique_infer(ln_node *node, linnet_error *err) {
    const ln_tensor *x = node->in[0];
    LN_TRY(ln_expect_rank(x, 1, 1, "the input", err));
    size_t slots = unique_slots(node);
    int32_t distinct = 0;
    node->scratch_bytes = unique_scratch_bytes(node);
    memset(node->scratch, 0, node->scratch_bytes);
    for (size_t i = 0, count = ln_count(x); i < count && ln_spend(node->watch, LOOKUP_WORK); i++)
        distinct += earliest_equal(node, slots, i) == i;
    node->out[0]->shape = (ln_shape){1, {distinct}};
    node->out[1]->shape = x->shape;
    return LINNET_OK;
}

static linnet_status unique_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_tensor *x = node->in[0];
    ln_tensor *indices = node->out[1];
    size_t slots = unique_slots(node), found = 0;
    memset(node->scratch, 0, unique_scratch_bytes(node));
    for (size_t i = 0, count = ln_count(x); i < count && ln_spend(node->watch, LOOKUP_WORK); i++) {
        size_t earliest = earliest_equal(node, slots, i);
        ln_set_int(indices, i, earliest == i ? (int64_t)found : ln_get_int(indices, earliest));
        if (earliest == i)
            ln_copy_run(node->out[0], found++, x, i, 1, 1);
    }
    return LINNET_OK;
}

typedef struct bucketize_attrs {
    ln_list boundaries;
} bucketize_attrs;

static linnet_status bucketize_check(const ln_node *node, linnet_error *err) {
    ln_list list = ((const bucketize_attrs *)node->attrs)->boundaries;
    const float *boundaries = list.items;
    for (size_t i = 1; i < list.count; i++)
        if (boundaries[i] < boundaries[i - 1])
            return ln_fail(err, LINNET_BAD_MODEL, "the boundaries are not sorted");
    return ln_expect_type(node->out[0], LN_TYPE(INT32), "the output", err);
}

static linnet_status bucketize_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    ln_list list = ((const bucketize_attrs *)node->attrs)->boundaries;
    const float *boundaries = list.items;
    for (size_t i = 0, count = ln_count(node->in[0]); i < count; i++) {
        double value = ln_get_real(node->in[0], i);
        size_t low = 0, high = list.count;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if (value < boundaries[middle])
                high = middle;
            else
                low = middle + 1;
        }
        ln_set_int(node->out[0], i, (int64_t)low);
    }
    return LINNET_OK;
}

const ln_op ln_op_topk_v2 = {
    .code = LN_OP_TOPK_V2,
    LN_ARITY(2, 2, 2),
    .value_inputs = LN_INPUT(1),
    .types = LN_FLOAT_TYPES | LN_QUANTIZED_TYPES | LN_INDEX_TYPES,
    .check = top_k_check,
    .infer = top_k_infer,
    .reference = top_k_reference,
};

const ln_op ln_op_unique = {
    .code = LN_OP_UNIQUE,
    LN_ARITY(1, 1, 2),
    .value_inputs = LN_INPUT(0),
    .types = LN_FLOAT_TYPES | LN_INTEGER_TYPES,
    .check = unique_check,
    .shape_scratch_bytes = unique_scratch_bytes,
    .infer = unique_infer,
    .reference = unique_reference,
};

static const ln_attr bucketize_table[] = {LN_ATTR("boundaries", FLOATS, bucketize_attrs, boundaries, 0), {0}};

const ln_op ln_op_bucketize = {
    .code = LN_OP_BUCKETIZE,
    LN_ARITY(1, 1, 1),
    LN_ATTRS(LN_BucketizeOptions, bucketize_attrs, bucketize_table),
    .traits = LN_ELEMENTWISE,
    .types = LN_FLOAT_TYPES | LN_INDEX_TYPES,
    .check = bucketize_check,
    .infer = ln_infer_same_shape,
    .reference = bucketize_reference,
};
