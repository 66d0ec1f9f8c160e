/* Fits an array of numbers or strings to an input's shape and type. */
#ifndef LINNET_CLI_INPUTS_ARRAY_H
#define LINNET_CLI_INPUTS_ARRAY_H

#include "base/job.h"
#include "inputs/sample.h"

#include <linnet/linnet.h>

typedef struct array {
    linnet_type type;
    size_t element_size, count, rank;
    int32_t dims[LINNET_MAX_RANK];
    unsigned char *data; /* Temporary, and row-major. Strings are UTF-8, padded with NULs. */
} array;

/* Whether a row of `count` elements can fill the input, and with which dims. */
bool shape_for_count(const job *self, size_t input, size_t count, int32_t *dims);
/* Whether the model allows the array's dims, behind any dimensions of 1, and which dims that gives. */
bool fits_declared(const array *values, const linnet_tensor *tensor, int32_t *dims);
/* Whether the array has these dims, apart from dimensions of 1 such as the batch. */
bool same_but_for_ones(const array *values, const int32_t *dims, size_t rank);
void feed_array(sample *self, size_t input, const char *path, const char *kind, const array *values);

#endif
