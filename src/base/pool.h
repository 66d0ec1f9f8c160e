/* The thread pool behind linnet_pool. */
#ifndef LN_BASE_POOL_H
#define LN_BASE_POOL_H

#include "base/memory.h"

enum { LN_MAX_THREADS = 256 };

/* Creates a pool whose memory comes from the given hooks. */
linnet_status ln_pool_create(size_t threads, const ln_allocator *allocator, linnet_pool **pool, linnet_error *err);
/* The same, with the machine's cores as an argument. Workers keep to the fast ones if there is one for each thread. */
linnet_status ln_pool_create_on(const ln_cores *cores, size_t threads, const ln_allocator *allocator,
                                linnet_pool **pool, linnet_error *err);
linnet_pool *ln_pool_retain(linnet_pool *pool);
size_t ln_pool_threads(const linnet_pool *pool);

/* Takes the workers for a series of jobs and wakes them. Gives NULL if there are none or someone else has them. */
linnet_pool *ln_pool_acquire(linnet_pool *pool);
void ln_pool_release(linnet_pool *acquired);

/* Whether work that would take one thread about so long should acquire the pool. One whose size was chosen for the user
 * says no to a little work after a pause. Either way, the caller says when the work has ended. Times are ln_now's. */
bool ln_pool_is_worth_waking(linnet_pool *pool, uint64_t now_ns, uint64_t work_ns);
void ln_pool_note_busy(linnet_pool *pool, uint64_t now_ns);

/* `thread` is below ln_pool_threads, and no two calls with the same one overlap. */
typedef void ln_task_fn(void *context, size_t task, size_t thread);
/* Runs tasks 0 to count - 1 and returns when all are done; with a NULL pool, on this thread. Each thread starts on its
 * own share, in order, and then helps with the others'. Workers are always in the mode of ln_enter_float_mode. */
void ln_parallel(linnet_pool *acquired, size_t count, ln_task_fn *task, void *context);

#endif
