/* What the stand-ins for other runtimes' tools share. */
#ifndef LINNET_CLI_FOREIGN_H
#define LINNET_CLI_FOREIGN_H

#include "base/job.h"
#include "outputs/outputs.h"

#include <jansson.h>
#include <linnet/linnet.h>
#include <stdio.h>

/* ---- settings.c ---- */

/* Sets one of Arm NN's options, or else one of Linnet's. */
void set_foreign_option(linnet_options *options, const char *name, const char *value);
/* The input for each name in a comma list; without a list, all inputs in order. The same goes for outputs. */
size_t *ports_in_order(const job *self, side which, const char *names, size_t *count);

/* ---- printout.c ---- */

/* Each value as "%f " or "%d ", as ExecuteNetwork writes them. */
void write_values(FILE *stream, const linnet_tensor *tensor, bool dequantize);
void print_tensor(const char *name, const linnet_tensor *tensor, bool dequantize);
void save_tensor(const char *path, const linnet_tensor *tensor, bool dequantize); /* As text, or .npy by its name. */
/* The root mean square of the differences between bytes: with another tensor, or with a file like those above. */
double byte_error(const linnet_tensor *tensor, const linnet_tensor *other);
double byte_error_with_file(const linnet_tensor *tensor, const char *path, bool dequantize);

/* ---- op_profile.c ---- */

/* The steps of a profile, in the layout of benchmark_model's tables. */
void write_op_profile(FILE *stream, const json_t *report, bool as_csv);

#endif
