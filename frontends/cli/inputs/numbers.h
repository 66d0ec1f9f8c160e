/* Numbers as text, with any common separator. Where a comma might be part of a number, it stops and does not guess. */
#ifndef LINNET_CLI_INPUTS_NUMBERS_H
#define LINNET_CLI_INPUTS_NUMBERS_H

#include "base/files.h"
#include "inputs/array.h"
#include "inputs/sample.h"

#include <linnet/linnet.h>

const char *as_numbers(const file *source); /* Its text if it could be a table of numbers, else NULL. */
/* One row of float64, or of `type` if that is a 64-bit integer and holds them. */
array parse_numbers(const char *path, const char *text, linnet_type type);
void feed_numbers(sample *self, size_t input, const char *path, const char *text);

#endif
