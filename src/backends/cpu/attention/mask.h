/* What a mask hides, judged from its values once for each of its rows, in blocks of keys. */
#ifndef LN_BACKENDS_CPU_ATTENTION_MASK_H
#define LN_BACKENDS_CPU_ATTENTION_MASK_H

#include "backends/cpu/lower.h"
#include "ops/transformer.h"

enum { LN_BLOCK_KEYS = 32, LN_WORD_BLOCKS = 32 };

/* One bit for each block. */
typedef struct ln_block_bits {
    uint32_t visible; /* Some key's mask is near the row's greatest. A row that hides all keys alike has all visible. */
    uint32_t altered; /* The mask changes some score. */
} ln_block_bits;

/* A bool mask counts as 0 where it shows a key, and as its `fill` elsewhere. */
typedef struct ln_mask_summary {
    float greatest;
    float greatest_hidden; /* In the blocks that are not visible. */
    ln_block_bits words[];
} ln_mask_summary;

static inline size_t ln_block_count(const ln_attention_attrs *a) { return ln_div_up(a->key_count, LN_BLOCK_KEYS); }
static inline size_t ln_word_count(const ln_attention_attrs *a) { return ln_div_up(ln_block_count(a), LN_WORD_BLOCKS); }

/* Adds the step that summarizes each pixel of `mask`. */
linnet_status ln_summarize_mask(ln_lowering *l, const ln_attention_attrs *attrs, const ln_value *mask,
                                ln_value *summaries);

/* Whether the hidden keys can be left out for a query, given its greatest score among the others. */
bool ln_hidden_keys_are_negligible(const ln_mask_summary *summary, float greatest_score);

/* Writes `count` elements of a mask's row from `first` on, in the form of ln_score_block. */
void ln_widen_mask(const ln_mask *mask, float *to, const char *row, size_t first, size_t count);

#endif
