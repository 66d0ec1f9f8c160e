#include "base/memory.h"

#include "base/poison.h"

/* Gaps between an arena's allocations let the sanitizer see an overrun of one. */
enum { RED_ZONE = LN_SANITIZED ? 32 : 0, MAP_LARGE_BLOCKS = !LN_SANITIZED };
enum { LARGE_BLOCK = 1 << 20, FIRST_CHUNK = 2048, LARGEST_CHUNK = 4 << 20 };

/* Large blocks are mapped, so that freeing one gives it back to the system whatever the C library's policy. Huge pages
 * can make a start several times slower, and gain nothing in a run except for what huge_pages.h describes. */
static bool is_mapped(size_t bytes) { return MAP_LARGE_BLOCKS && bytes >= LARGE_BLOCK; }

static void *allocate(const ln_allocator *allocator, size_t bytes) {
    if (allocator->allocate)
        return allocator->allocate(allocator->user, bytes, LN_ALIGNMENT);
    return is_mapped(bytes) ? ln_map_memory(bytes) : ln_aligned_alloc(bytes, LN_ALIGNMENT);
}

linnet_status ln_charge(ln_heap *heap, size_t bytes, linnet_error *err) {
    size_t before = atomic_fetch_add(&heap->used, bytes);
    if (!heap->limit || before + bytes <= heap->limit)
        return LINNET_OK;
    ln_refund(heap, bytes);
    return ln_fail(err, LINNET_OUT_OF_MEMORY, "%zu more bytes, with %zu in use, would pass the memory limit of %zu",
                   bytes, before, heap->limit);
}

void *ln_alloc(ln_heap *heap, size_t bytes, linnet_error *err) {
    bytes = ln_max(bytes, 1);
    if (bytes > PTRDIFF_MAX / 2) {
        ln_set_error(err, LINNET_OUT_OF_MEMORY, "more memory is needed than this machine can address");
        return NULL;
    }
    if (ln_charge(heap, bytes, err) != LINNET_OK)
        return NULL;
    void *memory = allocate(&heap->allocator, bytes);
    if (memory)
        return memory;
    ln_refund(heap, bytes);
    ln_set_error(err, LINNET_OUT_OF_MEMORY, "out of memory: could not allocate %zu bytes", bytes);
    return NULL;
}

void ln_free(ln_heap *heap, void *memory, size_t bytes) {
    if (!memory)
        return;
    bytes = ln_max(bytes, 1);
    ln_refund(heap, bytes);
    if (heap->allocator.allocate)
        heap->allocator.release(heap->allocator.user, memory, bytes);
    else if (is_mapped(bytes))
        ln_unmap(memory, bytes);
    else
        ln_aligned_free(memory);
}

bool ln_zero_lazily(const ln_heap *heap, void *memory, size_t bytes) {
    enum { FEWEST_PAGES = 16 };
    size_t page = ln_page_bytes(), head = (size_t)(-(uintptr_t)memory % page);
    /* The user's allocator may give memory that is shared or backed by a file, whose pages would come back. */
    if (heap->allocator.allocate || bytes < FEWEST_PAGES * page)
        return false;
    size_t whole = (bytes - head) / page * page;
    if (!ln_drop_pages((char *)memory + head, whole))
        return false;
    memset(memory, 0, head);
    memset((char *)memory + head + whole, 0, bytes - head - whole);
    return true;
}

void *ln_alloc_owner(const ln_allocator *allocator, size_t limit, size_t bytes, linnet_error *err) {
    ln_heap heap = {.allocator = *allocator, .limit = limit};
    ln_heap *owner = ln_alloc(&heap, bytes, err);
    if (!owner)
        return NULL;
    memset(owner, 0, bytes);
    owner->allocator = *allocator;
    owner->limit = limit;
    atomic_init(&owner->used, bytes);
    return owner;
}

void ln_free_owner(ln_heap *owner, size_t bytes) {
    ln_heap heap = {.allocator = owner->allocator};
    ln_free(&heap, owner, bytes);
}

typedef struct ln_chunk {
    struct ln_chunk *next;
    size_t size, used; /* Both count this header. */
} ln_chunk;

