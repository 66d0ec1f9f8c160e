/* The attention step. Its unit of work is a band (band.h) and a share of the keys, of which it visits those blocks that
 * some query of the band can see (mask.h).
 *
 * Usually one share has all keys. In decoding there may be fewer bands than threads, so the keys are shared out, and a
 * second step merges the partial results. Bands and shares follow from shapes and the mask alone, so the number of
 * threads cannot change a result. */
#include <float.h>

#include "backends/cpu/attention/band.h"

enum { SUMMARIES = LN_MASK + 1 }; /* The step's last input. */

/* Keys are shared out until there are so many units, as long as each share has so many visible blocks. */
enum { AMPLE_UNITS = 8, LEAST_SHARE_BLOCKS = 4 };

/* What one share of the keys gives for a query. */
typedef struct partial_result {
    float greatest, sum;
    float totals[];
} partial_result;

typedef struct attention_step {
    ln_step step;
    const ln_attention_attrs *attrs;
    size_t band_queries, group_bands, shares;
    size_t band_offset; /* In the thread's memory, behind the bits of the band's blocks. */
    /* What a profiled run has visited so far, in pairs of a query and a key. */
    _Atomic uint64_t scores;
} attention_step;

/* A band while it is computed. */
typedef struct unit {
    ln_band band;
    size_t first_query, visited_keys;
    const ln_mask_summary *summaries[LN_MOST_MASKED_QUERIES];
    ln_block_bits *words; /* Those of all its queries together. */
} unit;

/* ---- Blocks ---- */

static void combine_summaries(unit *u, const ln_tile *tile) {
    const ln_attention_attrs *a = u->band.attrs;
    for (size_t w = 0; w < ln_word_count(a); w++)
        u->words[w] = (ln_block_bits){.visible = !a->has_mask ? UINT32_MAX : 0};
    for (size_t q = 0; a->has_mask && q < u->band.count; q++) {
        size_t row = ln_view_offset(&a->mask.rows, u->first_query + q) / a->key_count;
        u->band.masks[q] = ln_source_at(tile->in[LN_MASK], row);
        u->summaries[q] = (const ln_mask_summary *)ln_source_at(tile->in[SUMMARIES], row);
        for (size_t w = 0; w < ln_word_count(a); w++) {
            u->words[w].visible |= u->summaries[q]->words[w].visible;
            u->words[w].altered |= u->summaries[q]->words[w].altered;
        }
    }
}

static bool is_visible(const unit *u, size_t block) {
    return u->words[block / LN_WORD_BLOCKS].visible >> block % LN_WORD_BLOCKS & 1;
}

static bool is_altered(const unit *u, size_t block) {
    return u->words[block / LN_WORD_BLOCKS].altered >> block % LN_WORD_BLOCKS & 1;
}

/* Together the shares cover all blocks. Those that are not empty have about equal numbers of visible ones. */
static ln_span blocks_of_share(const unit *u, size_t share, size_t shares) {
    size_t blocks = ln_block_count(u->band.attrs), visible = 0;
    for (size_t b = 0; shares > 1 && b < blocks; b++)
        visible += is_visible(u, b);
    shares = ln_max(1, ln_min(shares, visible / LEAST_SHARE_BLOCKS));
    if (share >= shares)
        return (ln_span){0, 0};
    ln_span span = {0, blocks};
    size_t first_rank = visible * share / shares, end_rank = visible * (share + 1) / shares;
    for (size_t b = 0, rank = 0; shares > 1 && b < blocks; b++) {
        if (!is_visible(u, b))
            continue;
        if (share && rank == first_rank)
            span.first = b;
        if (rank++ == end_rank)
            span.end = b;
    }
    return span;
}

/* ---- A unit ---- */

