/* Zip archives, stored or deflated. All that these give lasts until the attempt ends. */
#ifndef LINNET_CLI_ARCHIVE_H
#define LINNET_CLI_ARCHIVE_H

#include "base/files.h"

typedef struct archive {
    const char *path;
    size_t count;
    const char **names;
    void *handle;
} archive;

/* From the file's bytes, or from its path if it has none. `kind` is for messages, such as ".npz file". */
archive open_archive(const file *source, const char *kind);
file read_member(const archive *self, size_t index);

#endif
