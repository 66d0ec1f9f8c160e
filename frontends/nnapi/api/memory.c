/* Memory objects: mapped descriptors, and buffers that the library allocates from a description. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/objects.h"

int ANeuralNetworksMemory_createFromFd(size_t size, int protection, int fd, size_t offset, nn_memory **memory) {
    REQUIRE_POINTERS(memory);
    *memory = NULL;
    struct stat file;
    if (fstat(fd, &file) != 0)
        return REFUSE(NN_BAD_DATA, "descriptor %d cannot be used: %s", fd, strerror(errno));
    /* Pages behind a file's end can be mapped, but reading them kills the process. */
    uint64_t limit = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : INT64_MAX;
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    if (!size || size > SIZE_MAX - lead || offset > limit || size > limit - offset)
        return REFUSE(NN_BAD_DATA, "descriptor %d has no %zu bytes at offset %zu", fd, size, offset);
    char *mapping = mmap(NULL, lead + size, protection, MAP_SHARED, fd, (off_t)(offset - lead));
    if (mapping == MAP_FAILED)
        return REFUSE(NN_BAD_DATA, "descriptor %d cannot be mapped: %s", fd, strerror(errno));
    *memory = malloc(sizeof **memory);
    if (!*memory) {
        munmap(mapping, lead + size);
        return NO_MEMORY();
    }
    **memory = (nn_memory){.references = 1,
                           .data = mapping + lead,
                           .size = size,
                           .readable = protection & (PROT_READ | PROT_WRITE),
                           .writable = protection & PROT_WRITE,
                           .mapping = mapping,
                           .mapping_size = lead + size,
                           .filled = true};
    return NN_NO_ERROR;
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(const void *buffer, nn_memory **memory) {
    REQUIRE_POINTERS(buffer && memory);
    *memory = NULL;
    return REFUSE(NN_UNMAPPABLE, "hardware buffers are unsupported; use ANeuralNetworksMemory_createFromFd");
}

int ANeuralNetworksMemory_createFromDesc(const nn_memory_desc *desc, nn_memory **memory) {
    REQUIRE_POINTERS(memory);
    *memory = NULL;
    REQUIRE_POINTERS(desc);
    if (!desc->finished)
        return REFUSE(NN_BAD_STATE, "the memory description is not finished");
    if (!is_fully_declared(&desc->type))
        return REFUSE(NN_OP_FAILED, "memory cannot be allocated for unknown dimensions");
    size_t size = byte_size(desc->type.code, &desc->type.shape);
    nn_memory *self = malloc(sizeof *self);
    char *data = self ? malloc(size) : NULL;
    if (!data) {
        free(self);
        return NO_MEMORY();
    }
    retain(&desc->references);
    *self = (nn_memory){.references = 1,
                        .data = data,
                        .size = size,
                        .readable = true,
                        .writable = true,
                        .desc = (nn_memory_desc *)desc};
    *memory = self;
    return NN_NO_ERROR;
}

static int check_copy(const nn_memory *from, const nn_memory *to) {
    if (!atomic_load(&((nn_memory *)from)->filled))
        return REFUSE(NN_BAD_DATA, "the memory to copy from has not been written");
    if (!from->readable || !to->writable)
        return REFUSE(NN_BAD_DATA, "the memory's protection forbids the copy");
    if (from->size != to->size)
        return REFUSE(NN_BAD_DATA, "memory of %zu bytes cannot be copied to memory of %zu", from->size, to->size);
    if (from->desc && to->desc &&
        !(same_elements(&from->desc->type, &to->desc->type) &&
          same_shape(&from->desc->type.shape, &to->desc->type.shape)))
        return REFUSE(NN_BAD_DATA, "the two memories hold different types or shapes");
    return NN_NO_ERROR;
}

int ANeuralNetworksMemory_copy(const nn_memory *from, const nn_memory *to) {
    REQUIRE_POINTERS(from && to);
    if (from == to)
        return NN_NO_ERROR;
    int result = check_copy(from, to);
    if (result == NN_NO_ERROR)
        memmove(to->data, from->data, to->size);
    if (to->desc)
        atomic_store(&((nn_memory *)to)->filled, result == NN_NO_ERROR);
    return result;
}

void ANeuralNetworksMemory_free(nn_memory *memory) {
    if (!memory || !release_was_last(&memory->references))
        return;
    if (memory->mapping)
        munmap(memory->mapping, memory->mapping_size);
    else
        free(memory->data);
    ANeuralNetworksMemoryDesc_free(memory->desc);
    free(memory);
}

int locate(const nn_memory *memory, size_t offset, size_t length, bool for_writing, void **data) {
    if (memory->desc)
        return REFUSE(NN_BAD_DATA, "memory from a description serves only its roles, with offset and length 0");
    if (offset > memory->size || length > memory->size - offset)
        return REFUSE(NN_BAD_DATA, "memory of %zu bytes has no %zu at offset %zu", memory->size, length, offset);
    if (!(for_writing ? memory->writable : memory->readable))
        return REFUSE(NN_BAD_DATA, "the memory was mapped without %s", for_writing ? "PROT_WRITE" : "PROT_READ");
    *data = memory->data + offset;
    return NN_NO_ERROR;
}
