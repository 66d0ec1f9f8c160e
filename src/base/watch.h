/* Tells long work when to stop: the user has cancelled it, or its time is up. */
#ifndef LN_BASE_WATCH_H
#define LN_BASE_WATCH_H

#include <stdatomic.h>

#include "base/base.h"

typedef struct ln_watch {
    atomic_bool cancelled; /* The one member that another thread may write. */
    uint64_t deadline;     /* On ln_now's clock; 0 for none. */
    uint64_t work;         /* Since the last look at those two. */
    bool stopped;          /* ln_spend has told some code to give up, so its results are incomplete. */
} ln_watch;

/* For one call of the public API. A timeout of 0 is none. */
void ln_start_watch(ln_watch *watch, uint64_t timeout_ms);
/* Any thread may ask. Once true, it stays so. */
bool ln_must_stop(const ln_watch *watch);
/* LINNET_CANCELLED, with the reason, if that is so. */
linnet_status ln_check_watch(const ln_watch *watch, linnet_error *err);

/* Counts simple operations that are about to be done, and looks about once a millisecond. False if they should not be.
 * `watch` may be NULL. */
static inline bool ln_spend(ln_watch *watch, uint64_t work) {
    enum { BETWEEN_LOOKS = 1 << 20 };
    if (watch && (watch->work += work + 1) >= BETWEEN_LOOKS) {
        watch->work = 0;
        watch->stopped = ln_must_stop(watch);
    }
    return !watch || !watch->stopped;
}

#endif