static void gather_queries(const unit *u, const ln_tile *tile) {
    const ln_attention_attrs *a = u->band.attrs;
    const ln_query_layout *layout = &a->queries;
    const float *queries[LN_MOST_QUERIES];
    for (size_t q = 0; q < u->band.count; q++) {
        queries[q] = (const float *)tile->in[LN_QUERIES].data + ln_view_offset(&layout->starts, u->first_query + q);
        ln_prefetch_rows((ln_source){(const char *)queries[q], 0}, layout->depth_stride == 1,
                         layout->depth * sizeof(float));
    }
    for (size_t q = 0; q < u->band.count; q++) {
        const float *from = queries[q];
        float *to = u->band.plain + q * ln_plain_pitch(a);
        if (layout->depth_stride == 1)
            u->band.kernels->mix(to, (ln_source){(const char *)from, 0}, false, &a->scale, 1, layout->depth);
        else
            for (size_t d = 0; d < layout->depth; d++)
                to[d] = from[d * layout->depth_stride] * a->scale;
    }
}

/* Leaves each query's greatest score, sum of weights and total in the band. */
static void attend(unit *u, const ln_tile *tile, ln_span blocks) {
    const ln_band *band = &u->band;
    for (size_t q = 0; q < ln_padded_floats(band->count); q++) {
        band->greatest[q] = -FLT_MAX; /* With -infinity, a first chunk that is hidden would give NaN. */
        band->sums[q] = 0;
    }
    gather_queries(u, tile);
    band->form->start(band);
    for (size_t first = blocks.first, end; first < blocks.end; first = ln_max(end, first + 1)) {
        size_t limit = ln_min(blocks.end, first + band->form->chunk_keys / LN_BLOCK_KEYS);
        bool masks = false;
        for (end = first; end < limit && is_visible(u, end); end++)
            masks |= is_altered(u, end);
        if (end == first)
            continue;
        ln_span keys = {first * LN_BLOCK_KEYS, ln_min(end * LN_BLOCK_KEYS, band->attrs->key_count)};
        band->form->attend(band, keys, masks);
        u->visited_keys += ln_length(keys);
    }
    band->form->finish(band);
}

static bool could_skip_hidden_keys(const unit *u) {
    for (size_t q = 0; u->band.attrs->has_mask && q < u->band.count; q++)
        if (!ln_hidden_keys_are_negligible(u->summaries[q], u->band.greatest[q]))
            return false;
    return true;
}

/* A query whose scores are all -infinity has a sum of 0, and so gets NaN, as from the softmax. */
static void write_result(const ln_step *step, const ln_attention_attrs *a, char *out, size_t query, const float *totals,
                         float sum) {
    const ln_query_layout *layout = &a->results;
    float *to = (float *)out + ln_view_offset(&layout->starts, query), factor = 1 / sum;
    if (layout->depth_stride == 1)
        step->kernels->mix(to, (ln_source){(const char *)totals, 0}, false, &factor, 1, layout->depth);
    else
        for (size_t d = 0; d < layout->depth; d++)
            to[d * layout->depth_stride] = totals[d] * factor;
}

static void write_unit(const attention_step *s, const unit *u, const ln_tile *tile, size_t share) {
    for (size_t q = 0; q < u->band.count; q++) {
        const float *totals = u->band.plain + q * ln_plain_pitch(s->attrs);
        size_t query = u->first_query + q;
        if (s->shares == 1) {
            write_result(&s->step, s->attrs, tile->out.data, query, totals, u->band.sums[q]);
            continue;
        }
        partial_result *partial = (partial_result *)ln_target_from(tile->out, query * s->shares + share).data;
        *partial = (partial_result){u->band.greatest[q], u->band.sums[q]};
        memcpy(partial->totals, totals, s->attrs->values.depth * sizeof(float));
    }
}

static ln_key_matrix matrix_of(const ln_step *step, const ln_tile *tile, size_t input, const ln_key_layout *layout,
                               size_t group) {
    size_t size = step->in[input].value.size;
    return (ln_key_matrix){tile->in[input].data + ln_view_offset(&layout->starts, group) * size, size, layout};
}

