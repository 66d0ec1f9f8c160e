/* A file of each cache, with the input laid over its start. Damage must never pass for an entry. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/opencl/disk_cache.h"
#include "fuzz.h"
#include "store/cache.h"

static const char key[] = "a key", payload[] = "what the driver compiled";

/* The first byte is how much to cut off the end, and each of the others flips bits or is appended. */
static void damage(const char *path, const uint8_t *data, size_t size) {
    uint8_t bytes[256] = {0};
    FILE *entry = fopen(path, "rb");
    size_t length = entry ? fread(bytes, 1, sizeof bytes, entry) : 0;
    if (!entry || chmod(path, 0600) || !(entry = freopen(path, "wb", entry)))
        found_fault("cannot change %s", path);
    for (size_t i = 1; i < ln_min(size, sizeof bytes); i++)
        bytes[i - 1] ^= data[i];
    length = ln_max(length, ln_min(size, sizeof bytes));
    fwrite(bytes, 1, length - (size ? data[0] % length : 0), entry);
    fclose(entry);
}

static void damage_only_file(const char *folder, const uint8_t *data, size_t size, glob_t *files) {
    char pattern[LN_LONGEST_PATH];
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    if (glob(pattern, 0, NULL, files) || files->gl_pathc != 1)
        found_fault("the entry was not written");
    damage(files->gl_pathv[0], data, size);
}

static void expect_payload(const void *found, size_t size) {
    if (size != sizeof payload || memcmp(found, payload, size) != 0)
        found_fault("a damaged entry was taken");
}

static void try_opencl_cache(const char *folder, const uint8_t *data, size_t size) {
    ln_heap heap = {0};
    ln_arena scratch = {.heap = &heap};
    ln_disk_cache cache;
    linnet_error error;
    glob_t files;
    ln_disk_cache_open(&cache, folder);
    ln_disk_cache_write(&cache, key, payload, sizeof payload, &scratch, &error);
    damage_only_file(folder, data, size, &files);
    ln_disk_entry found = ln_disk_cache_read(&cache, key, &scratch);
    if (found.data)
        expect_payload(found.data, found.size);
    unlink(files.gl_pathv[0]);
    globfree(&files);
    ln_arena_free(&scratch);
}

static void try_weight_cache(const char *folder, const uint8_t *data, size_t size) {
    const ln_key weights = {{1, 2}};
    ln_cache cache = {.folder = folder, .limit = SIZE_MAX, .logger = &(ln_logger){0}};
    glob_t files;
    ln_cache_write(&cache, weights, payload, sizeof payload);
    damage_only_file(folder, data, size, &files);
    char copy[sizeof payload];
    ln_mapped_file mapped;
    bool read = ln_cache_read(&cache, weights, sizeof copy, copy);
    if (read != ln_cache_map(&cache, weights, sizeof payload, &mapped))
        found_fault("reading and mapping disagree");
    if (read) {
        expect_payload(copy, sizeof copy);
        expect_payload(mapped.data, mapped.bytes);
        ln_cache_unmap(&mapped);
    }
    unlink(files.gl_pathv[0]);
    globfree(&files);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = P_tmpdir "/linnet-fuzz-XXXXXX";
    if (!mkdtemp(folder))
        found_fault("cannot make a folder in %s", P_tmpdir);
    try_opencl_cache(folder, data, size);
    try_weight_cache(folder, data, size);
    rmdir(folder);
    return 0;
}
