#include "base/package.h"

#include "base/archive.h"
#include "base/console.h"
#include "base/files.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/scope.h"
#include "base/text.h"
#include "common/paths.h"
#include "common/unicode.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char manifest_name[] = "metadata/MANIFEST";

static bool has_manifest(const char *folder) { return access(format_text("%s/%s", folder, manifest_name), F_OK) == 0; }

/* The folder itself or the only package in it; NULL if there is neither. */
static const char *find_root(const char *folder) {
    if (has_manifest(folder))
        return folder;
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL), found = 0;
    const char *root = NULL;
    for (int i = 0; i < count; i++) {
        const char *inner = format_text("%s/%s", folder, entries[i]->d_name);
        if (entries[i]->d_name[0] != '.' && has_manifest(inner) && ++found)
            root = inner;
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
    return found == 1 ? root : NULL;
}

static bool is_zip_file(const char *path) {
    struct stat info;
    char head[4];
    FILE *stream = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rb") : NULL;
    size_t size = stream ? fread(head, 1, sizeof head, stream) : 0;
    if (stream)
        fclose(stream);
    return is_zip(head, size);
}

bool is_model_path(const char *path) {
    return ends_with(path, ".tflite") || ends_with(path, ".circle") ||
           (is_folder(path) ? find_root(path) != NULL : !ends_with(path, ".npz") && is_zip_file(path));
}

/* Without its empty parts and dots. */
static const char *inner_path(const char *manifest, const char *path) {
    const char *clean = NULL;
    for (char **part = split(path, '/', NULL); *part; part++) {
        if (*path == '/' || strcmp(*part, "..") == 0)
            fail("%s: the model '%s' lies outside the package", manifest, path);
        if (**part && strcmp(*part, ".") != 0)
            clean = clean ? format_text("%s/%s", clean, *part) : *part;
    }
    if (!clean)
        fail("%s names no model: \"models\" must be a list of paths", manifest);
    return clean;
}

/* The path of the first model, from the package's root. */
static const char *first_model(const file *source) {
    static const char *const connections[] = {"pkg-inputs", "pkg-outputs", "model-connect"};
    const char *text = defer(free, decode_text(source->data, source->size));
    json_error_t error = {.text = "it is not text", .line = 1};
    const json_t *manifest = json_temporary(text ? json_loads(text, 0, &error) : NULL);
    if (!manifest)
        fail("cannot read %s as JSON: line %d: %s", source->path, error.line, error.text);
    for (size_t i = 0; i < COUNT(connections); i++) {
        const json_t *value = at(manifest, connections[i]);
        if (value && !json_is_null(value) && !(json_is_array(value) && !json_array_size(value)))
            fail("%s has \"%s\", which joins several models; Linnet runs one at a time, so give the path of one",
                 source->path, connections[i]);
    }
    const char *path = inner_path(source->path, json_string_value(json_array_get(at(manifest, "models"), 0)));
    const json_t *type = json_array_get(at(manifest, "model-types"), 0);
    if (type && strcmp(value_text(type), "tflite") != 0 && strcmp(value_text(type), "circle") != 0)
        fail("%s: the model '%s' is of type '%s'%s; Linnet reads 'tflite' and 'circle'", source->path, path,
             value_text(type), strcmp(value_text(type), "bin") == 0 ? ", which is compiled for one backend" : "");
    if (json_array_size(at(manifest, "models")) > 1)
        note_once("the package has %zu models; using the first, %s", json_array_size(at(manifest, "models")), path);
    return path;
}

static file find_in_folder(const char *folder) {
    const char *root = find_root(folder);
    if (!root)
        fail("%s is a folder, but no nnpackage: it has no %s", folder, manifest_name);
    file manifest = read_file(format_text("%s/%s", root, manifest_name));
    const char *name = first_model(&manifest), *path = format_text("%s/%s", root, name);
    if (access(path, F_OK) != 0)
        fail("cannot open %s, which the package names: %s", path, strerror(errno));
    if (!lies_within(path, root))
        fail("%s: the model '%s' lies outside the package", manifest.path, name);
    return (file){.path = path};
}

static size_t member_named(const archive *zip, const char *name) {
    for (size_t i = 0; i < zip->count; i++)
        if (strcmp(zip->names[i], name) == 0)
            return i;
    return SIZE_MAX;
}

/* "" or "top/"; NULL if the archive holds no package, or several. */
static const char *find_prefix(const archive *zip) {
    if (member_named(zip, manifest_name) != SIZE_MAX)
        return "";
    const char *prefix = NULL;
    for (size_t i = 0; i < zip->count; i++) {
        const char *slash = strchr(zip->names[i], '/');
        if (!slash || strcmp(slash + 1, manifest_name) != 0)
            continue;
        if (prefix)
            return NULL;
        prefix = format_text("%.*s", (int)(slash + 1 - zip->names[i]), zip->names[i]);
    }
    return prefix;
}

static file find_in_zip(const char *path) {
    archive zip = open_archive(&(file){.path = path}, "nnpackage");
    const char *prefix = find_prefix(&zip);
    if (!prefix)
        fail("%s is a zip archive, but no nnpackage: it must have one %s", path, manifest_name);
    file manifest = read_member(&zip, member_named(&zip, format_text("%s%s", prefix, manifest_name)));
    const char *name = first_model(&manifest);
    size_t index = member_named(&zip, format_text("%s%s", prefix, name));
    if (index == SIZE_MAX)
        fail("%s lacks the model '%s', which its manifest names", path, name);
    return read_member(&zip, index);
}

file locate_model(const char *path) {
    file found = is_folder(path) ? find_in_folder(path) : is_zip_file(path) ? find_in_zip(path) : (file){.path = path};
    struct stat info;
    if (!found.data && stat(found.path, &info) == 0)
        found.size = (size_t)info.st_size;
    return found;
}
