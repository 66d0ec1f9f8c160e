/* MediaPipe's bundle: a zip archive whose entries are stored as they are. An entry may be a bundle itself. Its parts
 * then take its place, with names such as "hand_landmarker.task/hand_detector.tflite". */
#include <stdio.h>

#include "formats/container.h"
#include "formats/zip.h"

enum { DEEPEST_NESTING = 2, LONGEST_NAME = 400 };

typedef struct task_reader {
    const ln_file *file;
    ln_container *container;
    ln_arena *arena;
    linnet_error *err;
    size_t entries_left; /* Entries may overlap, so a small file could list its bundles over and over. */
} task_reader;

static const char *kind_of(const char *name, ln_file_format format) {
    if (format == LN_MODEL_FORMAT)
        return LN_MODEL_PART;
    if (strcmp(name, "TOKENIZER_MODEL") == 0)
        return "sentencepiece";
    return strcmp(name, "METADATA") == 0 ? "llm_parameters" : "data";
}

static linnet_status damaged(linnet_error *err, const char *how) {
    return ln_fail(err, LINNET_BAD_MODEL, "it is a truncated or damaged zip archive: %s", how);
}

static linnet_status read_bundle(task_reader *r, const uint8_t *data, size_t size, const char *path, int depth);

static linnet_status read_entry(task_reader *r, const ln_zip_entry *entry, const char *path, int depth) {
    char name[LONGEST_NAME + 1];
    snprintf(name, sizeof name, "%s%s%.*s", path, *path ? "/" : "", (int)entry->name_length, entry->name);
    if (!entry->stored)
        return ln_fail(r->err, LINNET_BAD_MODEL,
                       "it is a zip archive whose entry '%.100s' is compressed or encrypted, which those of a .task "
                       "file never are; unpack it",
                       name);
    if (!entry->data)
        return damaged(r->err, "an entry is not where the directory says");
    ln_file_format format;
    LN_TRY(ln_detect_format(r->file, entry->data, entry->size, &format, r->err));
    const char *extension = strrchr(name, '.');
    if (format == LN_ZIP_FORMAT && extension && strcmp(extension, ".task") == 0 && depth < DEEPEST_NESTING)
        return read_bundle(r, entry->data, entry->size, name, depth + 1);
    const char *kept = ln_arena_text(r->arena, name, strlen(name), r->err);
    if (!kept)
        return LINNET_OUT_OF_MEMORY;
    return ln_add_part(r->container, (ln_part){{kind_of(name, format), kept, entry->size}, entry->data}, r->err);
}

static linnet_status read_bundle(task_reader *r, const uint8_t *data, size_t size, const char *path, int depth) {
    ln_zip zip;
    if (!ln_open_zip(&zip, r->file, data, size))
        return damaged(r->err, "its directory is missing");
    if (zip.count > r->entries_left)
        return ln_fail(r->err, LINNET_UNSUPPORTED,
                       "it is a zip archive with more entries than the %d that a .task file may have", LN_MAX_PARTS);
    r->entries_left -= zip.count;
    for (size_t i = 0; i < zip.count; i++) {
        ln_zip_entry entry;
        if (!ln_next_zip_entry(&zip, &entry))
            return damaged(r->err, "its directory cannot be read");
        LN_TRY(read_entry(r, &entry, path, depth));
    }
    return LINNET_OK;
}

linnet_status ln_read_task(const ln_file *file, ln_container *container, ln_arena *arena, linnet_error *err) {
    return read_bundle(&(task_reader){file, container, arena, err, LN_MAX_PARTS}, file->data, file->size, "", 0);
}
