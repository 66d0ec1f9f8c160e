/* Where a run's time and memory go. All but the first function work from the JSON report alone. */
#ifndef LINNET_CLI_PROFILE_H
#define LINNET_CLI_PROFILE_H

#include "base/job.h"

#include <jansson.h>
#include <linnet/linnet.h>

enum { BENCH_FORMAT_VERSION = 1 };

/* ---- profile.c ---- */

/* Compiles the job again so that it times its steps, runs it, and adds `steps`, their totals and the machine's `peak`.
 */
void add_profile(json_t *report, job *self, linnet_options *options, size_t runs);
/* Adds `bandwidth`: how fast one core copies within its cache and in main memory. */
void add_bandwidth(json_t *report);

/* ---- profile_text.c ---- */

const char *time_text(double ms);
/* Such as "3 CONV_2D, 4 ADD", from a row's `subgraph`, `nodes` and `ops`. */
const char *nodes_text(const json_t *row);
void print_profile(const json_t *report);

/* ---- against.c ---- */

/* An earlier report with steps, which must be of the same model. */
json_t *load_earlier_report(const char *path, const job *self);
void add_changes(json_t *report, const json_t *earlier, const char *path);
void print_changes(const json_t *changes);

/* ---- trace.c, page.c ---- */

void save_trace(const char *path, const json_t *report);
void save_page(const char *path, const json_t *report);

#endif
