/* An entry of the OpenCL backend's cache, with the input laid over its start. Damage must never pass for an entry. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/opencl/disk_cache.h"
#include "fuzz.h"

static const char key[] = "a key", payload[] = "what the driver compiled";

/* The first byte is how much to cut off the end, and each of the others flips bits or is appended. */
static void damage(const char *path, const uint8_t *data, size_t size) {
    uint8_t bytes[256] = {0};
    FILE *entry = fopen(path, "rb");
    size_t length = entry ? fread(bytes, 1, sizeof bytes, entry) : 0;
    if (!entry || !(entry = freopen(path, "wb", entry)))
        found_fault("cannot change %s", path);
    for (size_t i = 1; i < ln_min(size, sizeof bytes); i++)
        bytes[i - 1] ^= data[i];
    length = ln_max(length, ln_min(size, sizeof bytes));
    fwrite(bytes, 1, length - (size ? data[0] % length : 0), entry);
    fclose(entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = P_tmpdir "/linnet-fuzz-XXXXXX", pattern[sizeof folder + 2];
    ln_heap heap = {0};
    ln_arena scratch = {.heap = &heap};
    ln_disk_cache cache;
    linnet_error error;
    glob_t entries;
    if (!mkdtemp(folder))
        found_fault("cannot make a folder in %s", P_tmpdir);
    ln_disk_cache_open(&cache, folder);
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    if (ln_disk_cache_write(&cache, key, payload, sizeof payload, &scratch, &error) != LINNET_OK ||
        glob(pattern, 0, NULL, &entries))
        found_fault("the entry was not written");
    damage(entries.gl_pathv[0], data, size);
    ln_disk_entry found = ln_disk_cache_read(&cache, key, &scratch);
    if (found.data && (found.size != sizeof payload || memcmp(found.data, payload, found.size) != 0))
        found_fault("a damaged entry was taken");
    unlink(entries.gl_pathv[0]);
    rmdir(folder);
    globfree(&entries);
    ln_arena_free(&scratch);
    return 0;
}
