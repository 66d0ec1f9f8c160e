/* Joins the host when the library is loaded. The host's symbols are not global, so they are looked up in its library,
 * which also spares the build any need of NNStreamer. */
#include <dlfcn.h>
#include <string.h>

#include "filter.h"
#include "stand_alone.h"

static bool find_in_host(const char *symbol, void *function) {
    static const char *const libraries[] = {"libnnstreamer-single.so", "libnnstreamer-single.so.2", NULL};
    void *address = NULL;
    /* NULL stands for the program, which may have NNStreamer linked in. */
    for (size_t i = 0; !address && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library) {
            address = dlsym(library, symbol);
            dlclose(library);
        }
    }
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

__attribute__((constructor)) static void join_host(void) {
    int (*probe)(nns_framework *);
    void (*fetch_version)(unsigned *, unsigned *, unsigned *);
    unsigned major = 0, minor = 0, micro;
    if (find_in_host("nnstreamer_version_fetch", &fetch_version))
        fetch_version(&major, &minor, &micro);
    if (!find_in_host("nnstreamer_filter_probe", &probe) || major != 2 || minor < 4)
        print_log(NULL, LINNET_LOG_ERROR, "the subplugin needs NNStreamer 2.4 or a later 2.x");
    else if (!probe(&linnet_framework))
        print_log(NULL, LINNET_LOG_ERROR, "NNStreamer refused the subplugin");
    /* It never leaves: the library stays mapped once it is loaded, and at exit the host may be gone first. */
}