static void run_unit(const attention_step *s, const ln_tile *tile, size_t group, size_t band, size_t share) {
    const ln_attention_attrs *a = s->attrs;
    size_t count = ln_min(s->band_queries, a->group_queries - band * s->band_queries);
    unit u = {.band = {.form = ln_form_for(count),
                       .kernels = s->step.kernels,
                       .attrs = a,
                       .count = count,
                       .keys = matrix_of(&s->step, tile, LN_KEYS, &a->keys, group),
                       .values = matrix_of(&s->step, tile, LN_VALUES, &a->values, group)},
              .first_query = group * a->group_queries + band * s->band_queries,
              .words = (ln_block_bits *)tile->scratch};
    ln_lay_out_band(&u.band, tile->scratch + s->band_offset);
    combine_summaries(&u, tile);
    ln_span blocks = blocks_of_share(&u, share, s->shares);
    attend(&u, tile, blocks);
    if (ln_length(blocks) && !could_skip_hidden_keys(&u)) {
        for (size_t w = 0; w < ln_word_count(a); w++)
            u.words[w].visible = UINT32_MAX;
        attend(&u, tile, blocks);
    }
    write_unit(s, &u, tile, share);
    if (tile->profiled)
        atomic_fetch_add(&((attention_step *)s)->scores, (uint64_t)count * u.visited_keys);
}

static void run_attention(const ln_step *step, const ln_tile *tile) {
    const attention_step *s = (const attention_step *)step;
    for (size_t i = tile->pixels.first; i < tile->pixels.end; i++)
        run_unit(s, tile, i / s->shares / s->group_bands, i / s->shares % s->group_bands, i % s->shares);
}

/* Keys, values and the mask count by the share of the scores that were computed. */
static void list_work(ln_step *step) {
    attention_step *s = (attention_step *)step;
    const ln_attention_attrs *a = s->attrs;
    uint64_t scores = atomic_exchange(&s->scores, 0), skippable = 0;
    double share = (double)scores / ((double)a->groups * (double)a->group_queries * (double)a->key_count);
    for (size_t i = LN_KEYS; i <= LN_MASK; i++)
        skippable += ln_value_bytes(&step->in[i].value);
    step->listing->multiply_adds = scores * (a->keys.depth + a->values.depth);
    step->listing->bytes = ln_value_bytes(&step->in[LN_QUERIES].value) + ln_value_bytes(&step->out) +
                           (uint64_t)(share * (double)skippable);
}

/* ---- Merging. A pixel is a query. ---- */

static void run_merge(const ln_step *step, const ln_tile *tile) {
    const attention_step *s = (const attention_step *)step;
    for (size_t query = tile->pixels.first; query < tile->pixels.end; query++) {
        ln_source partials = ln_source_from(tile->in[0], query * s->shares);
        float greatest = -FLT_MAX, sum = 0, factors[AMPLE_UNITS];
        for (size_t i = 0; i < s->shares; i++)
            greatest = fmaxf(greatest, ((const partial_result *)ln_source_at(partials, i))->greatest);
        for (size_t i = 0; i < s->shares; i++) {
            const partial_result *partial = (const partial_result *)ln_source_at(partials, i);
            factors[i] = partial->sum == 0 ? 0 : expf(partial->greatest - greatest);
            sum += factors[i] * partial->sum;
        }
        float *totals = (float *)tile->scratch;
        partials.data += offsetof(partial_result, totals);
        step->kernels->mix(totals, partials, false, factors, s->shares, s->attrs->values.depth);
        write_result(step, s->attrs, tile->out.data, query, totals, sum);
    }
}

static linnet_status add_merge(ln_lowering *l, const attention_step *attention, const ln_value *out) {
    enum { PARTIAL_CYCLES = 40 };
    attention_step *s;
    LN_ADD_STEP(s, l, "attention merge", run_merge, out);
    s->attrs = attention->attrs;
    s->shares = attention->shares;
    s->step.in[0] = (ln_operand){attention->step.out, LN_ALL_PIXELS, false};
    s->step.opaque = true;
    s->step.pixels = s->attrs->groups * s->attrs->group_queries;
    s->step.scratch_bytes = ln_size_mul(s->attrs->values.depth, sizeof(float));
    s->step.cycles = PARTIAL_CYCLES * (double)attention->step.out.pixels;
    return LINNET_OK;
}

