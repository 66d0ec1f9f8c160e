#include "store/cache.h"

#include <errno.h>
#include <stdio.h>

#include "base/digest.h"

#define EXTENSION ".lnwt"

enum { VERSION = 1, CHECKSUM_PARTS = 8, PARALLEL_BYTES = 128 * 1024 };

/* The entry's bytes follow, and are aligned in a mapping. */
typedef struct header {
    char magic[4];
    uint32_t version;
    uint64_t build;
    ln_key key;
    uint64_t bytes, checksum;
    uint64_t zeros[2];
} header;
static_assert(sizeof(header) == LN_ALIGNMENT, "the header keeps the bytes aligned");

typedef struct path {
    char text[LN_LONGEST_PATH];
} path;

/* Builds have different names, so that two of them can share a folder. */
static path path_of(const ln_cache *cache, ln_key key) {
    path result;
    uint64_t name = ln_join_digests(ln_build_digest, ln_digest(&key, sizeof key));
    snprintf(result.text, sizeof result.text, "%s/%016llx" EXTENSION, cache->folder, (unsigned long long)name);
    return result;
}

/* ---- Checking ---- */

typedef struct checksum_job {
    const char *data;
    size_t bytes;
    uint64_t digests[CHECKSUM_PARTS];
} checksum_job;

static void digest_part(void *context, size_t part, size_t thread) {
    (void)thread;
    checksum_job *job = context;
    size_t length = job->bytes / CHECKSUM_PARTS, first = part * length;
    job->digests[part] = ln_digest(job->data + first, part + 1 < CHECKSUM_PARTS ? length : job->bytes - first);
}

static header header_for(const ln_cache *cache, ln_key key, const void *data, size_t bytes) {
    checksum_job job = {data, bytes, {0}};
    linnet_pool *workers = bytes >= PARALLEL_BYTES ? ln_pool_acquire(cache->pool) : NULL;
    ln_parallel(workers, CHECKSUM_PARTS, digest_part, &job);
    ln_pool_release(workers);
    return (header){
        {'L', 'N', 'W', 'T'}, VERSION, ln_build_digest, key, bytes, ln_digest(job.digests, sizeof job.digests), {0}};
}

static bool is_sound(const ln_cache *cache, ln_key key, const header *found, const void *data, size_t bytes) {
    header expected = header_for(cache, key, data, bytes);
    return memcmp(found, &expected, sizeof expected) == 0;
}

/* ---- Reading ---- */

static bool open_entry(const ln_cache *cache, ln_key key, size_t bytes, ln_descriptor *file, ln_file_info *info) {
    if (!ln_open_for_reading(path_of(cache, key).text, file))
        return false;
    if (ln_describe_file(*file, info) && info->kind == LN_REGULAR_FILE &&
        info->size == ln_size_add(sizeof(header), bytes))
        return true;
    ln_close(*file);
    return false;
}

bool ln_cache_read(const ln_cache *cache, ln_key key, size_t bytes, void *memory) {
    ln_descriptor file;
    ln_file_info info;
    if (!open_entry(cache, key, bytes, &file, &info))
        return false;
    header found;
    ln_prefault(memory, bytes);
    bool complete = ln_read_at(file, 0, &found, sizeof found) == (ptrdiff_t)sizeof found &&
                    ln_read_at(file, sizeof found, memory, bytes) == (ptrdiff_t)bytes;
    ln_close(file);
    return complete && is_sound(cache, key, &found, memory, bytes);
}

bool ln_cache_map(const ln_cache *cache, ln_key key, size_t bytes, ln_mapped_file *mapped) {
    ln_descriptor file;
    if (!open_entry(cache, key, bytes, &file, &mapped->when_checked))
        return false;
    const header *found = ln_map_file(file, 0, sizeof *found + bytes);
    ln_close(file);
    if (!found)
        return false;
    mapped->data = found + 1;
    mapped->bytes = bytes;
    if (is_sound(cache, key, found, mapped->data, bytes))
        return true;
    ln_cache_unmap(mapped);
    return false;
}

void ln_cache_unmap(const ln_mapped_file *mapped) {
    ln_unmap((const header *)mapped->data - 1, sizeof(header) + mapped->bytes);
}

/* A file that has lost its name may have been damaged first, which nothing would show. */
bool ln_cache_is_unchanged(const ln_cache *cache, ln_key key, const ln_mapped_file *mapped) {
    ln_file_info now;
    const ln_file_info *then = &mapped->when_checked;
    return ln_describe_path(path_of(cache, key).text, &now) && now.serial == then->serial && now.size == then->size &&
           now.changed == then->changed;
}

/* ---- Writing ---- */

/* One pass over the folder, which removes the cache's files that were last used before `cutoff` and sums up the rest.
 */
typedef struct sweep {
    uint64_t cutoff;
    uint64_t bytes, oldest, newest;
} sweep;

/* What a writer left behind when it was killed has the extension too, with more behind it. */
static bool is_cache_file(const char *file) {
    const char *name = strrchr(file, '/') + 1;
    return strspn(name, "0123456789abcdef") == 16 && strncmp(name + 16, EXTENSION, strlen(EXTENSION)) == 0;
}

static void sweep_file(void *context, const char *file) {
    sweep *pass = context;
    ln_file_info info;
    if (!is_cache_file(file) || !ln_describe_path(file, &info) || (info.used < pass->cutoff && ln_remove_file(file)))
        return;
    pass->bytes += info.size;
    if (info.used >= pass->cutoff && info.used < pass->oldest)
        pass->oldest = info.used;
    pass->newest = info.used > pass->newest ? info.used : pass->newest;
}

/* Each pass moves the cutoff past the oldest file, and an eighth of the way from there to the newest. */
static bool make_room(ln_cache *cache, uint64_t bytes) {
    for (uint64_t cutoff = 0; cache->room < bytes;) {
        sweep pass = {.cutoff = cutoff, .oldest = UINT64_MAX};
        ln_list_folder(cache->folder, sweep_file, &pass);
        cache->room = pass.bytes < cache->limit ? cache->limit - pass.bytes : 0;
        if (pass.oldest == UINT64_MAX)
            break;
        cutoff = pass.oldest + (pass.newest - pass.oldest) / 8 + 1;
    }
    return cache->room >= bytes;
}

static bool stop_writing(ln_cache *cache, const char *reason) {
    ln_log(cache->logger, LINNET_LOG_WARNING, "cannot save weights in the cache folder %s: %s", cache->folder, reason);
    cache->refuses_writes = true;
    return false;
}

bool ln_cache_write(ln_cache *cache, ln_key key, const void *data, size_t bytes) {
    size_t total = sizeof(header) + bytes;
    if (cache->refuses_writes)
        return false;
    /* Going on would only push out what this program has just written. */
    if (total > cache->limit - cache->written || !make_room(cache, total))
        return stop_writing(cache, "they do not fit within weight_cache_limit");
    header front = header_for(cache, key, data, bytes);
    if (!ln_replace_file(path_of(cache, key).text, (ln_bytes){&front, sizeof front}, (ln_bytes){data, bytes},
                         LN_READ_ONLY))
        return stop_writing(cache, strerror(errno));
    cache->room -= total;
    cache->written += total;
    return true;
}
