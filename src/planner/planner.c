#include "planner/planner.h"

#include <stdlib.h>

/* Placed requests are listed under each period that they touch, so a long graph costs time in step with its length. */
enum { MOMENTS_PER_PERIOD = 32 };

typedef struct link {
    struct link *next;
    ln_lifetime *request;
} link;

static int compare(size_t a, size_t b) { return (a > b) - (a < b); }

static int larger_first(const void *left, const void *right) {
    const ln_lifetime *a = *(ln_lifetime *const *)left, *b = *(ln_lifetime *const *)right;
    return a->bytes != b->bytes ? compare(b->bytes, a->bytes) : compare(a->first, b->first);
}

static int lower_first(const void *left, const void *right) {
    return compare((*(ln_lifetime *const *)left)->offset, (*(ln_lifetime *const *)right)->offset);
}

static size_t end_of(const ln_lifetime *request) {
    size_t end = ln_size_add(request->offset, request->bytes);
    return end > SIZE_MAX - LN_ALIGNMENT ? SIZE_MAX : ln_round_up(end, LN_ALIGNMENT);
}

static size_t find_rivals(link *const *periods, const ln_lifetime *request, ln_lifetime **rivals) {
    size_t count = 0;
    for (size_t period = request->first / MOMENTS_PER_PERIOD; period <= request->last / MOMENTS_PER_PERIOD; period++)
        for (const link *at = periods[period]; at; at = at->next) {
            size_t overlap_start = ln_max(at->request->first, request->first);
            if (overlap_start <= ln_min(at->request->last, request->last) &&
                overlap_start / MOMENTS_PER_PERIOD == period)
                rivals[count++] = at->request;
        }
    return count;
}

static size_t tightest_gap(ln_lifetime **rivals, size_t count, size_t bytes) {
    qsort(rivals, count, sizeof(ln_lifetime *), lower_first);
    size_t reached = 0, best = 0, best_room = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t room = rivals[i]->offset > reached ? rivals[i]->offset - reached : 0;
        if (room >= bytes && room < best_room) {
            best = reached;
            best_room = room;
        }
        reached = ln_max(reached, end_of(rivals[i]));
    }
    return best_room == SIZE_MAX ? reached : best;
}

linnet_status ln_place_lifetimes(ln_lifetime **requests, size_t count, size_t *total, ln_arena *scratch,
                                 linnet_error *err) {
    size_t last_moment = 0;
    for (size_t i = 0; i < count; i++)
        last_moment = ln_max(last_moment, requests[i]->last);
    link **periods;
    ln_lifetime **rivals;
    LN_NEW(periods, scratch, last_moment / MOMENTS_PER_PERIOD + 1, err);
    LN_NEW(rivals, scratch, count, err);
    qsort(requests, count, sizeof(ln_lifetime *), larger_first);
    *total = 0;
    for (size_t i = 0; i < count; i++) {
        ln_lifetime *request = requests[i];
        request->offset = tightest_gap(rivals, find_rivals(periods, request, rivals), request->bytes);
        *total = ln_max(*total, end_of(request));
        for (size_t period = request->first / MOMENTS_PER_PERIOD; period <= request->last / MOMENTS_PER_PERIOD;
             period++) {
            link *added;
            LN_NEW(added, scratch, 1, err);
            *added = (link){periods[period], request};
            periods[period] = added;
        }
    }
    return LINNET_OK;
}
