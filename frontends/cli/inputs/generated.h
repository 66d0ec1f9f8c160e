/* Inputs that come from no file: noise, shapes from the command line, and another runner's values. */
#ifndef LINNET_CLI_INPUTS_GENERATED_H
#define LINNET_CLI_INPUTS_GENERATED_H

#include "base/job.h"

/* Fills an input with the same evenly spread stored values on every call. */
void fill_with_noise(const job *self, size_t input, double low, double high);
/* The same, over a range that is safe for the input's type. */
void fill_with_default_noise(const job *self, size_t input);
/* `text` is like "1,224,224,3" or "1x224x224x3". */
void resize_from_text(job *self, size_t input, const char *text);

/* The shapes and values of all inputs, to give to another runner of the same model. */
struct input_copy *copy_inputs(const job *self);
void restore_inputs(const job *self, const struct input_copy *copies);

#endif
