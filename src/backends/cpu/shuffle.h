/* A shuffle moves bytes by a pattern that repeats. It serves all copies whose elements are too small to move one by
 * one: interleaving planes and taking them apart, reversing, repeating, and keeping every n-th element.
 *
 * The pattern's output is one run of bytes. Each 16 of them are put together from a few loads of 16 bytes:
 *
 *     plane 0  a0 a1 a2 a3 ...  --+
 *     plane 1  b0 b1 b2 b3 ...  --+-->  a0 b0 c0 a1 b1 c1 a2 ...
 *     plane 2  c0 c1 c2 c3 ...  --+ */
#ifndef LN_BACKENDS_CPU_SHUFFLE_H
#define LN_BACKENDS_CPU_SHUFFLE_H

#include "base/base.h"

enum { LN_SHUFFLE_BYTES = 16, LN_UNUSED_LANE = 0x80 };

typedef struct ln_shuffle_load {
    ptrdiff_t offset;
    uint8_t lanes[LN_SHUFFLE_BYTES]; /* For each byte of the result: which of the loaded ones it is, if any. */
} ln_shuffle_load;

typedef struct ln_shuffle {
    size_t bytes;        /* That one repeat writes; at least LN_SHUFFLE_BYTES. */
    ptrdiff_t from_step; /* From one repeat's source to the next one's. */
    size_t loads_per_store;
    const ln_shuffle_load *loads; /* Store by store. */
} ln_shuffle;

static inline size_t ln_shuffle_stores(const ln_shuffle *s) { return ln_div_up(s->bytes, LN_SHUFFLE_BYTES); }

/* The last store may overlap the one before it. */
static inline size_t ln_store_offset(const ln_shuffle *s, size_t store) {
    return ln_min(store * LN_SHUFFLE_BYTES, s->bytes - LN_SHUFFLE_BYTES);
}

#endif
