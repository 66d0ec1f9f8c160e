#include "base/folders.h"

#include "base/json.h"
#include "base/scope.h"
#include "common/paths.h"

#include <dirent.h>
#include <errno.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>

static void release_pattern(void *pattern) { regfree(pattern); }
static void close_folder(void *listing) { closedir(listing); }

const char **files_matching(const char *folder, const char *pattern) {
    static const char *none[] = {NULL};
    DIR *listing = opendir(folder);
    if (!listing && errno != ENOENT && errno != ENOTDIR)
        fail("cannot read the folder %s: %s", folder, strerror(errno));
    if (!listing)
        return none;
    defer(close_folder, listing);
    regex_t *compiled = temporary(1, sizeof *compiled);
    if (regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        fail("out of memory");
    defer(release_pattern, compiled);
    json_t *names = json_temporary(json_array());
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (regexec(compiled, entry->d_name, 0, NULL, 0) == 0)
            append(names, json_string_nocheck(entry->d_name));
    const char **paths = (const char **)temporary(json_array_size(names) + 1, sizeof *paths);
    EACH(name, names)
        paths[name_index] = format_text("%s/%s", folder, json_string_value(name));
    return paths;
}

void make_folders(const char *path) {
    size_t length = strlen(path);
    char *part = temporary(length + 1, 1);
    for (size_t end = 0; end <= length; end++) {
        bool ends_part = end == length || (end && path[end] == '/');
        if (ends_part && !is_folder(part) && mkdir(part, 0777) != 0 && (errno != EEXIST || !is_folder(part)))
            fail("cannot make the folder '%s': %s", part, strerror(errno));
        part[end] = path[end];
    }
}
