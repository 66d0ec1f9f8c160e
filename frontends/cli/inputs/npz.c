/* NumPy's .npz files: a zip of .npy files, which go to the inputs by name. */
#include "base/libraries.h"
#include "inputs/inputs.h"

bool is_npz(const file *source) { return source->size >= 4 && memcmp(source->data, "PK\3\4", 4) == 0; }

#if HAVE_ZIP
#include <limits.h>
#include <zip.h>

static void close_archive(void *archive) { FROM(LIB_ZIP, zip_discard)(archive); }
static void close_member(void *member) { FROM(LIB_ZIP, zip_fclose)(member); }

static zip_t *open_archive(const file *source) {
    zip_source_t *bytes = FROM(LIB_ZIP, zip_source_buffer_create)(source->data, source->size, 0, NULL);
    zip_t *archive = bytes ? FROM(LIB_ZIP, zip_open_from_source)(bytes, ZIP_RDONLY, NULL) : NULL;
    if (archive)
        return defer(close_archive, archive);
    FROM(LIB_ZIP, zip_source_free)(bytes);
    fail("%s is a damaged .npz file: it is cut off, or is no zip archive", source->path);
}

static npz_member read_member(const file *source, zip_t *archive, size_t index) {
    zip_stat_t info;
    zip_file_t *member = FROM(LIB_ZIP, zip_stat_index)(archive, index, 0, &info) == 0
                             ? FROM(LIB_ZIP, zip_fopen_index)(archive, index, 0)
                             : NULL;
    if (!member)
        fail("cannot read %s: %s", source->path, FROM(LIB_ZIP, zip_strerror)(archive));
    defer(close_member, member);
    file content = {.path = format_text("%s (%s)", source->path, info.name), .size = (size_t)info.size};
    if (info.size > INT_MAX)
        fail("%s is 2 GiB or larger", content.path);
    content.data = temporary(content.size + 1, 1);
    /* The checksum is tested only by the read that meets the end. */
    if (FROM(LIB_ZIP, zip_fread)(member, content.data, info.size) != (zip_int64_t)info.size ||
        FROM(LIB_ZIP, zip_fread)(member, &(char){0}, 1) != 0)
        fail("%s is damaged: %s", content.path, FROM(LIB_ZIP, zip_file_strerror)(member));
    size_t length = strlen(info.name) - (ends_with(info.name, ".npy") ? strlen(".npy") : 0);
    return (npz_member){format_text("%.*s", (int)length, info.name), content};
}

npz_member *read_npz(const file *source, size_t *count) {
    require_library(LIB_ZIP, format_text("%s: reading .npz files", source->path));
    zip_t *archive = open_archive(source);
    *count = (size_t)FROM(LIB_ZIP, zip_get_num_entries)(archive, 0);
    npz_member *members = temporary(*count, sizeof *members);
    for (size_t i = 0; i < *count; i++)
        members[i] = read_member(source, archive, i);
    return members;
}

#else

npz_member *read_npz(const file *source, size_t *count) {
    (void)count;
    fail("%s: reading .npz files needs %s", source->path, missing_library(LIB_ZIP));
}

#endif

/* numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on. */
static size_t input_for(const job *self, const char *name, size_t first_input) {
    size_t input = find_port(self, INPUT, name);
    if (input == SIZE_MAX && strncmp(name, "arr_", 4) == 0 && name[4] && !name[4 + strspn(name + 4, "0123456789")])
        input = first_input + (size_t)strtol(name + 4, NULL, 10);
    return input < port_count(self, INPUT) ? input : SIZE_MAX;
}

void feed_npz(sample *self, size_t own_input, const file *source) {
    size_t count = 0, used = 0;
    const npz_member *members = read_npz(source, &count);
    bool named = self->plan->files[own_input].named;
    json_t *unused = json_temporary(json_array());
    for (size_t i = 0; i < count; i++) {
        const char *name = members[i].name;
        size_t input = input_for(self->job, name, own_input);
        if (count == 1 && (named || input == SIZE_MAX))
            input = own_input;
        /* A file that is given for an input takes precedence. */
        bool taken = input != own_input && input != SIZE_MAX && (named || self->plan->files[input].count);
        if (input == SIZE_MAX || taken || self->filled[input]) {
            append(unused, json_name(format_text("'%s'", name)));
            continue;
        }
        array values = parse_npy(&members[i].content);
        feed_array(self, input, members[i].content.path, "npz", &values);
        used++;
    }
    if (!used)
        fail("%s has no array for an open input: it holds %s, and the inputs are %s", source->path,
             count ? list_text(unused) : "none", port_names(self->job, INPUT));
    if (used < count)
        note_once("warning: no input takes these arrays of the .npz file: %s", list_text(unused));
}
