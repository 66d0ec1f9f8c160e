/* TOPK_V2. One step finds the indices, and another fetches their values.
 *
 * A vector search skips all keys that cannot beat the k-th best so far. If k is small, the others are inserted into a
 * sorted list. Otherwise they are appended to a longer one, which is cut back to the best k whenever it is full, and
 * sorted at the end. Equal keys keep the order of their indices throughout. */
#include "backends/cpu/steps/keys.h"

enum { MOST_INSERTED = 48, ROOM_PER_RESULT = 4, DIGITS = 256 };

/* For the cost estimates. */
enum { KEY_OPERATIONS = 10, CANDIDATE_CYCLES = 30, FETCH_CYCLES = 3 };

typedef struct top_step {
    ln_step step;
    linnet_type type;
    size_t room; /* In the list of candidates. */
} top_step;

typedef struct candidates {
    int32_t *keys, *indices;
    size_t count;
    int32_t threshold; /* Once there are k, the key that another must beat. */
} candidates;

static int32_t highest_key(size_t size) { return size == 1 ? UINT8_MAX : size == 2 ? INT16_MAX : INT32_MAX; }

static void insert(candidates *list, size_t k, int32_t key, int32_t index) {
    size_t at = list->count < k ? list->count++ : k - 1;
    for (; at && list->keys[at - 1] < key; at--) {
        list->keys[at] = list->keys[at - 1];
        list->indices[at] = list->indices[at - 1];
    }
    list->keys[at] = key;
    list->indices[at] = index;
    list->threshold = list->keys[list->count - 1];
}

/* Bisection finds the k-th key bit by bit, since counting takes whole vectors and no branches. */
static void keep_best(const ln_step *step, candidates *list) {
    const size_t k = step->channels, size = step->in[0].value.size;
    int64_t kth = highest_key(size);
    size_t above = 0;
    for (int64_t stride = INT64_C(1) << (8 * size - 1); stride; stride /= 2) {
        const size_t count = step->kernels->lines.count_above(list->keys, list->count, (int32_t)(kth - stride));
        if (count < k) {
            kth -= stride;
            above = count;
        }
    }
    size_t kept = 0, ties = k - above;
    for (size_t i = 0; i < list->count; i++) {
        const int32_t key = list->keys[i];
        const bool is_kept_tie = (key == kth) & (ties > 0);
        list->keys[kept] = key;
        list->indices[kept] = list->indices[i];
        kept += (key > kth) | is_kept_tie;
        ties -= is_kept_tie;
    }
    list->count = kept;
    list->threshold = (int32_t)kth;
}

static void append(const top_step *top, candidates *list, int32_t key, int32_t index) {
    list->keys[list->count] = key;
    list->indices[list->count++] = index;
    if (list->count == top->room)
        keep_best(&top->step, list);
}

/* By radix, a byte at a time, to and from the free half of the list. Gives the sorted indices. */
static const int32_t *sort(const candidates *list, size_t size) {
    const uint32_t highest = (uint32_t)highest_key(size);
    for (size_t byte = 0; byte < size; byte++) {
        const size_t from = byte % 2 * list->count, to = list->count - from;
        const int32_t *keys = list->keys + from, *indices = list->indices + from;
        uint32_t places[DIGITS] = {0};
        for (size_t i = 0; i < list->count; i++)
            places[(highest - (uint32_t)keys[i]) >> 8 * byte & 0xff]++;
        for (uint32_t digit = 0, next = (uint32_t)to; digit < DIGITS; digit++) {
            const uint32_t count = places[digit];
            places[digit] = next;
            next += count;
        }
        for (size_t i = 0; i < list->count; i++) {
            const uint32_t place = places[(highest - (uint32_t)keys[i]) >> 8 * byte & 0xff]++;
            list->keys[place] = keys[i];
            list->indices[place] = indices[i];
        }
    }
    return list->indices + size % 2 * list->count;
}

/* A call and a vector do not pay for a few keys. */
static size_t next_candidate(const ln_line_kernels *kernels, const int32_t *keys, size_t count, int32_t threshold) {
    enum { FEW = 24 };
    if (count > FEW)
        return kernels->first_above(keys, count, threshold);
    size_t at = 0;
    while (at < count && keys[at] <= threshold)
        at++;
    return at;
}

static size_t key_room(const ln_value *in) { return ln_min(in->channels, LN_KEYS_AT_ONCE) + LN_KEY_GRANULE; }