/* ---- Lowering ---- */

/* A power of two, which most numbers of threads divide. */
static size_t count_shares(const ln_attention_attrs *a) {
    size_t shares = 1;
    while (a->group_queries <= LN_FEW_QUERIES && a->groups * shares < AMPLE_UNITS &&
           2 * shares * LEAST_SHARE_BLOCKS <= ln_block_count(a))
        shares *= 2;
    return shares;
}

/* As large as leaves enough of them for any number of threads. */
static size_t size_bands(const ln_attention_attrs *a) {
    enum { AMPLE_BANDS = 32 };
    size_t queries = a->has_mask ? LN_MOST_MASKED_QUERIES : LN_MOST_QUERIES;
    while (queries > LN_MOST_MASKED_QUERIES && a->groups * ln_div_up(a->group_queries, queries) < AMPLE_BANDS)
        queries /= 2;
    return queries;
}

static size_t band_bytes(const ln_attention_attrs *a, size_t count) {
    return ln_lay_out_band(&(ln_band){.form = ln_form_for(count), .attrs = a, .count = count}, NULL);
}

/* With no key hidden. Few queries wait for memory, at about a vector in four cycles. */
static double estimate_cycles(const ln_lowering *l, const ln_attention_attrs *a) {
    enum { SOFTMAX_OPERATIONS = 14, FETCH_OPERATIONS = 8 };
    double depths = (double)(a->keys.depth + a->values.depth);
    double operations = (double)a->group_queries * (depths + SOFTMAX_OPERATIONS) + FETCH_OPERATIONS * depths;
    return (double)a->groups * (double)a->key_count * operations / (double)l->kernels->lanes / 2;
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_attention_attrs *a = node->attrs;
    ln_value in[LN_STEP_INPUTS] = {0}, out;
    for (size_t i = 0; i <= LN_MASK && node->in[i]; i++)
        LN_TRY(ln_read_dense(l, node->in[i], &in[i]));
    if (a->has_mask) {
        in[LN_MASK] = ln_with_channels(in[LN_MASK], a->key_count);
        LN_TRY(ln_summarize_mask(l, a, &in[LN_MASK], &in[SUMMARIES]));
    }
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    ln_value written = out;
    size_t shares = count_shares(a);
    if (shares > 1)
        LN_TRY(ln_new_value(l, a->groups * a->group_queries * shares,
                            sizeof(partial_result) / sizeof(float) + a->values.depth, sizeof(float), &written));

    attention_step *s;
    LN_ADD_STEP(s, l, "attention f32", run_attention, &written);
    s->attrs = a;
    s->shares = shares;
    s->band_queries = size_bands(a);
    s->group_bands = ln_div_up(a->group_queries, s->band_queries);
    s->step.list_work = list_work;
    s->band_offset = ln_round_up(ln_word_count(a) * sizeof(ln_block_bits), LN_ALIGNMENT);
    for (size_t i = 0; i < LN_STEP_INPUTS; i++)
        s->step.in[i] = (ln_operand){in[i], LN_ALL_PIXELS, false};
    s->step.opaque = true;
    s->step.pixels = a->groups * s->group_bands * shares;
    size_t last_count = (a->group_queries - 1) % s->band_queries + 1;
    s->step.scratch_bytes = ln_size_add(
        s->band_offset, ln_max(band_bytes(a, ln_min(a->group_queries, s->band_queries)), band_bytes(a, last_count)));
    s->step.cycles = estimate_cycles(l, a);
    return shares > 1 ? add_merge(l, s, &out) : LINNET_OK;
}

const ln_rule ln_attention_rule = {NULL, lower, NULL};
