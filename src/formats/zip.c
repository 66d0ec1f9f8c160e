/* The zip archive that metadata tools append to a model. Its directory is found from the end of the file. */
#include "formats/flatbuffer.h"
#include "formats/tflite.h"

/* Sizes of the three kinds of record, and positions in them. */
enum { END_SIZE = 22, END_ENTRIES = 10, END_DIRECTORY_SIZE = 12, END_DIRECTORY_OFFSET = 16, END_COMMENT_LENGTH = 20 };
enum { ENTRY_SIZE = 46, ENTRY_FLAGS = 8, ENTRY_METHOD = 10, ENTRY_BYTES = 20, ENTRY_LENGTHS = 28, ENTRY_OFFSET = 42 };
enum { LOCAL_SIZE = 30, LOCAL_LENGTHS = 26 };
enum { METHOD_STORED = 0, FLAG_ENCRYPTED = 1 };

static const uint8_t *find_record(ln_fb *zip, uint64_t at, size_t size, const char *magic) {
    const uint8_t *record = ln_fb_range(zip, at, size);
    return record && memcmp(record, magic, 4) == 0 ? record : NULL;
}

/* A comment may follow the last record. What is searched is mostly weights, so it is only borrowed. */
static const uint8_t *find_end(ln_fb *zip) {
    size_t searched = ln_min(zip->size, END_SIZE + UINT16_MAX);
    const uint8_t *tail = zip->data + zip->size - searched, *found = NULL;
    linnet_error ignored;
    if (ln_borrow_bytes(zip->file, tail, searched, &ignored) != LINNET_OK)
        return NULL;
    for (size_t comment = 0; !found && END_SIZE + comment <= searched; comment++) {
        const uint8_t *end = tail + searched - END_SIZE - comment;
        if (memcmp(end, "PK\5\6", 4) == 0 && ln_load_uint(end + END_COMMENT_LENGTH, 2) <= comment)
            found = ln_fb_range(zip, (uint64_t)(end - zip->data), END_SIZE);
    }
    ln_give_back_bytes(zip->file, tail, searched);
    return found;
}

/* The sum of `count` lengths, of the name and what else follows a record. */
static uint64_t trailer_size(const uint8_t *lengths, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += ln_load_uint(lengths + 2 * i, 2);
    return sum;
}

static const uint8_t *find_contents(ln_fb *zip, const uint8_t *entry, uint64_t base) {
    uint64_t at = base + ln_load_uint(entry + ENTRY_OFFSET, 4);
    const uint8_t *local = find_record(zip, at, LOCAL_SIZE, "PK\3\4");
    if (!local || ln_load_uint(entry + ENTRY_METHOD, 2) != METHOD_STORED || entry[ENTRY_FLAGS] & FLAG_ENCRYPTED)
        return NULL;
    return ln_fb_range(zip, at + LOCAL_SIZE + trailer_size(local + LOCAL_LENGTHS, 2),
                       ln_load_uint(entry + ENTRY_BYTES, 4));
}

linnet_status ln_read_packed_files(const ln_file *file, ln_extras *extras, ln_arena *arena, linnet_error *err) {
    ln_fb zip = ln_fb_open_file(file);
    const uint8_t *end = find_end(&zip);
    if (!end)
        return LINNET_OK;
    uint64_t at = (uint64_t)(end - zip.data) - ln_load_uint(end + END_DIRECTORY_SIZE, 4);
    /* Offsets count from the start of the model or of the archive, depending on the tool. */
    uint64_t base = at - ln_load_uint(end + END_DIRECTORY_OFFSET, 4);
    size_t count = ln_min((size_t)ln_load_uint(end + END_ENTRIES, 2), file->size / ENTRY_SIZE);
    linnet_blob *files;
    LN_NEW(files, arena, count, err);
    extras->files = files;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *entry = find_record(&zip, at, ENTRY_SIZE, "PK\1\2");
        if (!entry || !ln_fb_range(&zip, at + ENTRY_SIZE, trailer_size(entry + ENTRY_LENGTHS, 3)))
            break;
        at += ENTRY_SIZE + trailer_size(entry + ENTRY_LENGTHS, 3);
        const uint8_t *contents = find_contents(&zip, entry, base);
        if (!contents)
            continue;
        size_t name_length = (size_t)ln_load_uint(entry + ENTRY_LENGTHS, 2);
        const char *name = ln_arena_text(arena, (const char *)entry + ENTRY_SIZE, name_length, err);
        if (!name)
            return LINNET_OUT_OF_MEMORY;
        files[extras->file_count++] = (linnet_blob){name, contents, (size_t)ln_load_uint(entry + ENTRY_BYTES, 4)};
    }
    return LINNET_OK;
}
