#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/digest.h"
#include "base/memory.h"
#include "base/poison.h"

/* A file up to this size is read whole, and needs no descriptor afterwards. A larger one is read in such pieces, which
 * are still in cache when their digests are taken. */
enum { PIECE_BYTES = 256 * 1024 };
enum { KEPT = 1 << 30 };

typedef struct page {
    uint64_t digest;
    atomic_uint holders; /* The number of borrowers, plus KEPT. The page is in memory unless this is 0. */
} page;

/* It lies behind the file's pages, in the same region. */
typedef struct ln_pager {
    ln_mutex lock;
    ln_descriptor fd;
    uint64_t offset;
    uint64_t changed; /* The file's time of change when it was opened. */
    bool has_digests;
    size_t page_bytes;
    page pages[];
} ln_pager;

typedef struct page_range {
    size_t first, end;
} page_range;

static linnet_status system_failure(linnet_error *err, const char *action) {
    return ln_fail(err, LINNET_IO_ERROR, "cannot %s the file: %s", action, strerror(errno));
}

static linnet_status file_changed(linnet_error *err) {
    return ln_fail(err, LINNET_IO_ERROR, "the model's file has changed since it was opened; open it again");
}

static linnet_status read_exactly(ln_descriptor fd, uint64_t offset, uint8_t *to, size_t bytes, linnet_error *err) {
    ptrdiff_t count = ln_read_at(fd, offset, to, bytes);
    return count < 0 ? system_failure(err, "read") : (size_t)count < bytes ? file_changed(err) : LINNET_OK;
}

/* ---- Pages ---- */

static page_range pages_of(const ln_file *file, const void *start, size_t bytes) {
    size_t offset = file ? (uintptr_t)start - (uintptr_t)file->data : 0;
    if (!file || !file->pager || offset >= file->size || !bytes)
        return (page_range){0, 0};
    size_t end = offset + ln_min(bytes, file->size - offset);
    return (page_range){offset / file->pager->page_bytes, ln_div_up(end, file->pager->page_bytes)};
}

static uint8_t *address_of(const ln_file *file, size_t number) {
    return (uint8_t *)file->region + number * file->pager->page_bytes;
}

/* The last page may be short. */
static size_t bytes_in(const ln_file *file, page_range range) {
    size_t page_bytes = file->pager->page_bytes;
    return ln_min(range.end * page_bytes, file->size) - range.first * page_bytes;
}

static uint64_t digest_of(const ln_file *file, size_t number, const uint8_t *contents) {
    return ln_digest(contents, bytes_in(file, (page_range){number, number + 1}));
}

static void drop_pages(const ln_file *file, page_range range) {
    ln_drop_pages(address_of(file, range.first), bytes_in(file, range));
    LN_POISON(address_of(file, range.first), bytes_in(file, range));
}

static bool is_as_opened(const ln_file *file, page_range range, const uint8_t *contents) {
    const ln_pager *pager = file->pager;
    ln_file_info now;
    if (!pager->has_digests)
        return ln_describe_file(pager->fd, &now) && now.changed == pager->changed;
    for (size_t i = range.first; i < range.end; i++)
        if (digest_of(file, i, contents + (i - range.first) * pager->page_bytes) != pager->pages[i].digest)
            return false;
    return true;
}

static linnet_status read_pages_to(const ln_file *file, page_range range, uint8_t *to, linnet_error *err) {
    const ln_pager *pager = file->pager;
    LN_TRY(read_exactly(pager->fd, pager->offset + range.first * pager->page_bytes, to, bytes_in(file, range), err));
    return is_as_opened(file, range, to) ? LINNET_OK : file_changed(err);
}

static linnet_status read_pages(const ln_file *file, page_range range, linnet_error *err) {
    uint8_t *to = address_of(file, range.first);
    LN_UNPOISON(to, bytes_in(file, range));
    ln_prefault(to, bytes_in(file, range));
    return read_pages_to(file, range, to, err);
}

