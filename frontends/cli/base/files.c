/* Reading whole files, and writing files that are complete or absent. */
#include "cli.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <regex.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

file read_file(const char *path) {
    protect_input(path);
    FILE *stream = fopen(path, "rb");
    if (!stream)
        fail("cannot open %s: %s", path, strerror(errno));
    file result = {.path = path};
    int problem = 0;
    /* Read to the end and not by size, so that pipes work. */
    for (size_t capacity = (size_t)1 << 16; !problem && !feof(stream); capacity *= 2) {
        unsigned char *grown = realloc(result.data, capacity + 1);
        if (!grown) {
            problem = ENOMEM;
            break;
        }
        result.data = grown;
        result.size += fread(result.data + result.size, 1, capacity - result.size, stream);
        result.data[result.size] = '\0';
        problem = ferror(stream) ? errno : result.size > INT_MAX ? EFBIG : 0;
    }
    fclose(stream);
    defer(free, result.data);
    if (problem)
        fail("cannot read %s: %s", path, strerror(problem));
    return result;
}

bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool lies_within(const char *path, const char *folder) {
    char *real = realpath(path, NULL), *root = realpath(folder, NULL);
    size_t length = root ? strlen(root) : 0;
    bool within = real && root && strncmp(real, root, length) == 0 && (length == 1 || real[length] == '/');
    free(real);
    free(root);
    return within;
}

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

static new_file *volatile drafts;

void remove_drafts(void) {
    for (const new_file *entry = drafts; entry; entry = entry->next)
        if (entry->draft)
            unlink(entry->draft);
}

static void end_by_signal(int number) {
    remove_drafts();
    raise(number);
}

static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction before, action = {.sa_handler = end_by_signal, .sa_flags = SA_RESETHAND};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

static void discard(void *object) {
    new_file *self = object;
    if (self->stream)
        fclose(self->stream);
    if (self->draft)
        unlink(self->draft);
    drafts = self->next;
}

static _Noreturn void fail_to_write(const new_file *self) { fail("cannot write %s: %s", self->path, strerror(errno)); }

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* The draft lies beside the target, since a rename works only within one file system. */
static void open_draft(new_file *self, char *draft, mode_t mode) {
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        fail_to_write(self);
    self->draft = draft;
    fchmod(descriptor, mode);
    self->stream = fdopen(descriptor, "wb");
    if (!self->stream)
        close(descriptor);
}

new_file *create_file(const char *path) {
    require_replaceable(path);
    new_file *self = temporary(1, sizeof *self);
    char *resolved = defer(free, realpath(path, NULL));
    *self = (new_file){.path = path, .target = resolved ? resolved : path, .next = drafts};
    const char *slash = strrchr(self->target, '/');
    char *draft = format_text("%.*s.linnet-XXXXXX", slash ? (int)(slash + 1 - self->target) : 0, self->target);
    catch_signals();
    drafts = defer(discard, self);
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && !S_ISREG(info.st_mode))
        self->stream = fopen(path, "wb");
    else
        open_draft(self, draft, exists ? info.st_mode & 0777 : default_mode());
    if (!self->stream)
        fail_to_write(self);
    return self;
}

void finish_file(new_file *self) {
    FILE *stream = self->stream;
    if (!stream)
        return;
    /* Without the sync, a board that loses power could keep the name and not the contents. */
    bool syncs = self->draft && !self->in_bulk;
    if (fflush(stream) != 0 || ferror(stream) || (syncs && fsync(fileno(stream)) != 0 && errno != EINVAL))
        fail_to_write(self);
    self->stream = NULL;
    if (fclose(stream) != 0)
        fail_to_write(self);
}

void commit_file(new_file *self) {
    finish_file(self);
    if (self->draft && rename(self->draft, self->target) != 0)
        fail_to_write(self);
    if (self->draft)
        stamp_output(self->target);
    self->draft = NULL;
}

void save_json(const char *path, const json_t *value) {
    new_file *target = create_file(path);
    write_json(target->stream, value);
    commit_file(target);
}