static ln_chunk *take_spare_chunk(ln_arena *arena, size_t size) {
    for (ln_chunk **link = &arena->spare; *link; link = &(*link)->next) {
        ln_chunk *chunk = *link;
        if (chunk->size >= size) {
            *link = chunk->next;
            return chunk;
        }
    }
    return NULL;
}

static ln_chunk *add_chunk(ln_arena *arena, size_t bytes, linnet_error *err) {
    size_t needed = ln_size_add(bytes, LN_ALIGNMENT + RED_ZONE);
    ln_chunk *chunk = take_spare_chunk(arena, needed), *current = arena->chunks;
    if (!chunk) {
        /* Growing by a quarter leaves little unused, which counts for small models that keep several plans. */
        size_t usual =
            current ? ln_min(2 * (size_t)FIRST_CHUNK + ln_arena_bytes(arena) / 4, LARGEST_CHUNK) : FIRST_CHUNK;
        /* A large request gets a chunk of its own size, which wastes nothing. */
        size_t size = needed > usual / 4 && needed > LARGE_BLOCK / 4 ? needed : ln_max(needed, usual);
        chunk = ln_alloc(arena->heap, size, err);
        if (!chunk)
            return NULL;
        chunk->size = size;
    }
    chunk->used = LN_ALIGNMENT;
    LN_POISON((char *)chunk + chunk->used, chunk->size - chunk->used);
    /* The first chunk serves later requests, so keep there the one with more room. */
    bool behind = current && current->size - current->used > chunk->size - needed;
    ln_chunk **link = behind ? &current->next : &arena->chunks;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

static void *take(ln_arena *arena, size_t bytes, size_t alignment, linnet_error *err) {
    ln_chunk *chunk = arena->chunks;
    size_t start = chunk ? ln_round_up(chunk->used, alignment) : 0;
    if (!chunk || ln_size_add(start + RED_ZONE, bytes) > chunk->size) {
        chunk = add_chunk(arena, bytes, err);
        if (!chunk)
            return NULL;
        start = chunk->used;
    }
    chunk->used = start + bytes + RED_ZONE;
    LN_UNPOISON((char *)chunk + start, bytes);
    return (char *)chunk + start;
}

void *ln_arena_alloc(ln_arena *arena, size_t count, size_t size, linnet_error *err) {
    size_t bytes = ln_size_mul(count, size);
    void *memory = take(arena, bytes, _Alignof(max_align_t), err);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *ln_arena_alloc_bulk(ln_arena *arena, size_t bytes, linnet_error *err) {
    return take(arena, bytes, LN_ALIGNMENT, err);
}

char *ln_arena_text(ln_arena *arena, const char *text, size_t length, linnet_error *err) {
    char *copy = ln_arena_alloc(arena, length + 1, 1, err);
    if (copy)
        ln_copy(copy, text, length);
    return copy;
}

size_t ln_arena_bytes(const ln_arena *arena) {
    size_t bytes = 0;
    for (const ln_chunk *chunk = arena->chunks; chunk; chunk = chunk->next)
        bytes += chunk->size;
    for (const ln_chunk *chunk = arena->spare; chunk; chunk = chunk->next)
        bytes += chunk->size;
    return bytes;
}

void ln_arena_rewind(ln_arena *arena) {
    while (arena->chunks) {
        ln_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        chunk->next = arena->spare;
        arena->spare = chunk;
    }
}

void ln_arena_free(ln_arena *arena) {
    ln_arena_rewind(arena);
    while (arena->spare) {
        ln_chunk *chunk = arena->spare;
        arena->spare = chunk->next;
        LN_UNPOISON(chunk, chunk->size);
        ln_free(arena->heap, chunk, chunk->size);
    }
}

linnet_status ln_buffer_reserve(ln_buffer *buffer, ln_heap *heap, size_t bytes, linnet_error *err) {
    if (buffer->data && bytes <= buffer->capacity)
        return LINNET_OK;
    void *data = ln_alloc(heap, bytes, err);
    if (!data)
        return LINNET_OUT_OF_MEMORY;
    ln_buffer_free(buffer, heap);
    *buffer = (ln_buffer){data, bytes};
    return LINNET_OK;
}

void ln_buffer_free(ln_buffer *buffer, ln_heap *heap) {
    ln_free(heap, buffer->data, buffer->capacity);
    *buffer = (ln_buffer){0};
}
