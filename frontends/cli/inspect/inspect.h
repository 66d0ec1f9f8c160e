/* The parts of `linnet inspect`'s report. Each works on a job that is not compiled too, and then says less. */
#ifndef LINNET_CLI_INSPECT_H
#define LINNET_CLI_INSPECT_H

#include "base/job.h"

#include <jansson.h>
#include <linnet/linnet.h>

/* contents.c: what the file holds, and the ways into it. */
void add_contents(json_t *report, const job *self);
/* nodes.c: `nodes`, `operators`, `placement`, `unsupported`, and the work of each signature's run. It follows
 * add_contents. */
void add_nodes(json_t *report, const job *self, const linnet_options *options);
/* memory.c: what a run will need. The job must be prepared, and the process must have done little else. */
json_t *predict_memory(const job *self);
/* inspect_text.c */
void print_inspection(const json_t *report, bool each_node);

#endif
