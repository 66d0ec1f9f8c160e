#include "backends/opencl/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ops/fingerprint.h"

enum { VERSION = 1, LARGEST_FILE = 256 << 20 };

/* The key and the payload follow. Like all that Linnet reads, it is little-endian. */
typedef struct header {
    char magic[4];
    uint32_t version;
    uint64_t checksum; /* Of all that comes behind it. */
    uint32_t key_size, payload_size;
} header;

typedef struct path {
    char text[sizeof(ln_disk_cache) + 40];
} path;

static const char magic[4] = {'L', 'N', 'C', 'L'};

const char *ln_cl_environment(const char *name) {
    const char *value = getauxval(AT_SECURE) ? NULL : getenv(name);
    return value && *value ? value : NULL;
}

void ln_disk_cache_open(ln_disk_cache *cache, const char *option) {
    const char *base = strcmp(option, "none") == 0 ? NULL : option, *below = "";
    if (strcmp(option, "auto") == 0) {
        base = ln_cl_environment("XDG_CACHE_HOME");
        below = base ? "/linnet" : "/.cache/linnet";
        base = base ? base : ln_cl_environment("HOME");
    }
    if (!base || snprintf(cache->folder, sizeof cache->folder, "%s%s", base, below) >= (int)sizeof cache->folder)
        cache->folder[0] = '\0';
}

static path path_of(const ln_disk_cache *cache, const char *key, const char *suffix) {
    path result;
    snprintf(result.text, sizeof result.text, "%s/%016llx.lncl%s", cache->folder,
             (unsigned long long)ln_fingerprint((const uint8_t *)key, strlen(key)), suffix);
    return result;
}

static uint64_t checksum_of(const uint8_t *file, size_t size) {
    return ln_fingerprint(file + offsetof(header, key_size), size - offsetof(header, key_size));
}

static bool move_all(int fd, uint8_t *bytes, size_t size, bool writing) {
    while (size) {
        ssize_t moved = writing ? write(fd, bytes, size) : read(fd, bytes, size);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        bytes += moved;
        size -= (size_t)moved;
    }
    return true;
}

/* The file is read and not mapped, so that nothing can change it between the check and the use. */
static ln_disk_entry read_file(const char *name, ln_arena *scratch) {
    int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return (ln_disk_entry){0};
    struct stat info;
    linnet_error ignored;
    bool sound = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && info.st_size <= LARGEST_FILE;
    size_t size = sound ? (size_t)info.st_size : 0;
    uint8_t *bytes = size ? ln_arena_alloc_bulk(scratch, size, &ignored) : NULL;
    sound = bytes && move_all(fd, bytes, size, false);
    close(fd);
    return sound ? (ln_disk_entry){bytes, size} : (ln_disk_entry){0};
}

ln_disk_entry ln_disk_cache_read(const ln_disk_cache *cache, const char *key, ln_arena *scratch) {
    const ln_disk_entry none = {0};
    ln_disk_entry file = cache->folder[0] ? read_file(path_of(cache, key, "").text, scratch) : none;
    size_t key_size = strlen(key), front = sizeof(header) + key_size;
    if (!file.data || file.size < front)
        return none;
    header found;
    memcpy(&found, file.data, sizeof found);
    bool sound = memcmp(found.magic, magic, sizeof magic) == 0 && found.version == VERSION &&
                 found.key_size == key_size && found.payload_size == file.size - front &&
                 found.checksum == checksum_of(file.data, file.size) &&
                 memcmp(file.data + sizeof found, key, key_size) == 0;
    if (!sound)
        return none;
    /* A driver may expect a binary to be aligned. */
    return (ln_disk_entry){memmove((uint8_t *)file.data, file.data + front, found.payload_size), found.payload_size};
}

static void make_folders(const ln_disk_cache *cache) {
    ln_disk_cache partial = *cache;
    for (char *slash = partial.folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(partial.folder, 0700);
    }
    mkdir(partial.folder, 0755); /* One user may fill it for others. */
}

linnet_status ln_disk_cache_write(const ln_disk_cache *cache, const char *key, const void *data, size_t size,
                                  ln_arena *scratch, linnet_error *err) {
    if (!cache->folder[0])
        return LINNET_OK;
    header front = {.version = VERSION, .key_size = (uint32_t)strlen(key), .payload_size = (uint32_t)size};
    size_t total = sizeof front + front.key_size + size;
    uint8_t *file;
    LN_NEW(file, scratch, total, err);
    memcpy(front.magic, magic, sizeof magic);
    memcpy(file, &front, sizeof front);
    memcpy(file + sizeof front, key, front.key_size); // NOLINT(bugprone-not-null-terminated-result): it has a size.
    memcpy(file + sizeof front + front.key_size, data, size);
    front.checksum = checksum_of(file, total);
    memcpy(file, &front, sizeof front);

    /* There is no fsync: the checksum catches what a loss of power leaves behind. */
    make_folders(cache);
    path temporary = path_of(cache, key, ".XXXXXX");
    int fd = mkostemp(temporary.text, O_CLOEXEC);
    /* A cache that is filled when a product is built may be read by another user. */
    bool written = fd >= 0 && move_all(fd, file, total, true) && fchmod(fd, 0644) == 0;
    written = fd >= 0 && close(fd) == 0 && written && rename(temporary.text, path_of(cache, key, "").text) == 0;
    if (written)
        return LINNET_OK;
    ln_set_error(err, LINNET_IO_ERROR, "cannot write to the cache folder %s: %s", cache->folder, strerror(errno));
    if (fd >= 0)
        unlink(temporary.text);
    return LINNET_IO_ERROR;
}
