/* What stands behind the opaque pointers of the API. */
#ifndef LINNET_TFLITE_C_OBJECTS_H
#define LINNET_TFLITE_C_OBJECTS_H

#include <stdatomic.h>

#include "c_api.h"
#include "subgraph.h"

typedef struct reporter {
    tfl_report_fn *report; /* NULL for standard error. */
    void *user;
} reporter;

PRINTF_LIKE(2) void report_error(reporter to, const char *format, ...);

struct tfl_model {
    atomic_size_t references; /* The application's, and one for each interpreter. */
    linnet_model *model;
};

struct tfl_options {
    reporter reporter;
    int32_t threads, xnnpack_threads;
    bool is_cancellable, falls_back;
    bool has_foreign_delegate, has_custom_operators, replaces_builtins;
};

struct tfl_interpreter {
    tfl_model *model;
    tfl_options options;
    linnet_runner *runner;
    subgraph **subgraphs; /* By index. The first always exists, and another once a signature has led to it. */
};

/* options.c */
linnet_status compile_model(const linnet_model *model, const tfl_options *options, linnet_runner **runner,
                            linnet_error *error);
bool is_xnnpack(const tfl_delegate *delegate);
#define NO_DELEGATES "this library runs no delegate but its stand-in for XNNPACK"

/* interpreter.c. Reports a failure, and gives TFLite's status for it. */
tfl_status conclude(const tfl_interpreter *self, linnet_status status, const linnet_error *error);

#endif
