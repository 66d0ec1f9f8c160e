#include "base/libraries.h"

#include "base/macros.h"
#include "base/scope.h"

#include <dlfcn.h>
#include <string.h>

/* A static executable must not refer to the loader at all. */
#define ANY_LIBRARY (HAVE_SNDFILE || HAVE_SAMPLERATE || HAVE_ZIP)

static struct {
    const char *name, *package;
    bool built;
    const char *files[2];
    void *handle;
} known[] = {
    [LIB_SNDFILE] = {"libsndfile", "libsndfile1-dev", HAVE_SNDFILE, {"libsndfile.so.1"}, NULL},
    [LIB_SAMPLERATE] = {"libsamplerate", "libsamplerate0-dev", HAVE_SAMPLERATE, {"libsamplerate.so.0"}, NULL},
    /* Debian 12 numbers the same interface 4. */
    [LIB_ZIP] = {"libzip", "libzip-dev", HAVE_ZIP, {"libzip.so.5", "libzip.so.4"}, NULL},
};

const char *missing_library(library which) {
    if (!known[which].built)
        return format_text("%s, and this linnet was built without it (on Debian, install %s and build again, "
                           "not statically)",
                           known[which].name, known[which].package);
#if ANY_LIBRARY
    for (size_t i = 0; !known[which].handle && i < COUNT(known->files) && known[which].files[i]; i++)
        known[which].handle = dlopen(known[which].files[i], RTLD_NOW | RTLD_LOCAL);
#endif
    if (known[which].handle)
        return NULL;
    return format_text("%s, which cannot be loaded (on Debian: sudo apt-get install %s)", known[which].name,
                       known[which].package);
}

void require_library(library which, const char *purpose) {
    const char *missing = missing_library(which);
    if (missing)
        fail("%s needs %s", purpose, missing);
}

any_function *library_function(library which, const char *name) {
    any_function *function = NULL;
#if ANY_LIBRARY
    void *address = dlsym(known[which].handle, name);
    memcpy((void *)&function, (const void *)&address, sizeof function);
#endif
    if (!function)
        fail("%s is too old: it lacks %s", known[which].name, name);
    return function;
}
