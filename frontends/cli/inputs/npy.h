/* NumPy's .npy files: a magic word, a version, a length, a Python dictionary as text, and the elements. */
#ifndef LINNET_CLI_INPUTS_NPY_H
#define LINNET_CLI_INPUTS_NPY_H

#include "base/files.h"
#include "inputs/array.h"

#include <linnet/linnet.h>

bool is_npy(const file *source);
array parse_npy(const file *source);
char numpy_kind(linnet_type type); /* 0 if NumPy has no such type. */

#endif
