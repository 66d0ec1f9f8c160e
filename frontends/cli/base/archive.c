#include "base/archive.h"

#include "base/libraries.h"
#include "base/scope.h"

#if HAVE_ZIP
#include <limits.h>
#include <zip.h>

static void close_archive(void *handle) { FROM(LIB_ZIP, zip_discard)(handle); }
static void close_member(void *member) { FROM(LIB_ZIP, zip_fclose)(member); }

archive open_archive(const file *source, const char *kind) {
    require_library(LIB_ZIP, format_text("%s: reading an %s", source->path, kind));
    zip_source_t *bytes = source->data ? FROM(LIB_ZIP, zip_source_buffer_create)(source->data, source->size, 0, NULL)
                                       : FROM(LIB_ZIP, zip_source_file_create)(source->path, 0, -1, NULL);
    zip_t *handle = bytes ? FROM(LIB_ZIP, zip_open_from_source)(bytes, ZIP_RDONLY, NULL) : NULL;
    if (!handle) {
        FROM(LIB_ZIP, zip_source_free)(bytes);
        fail("%s is a damaged %s: it is cut off, or is no zip archive", source->path, kind);
    }
    archive self = {.path = source->path, .handle = defer(close_archive, handle)};
    self.count = (size_t)FROM(LIB_ZIP, zip_get_num_entries)(handle, 0);
    self.names = (const char **)temporary(self.count, sizeof *self.names);
    for (size_t i = 0; i < self.count; i++) {
        const char *name = FROM(LIB_ZIP, zip_get_name)(handle, i, 0);
        self.names[i] = name ? name : "";
    }
    return self;
}

file read_member(const archive *self, size_t index) {
    zip_stat_t info;
    zip_file_t *member = FROM(LIB_ZIP, zip_stat_index)(self->handle, index, 0, &info) == 0
                             ? FROM(LIB_ZIP, zip_fopen_index)(self->handle, index, 0)
                             : NULL;
    if (!member)
        fail("cannot read %s: %s", self->path, FROM(LIB_ZIP, zip_strerror)(self->handle));
    defer(close_member, member);
    file content = {.path = format_text("%s (%s)", self->path, self->names[index]), .size = (size_t)info.size};
    if (info.size > INT_MAX)
        fail("%s is 2 GiB or larger", content.path);
    content.data = temporary(content.size + 1, 1);
    /* The checksum is tested only by the read that meets the end. */
    if (FROM(LIB_ZIP, zip_fread)(member, content.data, info.size) != (zip_int64_t)info.size ||
        FROM(LIB_ZIP, zip_fread)(member, &(char){0}, 1) != 0)
        fail("%s is damaged: %s", content.path, FROM(LIB_ZIP, zip_file_strerror)(member));
    return content;
}

#else

archive open_archive(const file *source, const char *kind) {
    fail("%s: reading an %s needs %s", source->path, kind, missing_library(LIB_ZIP));
}

file read_member(const archive *self, size_t index) {
    (void)index;
    return (file){.path = self->path};
}

#endif
