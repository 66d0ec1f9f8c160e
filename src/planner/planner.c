#include "planner/planner.h"

#include <stdlib.h>

/* Placed requests are listed under each period that they touch, so a long graph costs time in step with its length. */
enum { MOMENTS_PER_PERIOD = 32 };
/* The tight placement compares all requests that are alive together, which only so many can be. */
enum { USUAL_CROWD = 128, AFFORDABLE_PAIRS = 4000000 };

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

static linnet_status place_tightly(ln_lifetime **requests, size_t count, size_t last_moment, size_t *total,
                                   ln_arena *scratch, linnet_error *err) {
    link **periods;
    ln_lifetime **rivals;
    LN_NEW(periods, scratch, last_moment / MOMENTS_PER_PERIOD + 1, err);
    LN_NEW(rivals, scratch, count, err);
    qsort(requests, count, sizeof(ln_lifetime *), larger_first);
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

static int earlier_first(const void *left, const void *right) {
    return compare((*(ln_lifetime *const *)left)->first, (*(ln_lifetime *const *)right)->first);
}

/* Four sizes to each power of two. `rounded` receives the class's. */
static size_t size_class(size_t bytes, size_t *rounded) {
    size_t units = ln_div_up(ln_min(bytes, SIZE_MAX / 2), LN_ALIGNMENT), shift = 0;
    for (; units > 8; shift++)
        units = ln_div_up(units, 2);
    *rounded = bytes > SIZE_MAX / 2 ? SIZE_MAX : (units << shift) * LN_ALIGNMENT;
    return 4 * shift + units;
}

/* Goes through time, and gives each request a free block of its class or else a new one. */
static linnet_status place_quickly(ln_lifetime **requests, size_t count, size_t last_moment, size_t *total,
                                   ln_arena *scratch, linnet_error *err) {
    link *links, **ending, *spare[4 * 8 * sizeof(size_t)] = {0};
    LN_NEW(links, scratch, count, err);
    LN_NEW(ending, scratch, last_moment + 1, err);
    qsort(requests, count, sizeof(ln_lifetime *), earlier_first);
    for (size_t i = 0, moment = 0, bytes; i < count; i++) {
        for (; moment < requests[i]->first; moment++)
            for (link *ended = ending[moment], *next; ended; ended = next) {
                link **list = &spare[size_class(ended->request->bytes, &bytes)];
                next = ended->next;
                ended->next = *list;
                *list = ended;
            }
        link **list = &spare[size_class(requests[i]->bytes, &bytes)];
        requests[i]->offset = *list ? (*list)->request->offset : *total;
        if (*list)
            *list = (*list)->next;
        else
            *total = ln_size_add(*total, bytes);
        links[i] = (link){ending[requests[i]->last], requests[i]};
        ending[requests[i]->last] = &links[i];
    }
    return LINNET_OK;
}

linnet_status ln_place_lifetimes(ln_lifetime **requests, size_t count, size_t *total, ln_arena *scratch,
                                 linnet_error *err) {
    size_t last_moment = 0, alive = 0, *change;
    for (size_t i = 0; i < count; i++)
        last_moment = ln_max(last_moment, requests[i]->last);
    LN_NEW(change, scratch, last_moment + 2, err);
    for (size_t i = 0; i < count; i++) {
        change[requests[i]->first]++;
        change[requests[i]->last + 1]--;
    }
    uint64_t crowd = 0;
    for (size_t moment = 0; moment <= last_moment; moment++)
        crowd = ln_max((size_t)crowd, alive += change[moment]);
    *total = 0;
    bool tight = crowd <= USUAL_CROWD || crowd * count <= AFFORDABLE_PAIRS;
    return (tight ? place_tightly : place_quickly)(requests, count, last_moment, total, scratch, err);
}
