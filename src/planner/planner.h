/* Turns sizes and lifetimes into offsets in one block, and knows nothing else.
 *
 * Requests are placed from the largest down, each in the tightest gap among those already placed that are alive at the
 * same time. On networks this comes within a few percent of the sum of what is alive at the busiest moment. Where
 * thousands are alive at once, a looser method keeps the time linear. */
#ifndef LN_PLANNER_PLANNER_H
#define LN_PLANNER_PLANNER_H

#include "base/memory.h"

typedef struct ln_lifetime {
    size_t bytes, first, last; /* Alive from moment `first` to moment `last`, both included. */
    size_t offset;             /* The result: a multiple of LN_ALIGNMENT. */
} ln_lifetime;

/* Reorders `requests`. `total` is the size of the block, saturating. */
linnet_status ln_place_lifetimes(ln_lifetime **requests, size_t count, size_t *total, ln_arena *scratch,
                                 linnet_error *err);

#endif
