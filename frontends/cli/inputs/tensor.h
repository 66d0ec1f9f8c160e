/* Resizes and writes a job's input tensors. */
#ifndef LINNET_CLI_INPUTS_TENSOR_H
#define LINNET_CLI_INPUTS_TENSOR_H

#include "base/job.h"

#include <linnet/linnet.h>

const linnet_tensor *declared_input(const job *self, size_t input); /* Before any file resized it. */
void resize_input(const job *self, size_t input, const int32_t *dims, size_t rank);
void write_input(const job *self, size_t input, const void *data, size_t size);
void write_strings(const job *self, size_t input, const char *const *strings, const size_t *lengths, size_t count);
/* Fails with "PATH is WHAT, but input NAME takes ...", and then `advice`. */
_Noreturn void fail_mismatch(const job *self, size_t input, const char *path, const char *what, const char *advice);

#endif
