/* The caller of a job never waits for a worker to arrive, only for those that joined to leave. So a worker that is
 * asleep, descheduled or lost in a fork costs speed and nothing else. */
#include "base/pool.h"

#include <errno.h>

#include "base/cpu.h"
#include "base/float_mode.h"

/* How long an idle worker spins: long enough to bridge a serial step within a run, and the gap between runs in a loop.
 * Waking from sleep takes 50 microseconds or more. */
enum { SPIN_WITHIN_RUN_NS = 1000000, SPIN_BETWEEN_RUNS_NS = 200000, SPINS_PER_YIELD = 512 };
/* Waking the workers and letting them spin takes several hundred microseconds of CPU time, more than a small model
 * needs for a frame. So a pool of the default size leaves a burst of work to the caller until that is seen to be long.
 * A burst ends with a pause. */
enum { SHORT_BURST_US = 1500, PAUSE_US = 2000 };
/* Few models gain from more threads than this, so a large machine is not taken over unasked. */
enum { MOST_DEFAULT_THREADS = 8 };

/* A job's state is one word: its serial number, whether it may still be joined, and how many workers are in it. */
enum { JOINED = 0x1ff, OPEN = 0x200, SERIAL = 0x400 };

typedef struct share {
    _Alignas(LN_ALIGNMENT) atomic_size_t next;
    size_t end;
    linnet_pool *pool;
    ln_thread thread;
} share;

struct linnet_pool {
    ln_heap heap;
    atomic_size_t references;
    size_t threads, started;
    ln_cores cores;
    atomic_int process;
    atomic_bool taken, stopping;
    atomic_uint sleepers;
    bool saves_power;
    atomic_uint burst_start, last_busy; /* In microseconds, which may wrap. */
    ln_mutex lock;
    ln_condition wake;
    _Alignas(LN_ALIGNMENT) atomic_uint state;
    ln_task_fn *task;
    void *context;
    ln_float_mode float_mode; /* That of the thread whose job it is. */
    share shares[];
};

static size_t pool_bytes(size_t threads) { return sizeof(linnet_pool) + threads * sizeof(share); }

static void work(linnet_pool *pool, size_t thread) {
    for (size_t i = 0; i < pool->threads; i++) {
        share *from = &pool->shares[(thread + i) % pool->threads];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            size_t task = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
            if (task < from->end)
                pool->task(pool->context, task, thread);
        }
    }
}

static void sleep_until_news(linnet_pool *pool, unsigned seen) {
    ln_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    while (atomic_load(&pool->state) / SERIAL == seen)
        ln_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleepers, 1);
    ln_unlock(&pool->lock);
}

static unsigned await_job(linnet_pool *pool, unsigned seen) {
    uint64_t since = 0;
    for (unsigned spins = 1;; spins++) {
        unsigned state = atomic_load_explicit(&pool->state, memory_order_acquire);
        if (state / SERIAL != seen)
            return state;
        ln_relax();
        if (spins % SPINS_PER_YIELD)
            continue;
        ln_yield(); /* The core may be shared with the very thread that has the next job. */
        uint64_t now = ln_now();
        since = since ? since : now;
        if (now - since > (atomic_load(&pool->taken) ? SPIN_WITHIN_RUN_NS : SPIN_BETWEEN_RUNS_NS))
            sleep_until_news(pool, seen);
    }
}

static void *worker(void *argument) {
    share *own = argument;
    linnet_pool *pool = own->pool;
    /* A refusal costs only speed. The caller's own affinity is the host's business. */
    if (pool->cores.unequal && pool->threads <= pool->cores.fast_count)
        ln_keep_to_cores(&pool->cores.fast);
    for (unsigned seen = 0; !atomic_load(&pool->stopping);) {
        unsigned state = await_job(pool, seen);
        while (state & OPEN && !atomic_compare_exchange_weak(&pool->state, &state, state + 1)) {
        }
        seen = state / SERIAL;
        if (state & OPEN) {
            ln_set_float_mode(pool->float_mode);
            work(pool, (size_t)(own - pool->shares));
            atomic_fetch_sub(&pool->state, 1);
        }
    }
    return NULL;
}

static void announce(linnet_pool *pool, unsigned flags) {
    atomic_store(&pool->state, (atomic_load_explicit(&pool->state, memory_order_relaxed) + SERIAL) | flags);
    if (atomic_load(&pool->sleepers)) {
        ln_lock(&pool->lock);
        ln_wake_all(&pool->wake);
        ln_unlock(&pool->lock);
    }
}

/* False, with the reason in errno, if a thread could not be started. */
static bool start_workers(linnet_pool *pool) {
    ln_mutex_init(&pool->lock);
    ln_condition_init(&pool->wake);
    atomic_store(&pool->state, 0);
    atomic_store(&pool->sleepers, 0);
    for (pool->started = 0; pool->started + 1 < pool->threads; pool->started++) {
        share *own = &pool->shares[pool->started + 1];
        own->pool = pool;
        if (!ln_start_thread(&own->thread, worker, own))
            return false;
    }
    return true;
}

