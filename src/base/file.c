#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static linnet_status system_failure(linnet_error *err, const char *action) {
    return ln_fail(err, LINNET_IO_ERROR, "cannot %s the file: %s", action, strerror(errno));
}

linnet_status ln_map_descriptor(ln_file *file, int fd, uint64_t offset, uint64_t length, linnet_error *err) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return system_failure(err, "examine");
    if (!S_ISREG(info.st_mode))
        return ln_fail(err, LINNET_IO_ERROR, "it is %s", S_ISDIR(info.st_mode) ? "a directory" : "not a regular file");
    uint64_t size = (uint64_t)info.st_size;
    if (offset > size || length > size - offset)
        return ln_fail(err, LINNET_IO_ERROR, "the range to read ends behind the file's %llu bytes",
                       (unsigned long long)size);
    length = length ? length : size - offset;
    if (length == 0)
        return ln_fail(err, LINNET_BAD_MODEL, "the file is empty");
    if (length > PTRDIFF_MAX)
        return ln_fail(err, LINNET_OUT_OF_MEMORY, "the file is larger than this machine can address");
    size_t lead = (size_t)(offset % (uint64_t)sysconf(_SC_PAGESIZE)), mapping_size = lead + (size_t)length;
    uint8_t *mapping = mmap(NULL, mapping_size, PROT_READ, MAP_PRIVATE, fd, (off_t)(offset - lead));
    if (mapping == MAP_FAILED)
        return system_failure(err, "map");
    *file = (ln_file){mapping + lead, (size_t)length, mapping, mapping_size};
    return LINNET_OK;
}

linnet_status ln_map_path(ln_file *file, const char *path, linnet_error *err) {
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return system_failure(err, "open");
    linnet_status status = ln_map_descriptor(file, fd, 0, 0, err);
    close(fd);
    return status;
}

void ln_unmap(ln_file *file) {
    if (file->mapping)
        munmap(file->mapping, file->mapping_size);
    *file = (ln_file){0};
}

void ln_release_pages(const ln_file *file, const void *start, size_t bytes) {
    size_t offset = (uintptr_t)start - (uintptr_t)file->mapping;
    if (!file->mapping || offset >= file->mapping_size)
        return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), first = offset / page * page;
    size_t end = offset + ln_min(bytes, file->mapping_size - offset);
    madvise((char *)file->mapping + first, end - first, MADV_DONTNEED);
}