/* Takes the next pages that nobody holds, at most `most`, off the front of `rest`. False if there are none. */
static bool next_unheld(const ln_pager *pager, page_range *rest, size_t most, page_range *found) {
    while (rest->first < rest->end && atomic_load(&pager->pages[rest->first].holders))
        rest->first++;
    found->first = rest->first;
    while (rest->first < rest->end && rest->first - found->first < most &&
           !atomic_load(&pager->pages[rest->first].holders))
        rest->first++;
    found->end = rest->first;
    return found->first < found->end;
}

static void drop_unheld(const ln_file *file, page_range range) {
    for (page_range unheld; next_unheld(file->pager, &range, SIZE_MAX, &unheld);)
        drop_pages(file, unheld);
}

static linnet_status hold(const ln_file *file, page_range range, bool keep, linnet_error *err) {
    ln_pager *pager = file->pager;
    ln_lock(&pager->lock);
    linnet_status status = LINNET_OK;
    for (page_range rest = range, absent;
         status == LINNET_OK && next_unheld(pager, &rest, PIECE_BYTES / pager->page_bytes, &absent);)
        status = read_pages(file, absent, err);
    if (status != LINNET_OK)
        drop_unheld(file, range);
    for (size_t i = range.first; status == LINNET_OK && i < range.end; i++)
        if (keep)
            atomic_fetch_or(&pager->pages[i].holders, KEPT);
        else
            atomic_fetch_add(&pager->pages[i].holders, 1);
    ln_unlock(&pager->lock);
    return status;
}

/* Leaves out the first pages, as far as they are kept. */
static page_range unkept_end(const ln_file *file, page_range range) {
    while (range.first < range.end && atomic_load(&file->pager->pages[range.first].holders) & KEPT)
        range.first++;
    return range;
}

linnet_status ln_keep_bytes(const ln_file *file, const void *start, size_t bytes, linnet_error *err) {
    page_range range = unkept_end(file, pages_of(file, start, bytes));
    return range.first < range.end ? hold(file, range, true, err) : LINNET_OK;
}

linnet_status ln_borrow_bytes(const ln_file *file, const void *start, size_t bytes, linnet_error *err) {
    page_range range = pages_of(file, start, bytes);
    return range.first < range.end ? hold(file, range, false, err) : LINNET_OK;
}

/* A mapping's pages leave the resident set, and come back by themselves if they are read again. */
static void drop_mapped(const ln_file *file, const void *start, size_t bytes) {
    size_t offset = (uintptr_t)start - (uintptr_t)file->data, lead = (uintptr_t)start % ln_page_bytes();
    if (offset < file->size)
        ln_drop_pages((char *)start - lead, lead + ln_min(bytes, file->size - offset));
}

void ln_give_back_bytes(const ln_file *file, const void *start, size_t bytes) {
    if (file && file->mapped)
        drop_mapped(file, start, bytes);
    page_range range = pages_of(file, start, bytes);
    if (range.first == range.end)
        return;
    ln_lock(&file->pager->lock);
    for (size_t i = range.first; i < range.end; i++)
        atomic_fetch_sub(&file->pager->pages[i].holders, 1);
    drop_unheld(file, range);
    ln_unlock(&file->pager->lock);
}

/* Only whole pages can be checked against their digests. */
size_t ln_window_bytes(const ln_file *file, size_t piece_bytes) {
    size_t page_bytes = file && file->pager ? file->pager->page_bytes : 0;
    return page_bytes ? (ln_div_up(piece_bytes, page_bytes) + 1) * page_bytes : 0;
}

linnet_status ln_open_window(const ln_file *file, const void *start, size_t bytes, void *window, const void **found,
                             linnet_error *err) {
    page_range range = pages_of(file, start, bytes);
    *found = start;
    if (unkept_end(file, range).first == range.end)
        return LINNET_OK;
    *found = (uint8_t *)window + ((const uint8_t *)start - address_of(file, range.first));
    return read_pages_to(file, range, window, err);
}

void ln_close_window(const ln_file *file, const void *start, size_t bytes) {
    if (file && file->mapped)
        drop_mapped(file, start, bytes);
}

linnet_status ln_copy_bytes(const ln_file *file, const void *start, size_t bytes, void *to, linnet_error *err) {
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        const char *piece = (const char *)start + done;
        size_t count = ln_min(PIECE_BYTES, bytes - done);
        LN_TRY(ln_borrow_bytes(file, piece, count, err));
        memcpy((char *)to + done, piece, count);
        ln_give_back_bytes(file, piece, count);
    }
    return LINNET_OK;
}