linnet_status ln_pool_create_on(const ln_cores *cores, size_t threads, const ln_allocator *allocator, linnet_pool **out,
                                linnet_error *err) {
    *out = NULL;
    if (threads > LN_MAX_THREADS)
        return ln_fail(err, LINNET_BAD_ARGUMENT, "%zu threads are more than the limit of %d", threads, LN_MAX_THREADS);
    bool is_default = !threads;
    threads = threads ? threads : ln_min(cores->count, MOST_DEFAULT_THREADS);
    linnet_pool *pool = ln_alloc_owner(allocator, 0, pool_bytes(threads), err);
    if (!pool)
        return LINNET_OUT_OF_MEMORY;
    pool->threads = threads;
    pool->cores = *cores;
    pool->saves_power = is_default && threads > 1;
    atomic_init(&pool->references, 1);
    atomic_init(&pool->process, ln_process_id());
    if (!start_workers(pool)) {
        ln_set_error(err, LINNET_SYSTEM_ERROR, "cannot start a worker thread: %s", strerror(errno));
        linnet_pool_destroy(pool);
        return LINNET_SYSTEM_ERROR;
    }
    *out = pool;
    return LINNET_OK;
}

linnet_status ln_pool_create(size_t threads, const ln_allocator *allocator, linnet_pool **out, linnet_error *err) {
    ln_cores cores = threads == 1 ? (ln_cores){.count = 1} : ln_usable_cores();
    return ln_pool_create_on(&cores, threads, allocator, out, err);
}

linnet_status linnet_pool_create(size_t threads, linnet_pool **pool, linnet_error *error) {
    LN_ENSURE_ERROR(error);
    if (!pool)
        return ln_fail(error, LINNET_BAD_ARGUMENT, "the place for the pool is NULL");
    return ln_pool_create(threads, &(ln_allocator){0}, pool, error);
}

void linnet_pool_destroy(linnet_pool *pool) {
    if (!pool || atomic_fetch_sub(&pool->references, 1) != 1)
        return;
    if (atomic_load(&pool->process) == ln_process_id()) {
        atomic_store(&pool->stopping, true);
        announce(pool, 0);
        for (size_t i = 1; i <= pool->started; i++)
            ln_join_thread(pool->shares[i].thread);
        ln_condition_destroy(&pool->wake);
        ln_mutex_destroy(&pool->lock);
    }
    ln_free_owner(&pool->heap, pool_bytes(pool->threads));
}

linnet_pool *ln_pool_retain(linnet_pool *pool) {
    if (pool)
        atomic_fetch_add(&pool->references, 1);
    return pool;
}

size_t ln_pool_threads(const linnet_pool *pool) { return pool->threads; }

/* In the child of a fork the workers are gone, and the lock and the flags are as some lost thread left them. */
static bool revive(linnet_pool *pool, int parent) {
    enum { REVIVING = -1 };
    if (parent == REVIVING || !atomic_compare_exchange_strong(&pool->process, &parent, REVIVING))
        return false;
    atomic_store(&pool->taken, true);
    start_workers(pool);
    atomic_store(&pool->process, ln_process_id());
    return true;
}

linnet_pool *ln_pool_acquire(linnet_pool *pool) {
    if (pool->threads == 1)
        return NULL;
    int process = atomic_load(&pool->process);
    if (process != ln_process_id() ? !revive(pool, process) : atomic_exchange(&pool->taken, true))
        return NULL;
    if (atomic_load(&pool->sleepers))
        announce(pool, 0);
    return pool;
}

static unsigned microseconds(uint64_t nanoseconds) { return (unsigned)(nanoseconds / 1000); }

bool ln_pool_is_worth_waking(linnet_pool *pool, uint64_t now_ns, uint64_t work_ns) {
    if (!pool->saves_power)
        return true;
    unsigned now = microseconds(now_ns);
    if (now - atomic_load_explicit(&pool->last_busy, memory_order_relaxed) > PAUSE_US)
        atomic_store_explicit(&pool->burst_start, now, memory_order_relaxed);
    return now - atomic_load_explicit(&pool->burst_start, memory_order_relaxed) + work_ns / 1000 > SHORT_BURST_US;
}

void ln_pool_note_busy(linnet_pool *pool, uint64_t now_ns) {
    atomic_store_explicit(&pool->last_busy, microseconds(now_ns), memory_order_relaxed);
}

void ln_pool_release(linnet_pool *acquired) {
    if (acquired)
        atomic_store(&acquired->taken, false);
}

void ln_parallel(linnet_pool *pool, size_t count, ln_task_fn *task, void *context) {
    if (!pool || count < 2) {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    pool->float_mode = ln_get_float_mode();
    pool->task = task;
    pool->context = context;
    for (size_t i = 0, start = 0; i < pool->threads; i++) {
        atomic_store_explicit(&pool->shares[i].next, start, memory_order_relaxed);
        start += count / pool->threads + (i < count % pool->threads);
        pool->shares[i].end = start;
    }
    announce(pool, OPEN);
    work(pool, 0);
    unsigned state = atomic_fetch_and(&pool->state, ~(unsigned)OPEN);
    for (unsigned spins = 1; state & JOINED; spins++) {
        if (spins % SPINS_PER_YIELD == 0)
            ln_yield();
        ln_relax();
        state = atomic_load_explicit(&pool->state, memory_order_acquire);
    }
}