static const int32_t *search_row(const top_step *top, const char *row, int32_t *scratch) {
    const ln_line_kernels *kernels = &top->step.kernels->lines;
    const ln_value *in = &top->step.in[0].value;
    const size_t k = top->step.channels, unconditional = k <= MOST_INSERTED ? k : top->room;
    int32_t *keys = scratch;
    candidates list = {.keys = keys + key_room(in), .indices = keys + key_room(in) + top->room};
    for (size_t first = 0; first < in->channels; first += LN_KEYS_AT_ONCE) {
        const size_t count = ln_min(LN_KEYS_AT_ONCE, in->channels - first);
        kernels->make_keys(
            &(ln_keys){{row + first * in->size, 0}, {(char *)keys, 0}, 1, count, top->type, false, INT32_MAX});
        for (size_t at = 0; at < count; at++) {
            if (first + at >= unconditional)
                at += next_candidate(kernels, keys + at, count - at, list.threshold);
            if (at < count && k <= MOST_INSERTED)
                insert(&list, k, keys[at], (int32_t)(first + at));
            else if (at < count)
                append(top, &list, keys[at], (int32_t)(first + at));
        }
    }
    if (list.count > k)
        keep_best(&top->step, &list);
    return k <= MOST_INSERTED ? list.indices : sort(&list, in->size);
}

static void run_search(const ln_step *step, const ln_tile *tile) {
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++)
        ln_store_indices(ln_target_from(tile->out, pixel).data, step->out.size,
                         search_row((const top_step *)step, ln_source_at(tile->in[0], pixel), (int32_t *)tile->scratch),
                         step->channels);
}

typedef struct fetch_step {
    ln_step step;
    char flip;
} fetch_step;

static void run_fetch(const ln_step *step, const ln_tile *tile) {
    const size_t size = step->out.size, index_size = step->in[1].value.size;
    for (size_t pixel = tile->pixels.first; pixel < tile->pixels.end; pixel++) {
        const char *row = ln_source_at(tile->in[0], pixel);
        const void *indices = ln_source_at(tile->in[1], pixel);
        char *out = ln_target_from(tile->out, pixel).data;
        for (size_t i = 0; i < step->channels; i++) {
            const size_t index = (size_t)(index_size == 4   ? ((const int32_t *)indices)[i]
                                          : index_size == 8 ? ((const int64_t *)indices)[i]
                                                            : ((const int16_t *)indices)[i]);
            if (size == 4)
                memcpy(out + 4 * i, row + 4 * index, 4);
            else if (size == 2)
                memcpy(out + 2 * i, row + 2 * index, 2);
            else
                out[i] = (char)(row[index] ^ ((const fetch_step *)step)->flip);
        }
    }
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    bool flipped, values_are_flipped;
    ln_value in, values, indices;
    LN_TRY(ln_read_either_sign(l, node->in[0], &in, &flipped));
    LN_TRY(ln_write_either_sign(l, node->out[0], &values, &values_are_flipped));
    LN_TRY(ln_write_value(l, node->out[1], &indices));
    const size_t k = values.channels;

    top_step *top;
    LN_ADD_STEP(top, l, "top k", run_search, &indices);
    top->type = ln_type_as_read(node->in[0], flipped);
    top->room = ln_max(ln_min(ln_size_mul(k, ROOM_PER_RESULT), in.channels), 2 * k);
    top->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    top->step.scratch_bytes = ln_size_mul(ln_size_add(ln_size_mul(top->room, 2), key_room(&in)), sizeof(int32_t));
    const double candidates_per_row = (double)k * (1 + log((double)in.channels / (double)k));
    top->step.cycles = (double)in.pixels * ((double)in.channels * KEY_OPERATIONS / 2 / (double)l->kernels->lanes +
                                            candidates_per_row * CANDIDATE_CYCLES);
    fetch_step *fetch;
    LN_ADD_STEP(fetch, l, "top values", run_fetch, &values);
    fetch->flip = (char)(flipped != values_are_flipped ? 0x80 : 0);
    fetch->step.in[0] = (ln_operand){in, LN_SAME_PIXELS, false};
    fetch->step.in[1] = (ln_operand){indices, LN_SAME_PIXELS, false};
    fetch->step.cycles = (double)(in.pixels * k) * FETCH_CYCLES;
    return LINNET_OK;
}

/* A step cannot be stopped within a row, and reference code can. */
static const char *declines(const ln_node *node) {
    enum { LARGEST_K = 1 << 22 };
    return ln_shape_last(&node->out[0]->shape) > LARGEST_K ? "k is too large" : ln_declines_keys(node);
}

const ln_rule ln_top_k_rule = {declines, lower, NULL};
