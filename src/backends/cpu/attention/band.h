/* A band is some queries of one group, which meet the keys together, a chunk at a time. A running
 * softmax (ln_score_block) means that only one chunk's scores ever exist.
 *
 * There are two ways to hold a band in a thread's memory:
 *
 *  - With few queries, as in decoding, the time goes into fetching keys and values. Each query has a row, and the
 *    kernels run along the keys and values as they lie.
 *  - With more, it goes into multiplying. Each query has a column, so the queries are the panel of the plain matrix
 *    kernel, keys and values are its rows, and the softmax works on whole vectors of queries. */
#ifndef LN_BACKENDS_CPU_ATTENTION_BAND_H
#define LN_BACKENDS_CPU_ATTENTION_BAND_H

#include "backends/cpu/attention/mask.h"

/* Keys are fetched once for a band, but skipped only if they are hidden from all of it. So a mask keeps bands small. */
enum { LN_FEW_QUERIES = 8, LN_MOST_MASKED_QUERIES = 64, LN_MOST_QUERIES = 256 };

/* A group's keys or values. */
typedef struct ln_key_matrix {
    const char *data;
    size_t size; /* Of an element. */
    const ln_key_layout *layout;
} ln_key_matrix;

typedef struct ln_band {
    const struct ln_band_form *form;
    const ln_kernels *kernels;
    const ln_attention_attrs *attrs;
    size_t count;
    ln_key_matrix keys, values;
    const char *masks[LN_MOST_MASKED_QUERIES];

    /* In the thread's memory. `plain` has a padded row for each query: first the scaled query, and in the end its
     * total of weighted values. The form decides what the others hold. */
    float *plain, *queries, *totals, *scores, *mask, *staged;
    float *greatest, *sums; /* By query. */
} ln_band;

static inline size_t ln_plain_pitch(const ln_attention_attrs *a) {
    return ln_padded_floats(ln_max(a->keys.depth, a->values.depth));
}

typedef struct ln_band_form {
    size_t chunk_keys;                                             /* The most. It is whole blocks. */
    void (*start)(const ln_band *band);                            /* Takes the queries from `plain`. */
    void (*attend)(const ln_band *band, ln_span keys, bool masks); /* `masks` if the mask alters any of these scores. */
    void (*finish)(const ln_band *band);                           /* Leaves the totals in `plain`. */
} ln_band_form;

extern const ln_band_form ln_band_in_rows, ln_band_in_columns;

static inline const ln_band_form *ln_form_for(size_t queries) {
    return queries <= LN_FEW_QUERIES ? &ln_band_in_rows : &ln_band_in_columns;
}

/* The bytes that a band of so many queries needs. With `memory`, it also gives the band its buffers there. */
size_t ln_lay_out_band(ln_band *band, char *memory);

#endif
