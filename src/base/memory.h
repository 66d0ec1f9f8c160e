/* Every byte that the library holds comes from a heap, which applies the user's hooks and memory limit. Most of it is
 * taken through arenas, so that one owner can free a half-built object in one call. */
#ifndef LN_BASE_MEMORY_H
#define LN_BASE_MEMORY_H

#include <stdatomic.h>

#include "base/system.h"

enum { LN_ALIGNMENT = 64 };

typedef struct ln_allocator {
    linnet_allocate_fn *allocate; /* NULL for the system's. */
    linnet_free_fn *release;
    void *user;
} ln_allocator;

/* Threads may share a heap. A zeroed one uses the system's memory without a limit. */
typedef struct ln_heap {
    ln_allocator allocator;
    size_t limit; /* 0 for none. */
    atomic_size_t used;
} ln_heap;

/* Uninitialized and aligned to LN_ALIGNMENT. On failure gives NULL, with LINNET_OUT_OF_MEMORY in `err`. */
void *ln_alloc(ln_heap *heap, size_t bytes, linnet_error *err);
void ln_free(ln_heap *heap, void *memory, size_t bytes);
/* Zeroes a large block so that its pages take memory only once they are written. False, with nothing done, if it
 * cannot. */
bool ln_zero_lazily(const ln_heap *heap, void *memory, size_t bytes);
/* Counts memory from elsewhere, such as a device's, against the limit. */
linnet_status ln_charge(ln_heap *heap, size_t bytes, linnet_error *err);
static inline void ln_refund(ln_heap *heap, size_t bytes) { atomic_fetch_sub(&heap->used, bytes); }

/* A zeroed object that begins with its own heap, as models and programs do. */
void *ln_alloc_owner(const ln_allocator *allocator, size_t limit, size_t bytes, linnet_error *err);
void ln_free_owner(ln_heap *owner, size_t bytes);

/* Start with `(ln_arena){.heap = heap}`. */
typedef struct ln_arena {
    ln_heap *heap;
    struct ln_chunk *chunks, *spare;
} ln_arena;

/* Zeroed, and aligned for any scalar. Never NULL on success, even for no elements. */
void *ln_arena_alloc(ln_arena *arena, size_t count, size_t size, linnet_error *err);
/* Uninitialized and aligned to LN_ALIGNMENT, for weights. */
void *ln_arena_alloc_bulk(ln_arena *arena, size_t bytes, linnet_error *err);
/* A NUL-terminated copy. */
char *ln_arena_text(ln_arena *arena, const char *text, size_t length, linnet_error *err);
/* What it holds of its heap. */
size_t ln_arena_bytes(const ln_arena *arena);
/* Forgets all allocations and keeps their memory for the next ones. */
void ln_arena_rewind(ln_arena *arena);
void ln_arena_free(ln_arena *arena);

/* Points `pointer` at `count` zeroed elements, or returns from the calling function. */
#define LN_NEW(pointer, arena, count, err)                                                                             \
    do {                                                                                                               \
        (pointer) = ln_arena_alloc(arena, count, sizeof(__typeof__(*(pointer))), err);                                 \
        if (!(pointer))                                                                                                \
            return LINNET_OUT_OF_MEMORY;                                                                               \
    } while (0)

/* Memory that only grows, for what changes size between runs. Start zeroed. */
typedef struct ln_buffer {
    void *data;
    size_t capacity;
} ln_buffer;

/* Makes `data` non-NULL with room for `bytes`. Growing drops the contents; failing leaves the buffer as it was. */
linnet_status ln_buffer_reserve(ln_buffer *buffer, ln_heap *heap, size_t bytes, linnet_error *err);
void ln_buffer_free(ln_buffer *buffer, ln_heap *heap);

#endif
