/* A model's bytes, which must stay what they were at opening whatever happens to the file.
 *
 * A mapping cannot promise that, and a copy would hold the weights twice once they are packed. So each byte has a fixed
 * address, but a page is in memory only while something needs it. Once the digests of the pages are noted, a page that
 * is read must match its own. Until then, reading fails if the system says that the file has been touched at all.
 *
 * The caller's own memory, a small file, and a mapping that the user asks for are always there as a whole. */
#ifndef LN_BASE_FILE_H
#define LN_BASE_FILE_H

#include "base/pool.h"

typedef struct ln_file {
    const uint8_t *data;
    size_t size;
    void *region; /* The address space that holds `data`; NULL if that is another's. */
    size_t region_size;
    bool mapped;
    struct ln_pager *pager; /* NULL if all pages are always there. */
} ln_file;

linnet_status ln_open_path(ln_file *file, const char *path, bool map, linnet_error *err);
/* A `length` of 0 means all the rest. The descriptor stays the caller's. */
linnet_status ln_open_descriptor(ln_file *file, ln_descriptor fd, uint64_t offset, uint64_t length, bool map,
                                 linnet_error *err);
/* Some bytes of `whole` as a file of their own, which must be closed first. If `whole` is read by pages, these start at
 * a page, however they are aligned there. */
linnet_status ln_open_slice(ln_file *slice, const ln_file *whole, const uint8_t *start, size_t bytes,
                            linnet_error *err);
/* Reads a file once, while none of its bytes are kept or borrowed. A large one is read on `pool`, or else on `threads`
 * that last only so long. */
linnet_status ln_note_digests(const ln_file *file, linnet_pool *pool, size_t threads, const ln_allocator *allocator,
                              linnet_error *err);
void ln_close_file(ln_file *file);

/* Any thread may call these. They do nothing for a NULL file, or for bytes that are not the file's. */

/* Makes bytes readable until the file is closed. */
linnet_status ln_keep_bytes(const ln_file *file, const void *start, size_t bytes, linnet_error *err);
/* Makes them readable until they are given back. After a failure there is nothing to give back. */
linnet_status ln_borrow_bytes(const ln_file *file, const void *start, size_t bytes, linnet_error *err);
void ln_give_back_bytes(const ln_file *file, const void *start, size_t bytes);
/* For much that is read once, a piece at a time. Borrowing would have the system find and clear pages for each piece,
 * and take them away again, which costs more than the reading. A window is memory of the caller's that the pieces pass
 * through instead. */
size_t ln_window_bytes(const ln_file *file, size_t piece_bytes); /* 0 if the file needs none. */
/* `*found` is where the bytes are until ln_close_window, or until the window is used again. */
linnet_status ln_open_window(const ln_file *file, const void *start, size_t bytes, void *window, const void **found,
                             linnet_error *err);
void ln_close_window(const ln_file *file, const void *start, size_t bytes);

/* Copies bytes, and leaves none of them in memory that were not there before. */
linnet_status ln_copy_bytes(const ln_file *file, const void *start, size_t bytes, void *to, linnet_error *err);
/* Reads bytes a piece at a time, whether they are the file's or not, and gives a digest of them. */
linnet_status ln_digest_bytes(const ln_file *file, const void *start, size_t bytes, uint64_t *digest,
                              linnet_error *err);
/* A digest of bytes, their neighbours and their place in a page, from the digests of the pages alone. False if the
 * bytes are not those of a file that has such digests. */
bool ln_digest_pages(const ln_file *file, const void *start, size_t bytes, uint64_t *digest);

#endif
