#include "backends/cpu/cpu.h"

static linnet_status create(const ln_host *host, void **state, linnet_error *err) {
    return ln_reference_backend.create(host, state, err);
}

static void destroy(void *state) { (void)state; }

static const char *declines(const void *state, const ln_node *node) {
    (void)state, (void)node;
    return "there is no CPU kernel for this operator";
}

const ln_backend ln_cpu_backend = {"cpu", create, destroy, declines, NULL, NULL};

bool ln_isa_cap(const char *name, size_t length, unsigned *features) {
    *features = 0;
    return length == strlen("portable") && memcmp(name, "portable", length) == 0;
}

const char *ln_isa_name(unsigned cap) {
    (void)cap;
    return "portable";
}

double ln_measure_peak(unsigned cap, bool integer) {
    (void)cap, (void)integer;
    return 0;
}