linnet_status ln_digest_bytes(const ln_file *file, const void *start, size_t bytes, uint64_t *digest,
                              linnet_error *err) {
    uint64_t so_far = 0;
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        const char *piece = (const char *)start + done;
        size_t count = ln_min(PIECE_BYTES, bytes - done);
        LN_TRY(ln_borrow_bytes(file, piece, count, err));
        so_far = done ? ln_join_digests(so_far, ln_digest(piece, count)) : ln_digest(piece, count);
        ln_give_back_bytes(file, piece, count);
    }
    *digest = so_far;
    return LINNET_OK;
}

bool ln_digest_pages(const ln_file *file, const void *start, size_t bytes, uint64_t *digest) {
    page_range range = pages_of(file, start, bytes);
    if (range.first == range.end || !file->pager->has_digests)
        return false;
    *digest = ln_join_digests((size_t)((const uint8_t *)start - address_of(file, range.first)), bytes);
    for (size_t i = range.first; i < range.end; i++)
        *digest = ln_join_digests(*digest, file->pager->pages[i].digest);
    return true;
}

/* ---- Opening ---- */

static linnet_status map_file(ln_file *file, ln_descriptor fd, uint64_t offset, linnet_error *err) {
    size_t lead = (size_t)(offset % ln_page_bytes()), region_size = lead + file->size;
    uint8_t *region = ln_map_file(fd, offset - lead, region_size);
    if (!region)
        return system_failure(err, "map");
    *file = (ln_file){region + lead, file->size, region, region_size, .mapped = true};
    return LINNET_OK;
}

static linnet_status reserve_region(ln_file *file, size_t bytes, linnet_error *err) {
    void *region = ln_map_sparse_memory(bytes);
    if (!region)
        return ln_fail(err, LINNET_OUT_OF_MEMORY, "out of memory: no room for the file's %zu bytes", file->size);
    file->data = file->region = region;
    file->region_size = bytes;
    return LINNET_OK;
}

static linnet_status read_whole(ln_file *file, ln_descriptor fd, uint64_t offset, linnet_error *err) {
    LN_TRY(reserve_region(file, file->size, err));
    return read_exactly(fd, offset, file->region, file->size, err);
}

/* Each thread takes one part of the file. */
typedef struct digest_job {
    const ln_file *file;
    size_t parts;
    atomic_flag failed;
    linnet_error *err;
} digest_job;

/* Each piece passes through the first pages of the part. */
static void note_part(void *context, size_t part, size_t thread) {
    (void)thread;
    digest_job *job = context;
    const ln_file *file = job->file;
    ln_pager *pager = file->pager;
    size_t count = ln_div_up(file->size, pager->page_bytes), piece_pages = PIECE_BYTES / pager->page_bytes;
    page_range own = {part * count / job->parts, (part + 1) * count / job->parts};
    for (size_t first = own.first; first < own.end; first += piece_pages) {
        page_range piece = {first, ln_min(first + piece_pages, own.end)};
        linnet_error cause;
        if (read_exactly(pager->fd, pager->offset + first * pager->page_bytes, address_of(file, own.first),
                         bytes_in(file, piece), &cause) != LINNET_OK) {
            if (!atomic_flag_test_and_set(&job->failed))
                *job->err = cause;
            return;
        }
        for (size_t i = piece.first; i < piece.end; i++)
            pager->pages[i].digest = digest_of(file, i, address_of(file, own.first + i - first));
    }
}

