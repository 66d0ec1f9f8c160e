/* The CPU backend, as the runtime sees it. */
#ifndef LN_BACKENDS_CPU_CPU_H
#define LN_BACKENDS_CPU_CPU_H

#include "backends/backend.h"

extern const ln_backend ln_cpu_backend;

/* The features that an instruction set's name allows, for any architecture's names. False if there is no such name. */
bool ln_isa_cap(const char *name, unsigned *features);
/* The instruction set that kernels come from, given those features at most. */
const char *ln_isa_name(unsigned cap);
/* Whether the backend with this state has kernels for float16, and may use them. */
bool ln_cpu_has_half(const void *state);
double ln_measure_peak(unsigned cap, bool integer);

#endif
