/* The two functions of libnnstreamer-single.so that a subplugin calls. */
#include <stdlib.h>

void *registered_framework;

int nnstreamer_filter_probe(void *framework) {
    registered_framework = framework;
    return 1;
}

void nnstreamer_version_fetch(unsigned *major, unsigned *minor, unsigned *micro) {
    *major = 2;
    *minor = getenv("POSE_AS_OLD_NNSTREAMER") ? 2 : 7;
    *micro = 0;
}