/* One core cannot use all of the memory's bandwidth, and with a warm weight cache this pass is half of a load. */
linnet_status ln_note_digests(const ln_file *file, linnet_pool *shared, size_t threads, const ln_allocator *allocator,
                              linnet_error *err) {
    enum { SMALLEST_PART = 4 << 20, MOST_PARTS = 4 };
    if (!file->pager)
        return LINNET_OK;
    size_t most = ln_min(file->size / SMALLEST_PART, MOST_PARTS);
    linnet_pool *pool = most > 1 ? ln_pool_retain(shared) : NULL;
    linnet_error ignored;
    if (most > 1 && !pool)
        ln_pool_create(ln_min(threads ? threads : ln_usable_cores().count, most), allocator, &pool, &ignored);
    LN_UNPOISON(file->region, file->size);
    linnet_pool *workers = pool ? ln_pool_acquire(pool) : NULL;
    digest_job job = {file, workers ? ln_min(ln_pool_threads(pool), most) : 1, ATOMIC_FLAG_INIT, err};
    ln_parallel(workers, job.parts, note_part, &job);
    ln_pool_release(workers);
    linnet_pool_destroy(pool);
    drop_pages(file, pages_of(file, file->data, file->size));
    file->pager->has_digests = true;
    return atomic_flag_test_and_set(&job.failed) ? err->status : LINNET_OK;
}

static linnet_status start_paging(ln_file *file, ln_descriptor fd, uint64_t offset, uint64_t changed,
                                  linnet_error *err) {
    size_t page_bytes = ln_page_bytes(), count = ln_div_up(file->size, page_bytes);
    LN_TRY(reserve_region(file, count * page_bytes + sizeof(ln_pager) + count * sizeof(page), err));
    /* Unlike the path, a descriptor still leads to these bytes when another file is renamed over them. */
    ln_descriptor own_fd;
    if (!ln_duplicate(fd, &own_fd))
        return system_failure(err, "open");
    ln_pager *pager = file->pager = (ln_pager *)((char *)file->region + count * page_bytes);
    ln_mutex_init(&pager->lock);
    pager->fd = own_fd;
    pager->offset = offset;
    pager->changed = changed;
    pager->page_bytes = page_bytes;
    LN_POISON(file->region, file->size);
    return LINNET_OK;
}

linnet_status ln_open_descriptor(ln_file *file, ln_descriptor fd, uint64_t offset, uint64_t length, bool map,
                                 linnet_error *err) {
    ln_file_info info;
    if (!ln_describe_file(fd, &info))
        return system_failure(err, "examine");
    if (info.kind != LN_REGULAR_FILE)
        return ln_fail(err, LINNET_IO_ERROR, "it is %s", info.kind == LN_FOLDER ? "a directory" : "not a regular file");
    uint64_t size = info.size;
    if (offset > size || length > size - offset)
        return ln_fail(err, LINNET_IO_ERROR, "the range to read ends behind the file's %llu bytes",
                       (unsigned long long)size);
    length = length ? length : size - offset;
    if (length == 0)
        return ln_fail(err, LINNET_BAD_MODEL, "the file is empty");
    if (length > PTRDIFF_MAX)
        return ln_fail(err, LINNET_OUT_OF_MEMORY, "the file is larger than this machine can address");
    *file = (ln_file){.size = (size_t)length};
    linnet_status status = map                     ? map_file(file, fd, offset, err)
                           : length <= PIECE_BYTES ? read_whole(file, fd, offset, err)
                                                   : start_paging(file, fd, offset, info.changed, err);
    if (status != LINNET_OK)
        ln_close_file(file);
    return status;
}

linnet_status ln_open_path(ln_file *file, const char *path, bool map, linnet_error *err) {
    ln_descriptor fd;
    if (!ln_open_for_reading(path, &fd))
        return system_failure(err, "open");
    linnet_status status = ln_open_descriptor(file, fd, 0, 0, map, err);
    ln_close(fd);
    return status;
}

linnet_status ln_open_slice(ln_file *slice, const ln_file *whole, const uint8_t *start, size_t bytes,
                            linnet_error *err) {
    const ln_pager *pager = whole->pager;
    if (pager && bytes)
        return ln_open_descriptor(slice, pager->fd, pager->offset + (size_t)(start - whole->data), bytes, false, err);
    *slice = (ln_file){.data = start, .size = bytes, .mapped = whole->mapped};
    return LINNET_OK;
}

void ln_close_file(ln_file *file) {
    if (file->pager) {
        ln_close(file->pager->fd);
        ln_mutex_destroy(&file->pager->lock);
        LN_UNPOISON(file->region, file->region_size);
    }
    if (file->region)
        ln_unmap(file->region, file->region_size);
    *file = (ln_file){0};
}
