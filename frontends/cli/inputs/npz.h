/* NumPy's .npz files: a zip of .npy files, which go to the inputs by name. */
#ifndef LINNET_CLI_INPUTS_NPZ_H
#define LINNET_CLI_INPUTS_NPZ_H

#include "base/files.h"
#include "inputs/sample.h"

typedef struct npz_member {
    const char *name; /* Without ".npy". */
    file content;
} npz_member;

npz_member *read_npz(const file *source, size_t *count);
void feed_npz(sample *self, size_t input, const file *source);

#endif
