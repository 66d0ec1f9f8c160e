#include "base/watch.h"

#include "base/system.h"

void ln_start_watch(ln_watch *watch, uint64_t timeout_ms) {
    atomic_store_explicit(&watch->cancelled, false, memory_order_relaxed);
    watch->deadline = timeout_ms ? ln_now() + timeout_ms * 1000000 : 0;
    watch->work = 0;
    watch->stopped = false;
}

static bool is_cancelled(const ln_watch *watch) {
    return atomic_load_explicit(&((ln_watch *)watch)->cancelled, memory_order_relaxed);
}

bool ln_must_stop(const ln_watch *watch) {
    return is_cancelled(watch) || (watch->deadline && ln_now() > watch->deadline);
}

linnet_status ln_check_watch(const ln_watch *watch, linnet_error *err) {
    if (!ln_must_stop(watch))
        return LINNET_OK;
    return ln_fail(err, LINNET_CANCELLED, "%s",
                   is_cancelled(watch) ? "the run was cancelled" : "the run took longer than timeout_ms allows");
}
