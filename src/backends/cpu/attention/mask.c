#include "backends/cpu/attention/mask.h"

#include "base/half.h"

/* A key is hidden if its mask lies this far below the greatest of its row. The least value in common use is -10,000. */
static const float hiding_distance = 8192;
/* e to the minus this is 0 in float32. */
static const float vanishing_distance = 104;
/* Hidden scores are never computed. They are taken to be at most this many times as large as the greatest other. */
static const float score_spread = 16;

enum { BLOCK_CYCLES = 15 };

typedef struct summary_step {
    ln_step step;
    const ln_attention_attrs *attrs;
} summary_step;

static bool hides(const ln_mask *mask, char flag) { return (flag != 0) == mask->hiding_value; }

static float extreme(const ln_kernels *kernels, ln_combine how, const char *values, size_t count) {
    float found;
    kernels->reduce.real_rows(&(ln_pool){.how = how,
                                         .first = values,
                                         .width = count,
                                         .pixels = 1,
                                         .out.data = (char *)&found,
                                         .scale = 1,
                                         .range = {-INFINITY, INFINITY}});
    return found;
}

/* NaN comes through. */
static ln_range range_of_block(const summary_step *s, const char *block, size_t count) {
    const ln_mask *mask = &s->attrs->mask;
    if (!mask->is_bool)
        return (ln_range){extreme(s->step.kernels, LN_COMBINE_MIN, block, count),
                          extreme(s->step.kernels, LN_COMBINE_MAX, block, count)};
    size_t hidden = 0;
    for (size_t i = 0; i < count; i++)
        hidden += hides(mask, block[i]);
    float fill = mask->fill;
    /* Even a fill of 0 alters scores, so the low end only says whether there is any. */
    return (ln_range){hidden ? -INFINITY : 0, hidden == count || (hidden && !(fill < 0)) ? fill : 0};
}

/* Masks are long runs of one value, so most blocks are like the one before. */
static void find_ranges(const summary_step *s, const char *row, ln_range *ranges) {
    size_t size = s->step.in[0].value.size, keys = s->attrs->key_count;
    for (size_t b = 0; b < ln_block_count(s->attrs); b++) {
        size_t count = ln_min(LN_BLOCK_KEYS, keys - b * LN_BLOCK_KEYS), bytes = LN_BLOCK_KEYS * size;
        const char *block = row + b * bytes;
        bool repeats = b && count == LN_BLOCK_KEYS && memcmp(block, block - bytes, bytes) == 0;
        ranges[b] = repeats ? ranges[b - 1] : range_of_block(s, block, count);
    }
}

static void summarize(const ln_attention_attrs *a, const ln_range *ranges, ln_mask_summary *summary) {
    size_t blocks = ln_block_count(a);
    float greatest = -INFINITY, greatest_hidden = -INFINITY;
    for (size_t b = 0; b < blocks; b++)
        greatest = ranges[b].high > greatest ? ranges[b].high : greatest;
    const float least_visible = greatest - hiding_distance;
    for (size_t first = 0; first < blocks; first += LN_WORD_BLOCKS) {
        ln_block_bits bits = {0};
        for (size_t b = first; b < ln_min(first + LN_WORD_BLOCKS, blocks); b++) {
            const ln_range range = ranges[b];
            const uint32_t bit = UINT32_C(1) << (b - first);
            if (range.high < least_visible)
                greatest_hidden = range.high > greatest_hidden ? range.high : greatest_hidden;
            else
                bits.visible |= bit;
            if (range.low != 0 || range.high != 0)
                bits.altered |= bit;
        }
        summary->words[first / LN_WORD_BLOCKS] = bits;
    }
    summary->greatest = greatest;
    summary->greatest_hidden = greatest_hidden;
}

static void run_summaries(const ln_step *step, const ln_tile *tile) {
    const summary_step *s = (const summary_step *)step;
    ln_range *ranges = (ln_range *)tile->scratch;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row++) {
        find_ranges(s, ln_source_at(tile->in[0], row), ranges);
        summarize(s->attrs, ranges, (ln_mask_summary *)ln_target_from(tile->out, row).data);
    }
}

linnet_status ln_summarize_mask(ln_lowering *l, const ln_attention_attrs *attrs, const ln_value *mask,
                                ln_value *summaries) {
    size_t bytes = sizeof(ln_mask_summary) + ln_word_count(attrs) * sizeof(ln_block_bits);
    LN_TRY(ln_new_value(l, mask->pixels, 1, bytes, summaries));
    summary_step *s;
    LN_ADD_STEP(s, l, "mask summary", run_summaries, summaries);
    s->attrs = attrs;
    s->step.in[0] = (ln_operand){*mask, LN_SAME_PIXELS, false};
    s->step.scratch_bytes = ln_block_count(attrs) * sizeof(ln_range);
    s->step.cycles = BLOCK_CYCLES * (double)mask->pixels * (double)ln_block_count(attrs);
    return LINNET_OK;
}

bool ln_hidden_keys_are_negligible(const ln_mask_summary *summary, float greatest_score) {
    float bound = summary->greatest_hidden + score_spread * fabsf(greatest_score - summary->greatest);
    return !(bound > summary->greatest - vanishing_distance);
}

void ln_widen_mask(const ln_mask *mask, float *to, const char *row, size_t first, size_t count) {
    if (!mask->is_bool) {
        memcpy(to, row + first * sizeof(float), count * sizeof(float));
        return;
    }
    const uint32_t if_hidden = mask->replaces ? UINT32_MAX : ln_float_bits(mask->fill);
    for (size_t i = 0; i < count; i++)
        memcpy(to + i, &(uint32_t){hides(mask, row[first + i]) ? if_hidden : 0}, sizeof(float));
}
