/* An interpreter's options, and how they become Linnet's. TFLite's setters cannot fail, so what this library cannot do
 * is noted here and refused when the interpreter is created. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "objects.h"

tfl_options *TfLiteInterpreterOptionsCreate(void) { return calloc(1, sizeof(tfl_options)); }

tfl_options *TfLiteInterpreterOptionsCopy(const tfl_options *options) {
    tfl_options *copy = TfLiteInterpreterOptionsCreate();
    if (copy && options)
        *copy = *options;
    return copy;
}

void TfLiteInterpreterOptionsDelete(tfl_options *options) { free(options); }

void TfLiteInterpreterOptionsSetNumThreads(tfl_options *options, int32_t threads) { options->threads = threads; }

void TfLiteInterpreterOptionsSetErrorReporter(tfl_options *options, tfl_report_fn *report, void *user) {
    options->reporter = (reporter){report, user};
}

tfl_status TfLiteInterpreterOptionsEnableCancellation(tfl_options *options, bool enable) {
    options->is_cancellable = enable;
    return TFL_OK;
}

/* ---- Operators ---- */

void TfLiteInterpreterOptionsAddOperator(tfl_options *options, void *op) {
    (void)op;
    options->has_custom_operators = true;
}

void TfLiteInterpreterOptionsAddCustomOp(tfl_options *options, const char *name, const tfl_registration *registration,
                                         int32_t first_version, int32_t last_version) {
    (void)name, (void)registration, (void)first_version, (void)last_version;
    options->has_custom_operators = true;
}

void TfLiteInterpreterOptionsAddBuiltinOp(tfl_options *options, int32_t code, const tfl_registration *registration,
                                          int32_t first_version, int32_t last_version) {
    (void)code, (void)registration, (void)first_version, (void)last_version;
    options->replaces_builtins = true;
}

/* ---- Delegates ---- */

/* Whoever asks for XNNPACK wants fast CPU kernels on some threads, and Linnet's are that. */
typedef struct xnnpack {
    tfl_delegate base;
    int32_t threads;
} xnnpack;

static tfl_status take_no_nodes(tfl_context *context, tfl_delegate *delegate) {
    (void)context, (void)delegate;
    return TFL_OK;
}

bool is_xnnpack(const tfl_delegate *delegate) { return delegate && delegate->prepare == take_no_nodes; }

tfl_xnnpack_options TfLiteXNNPackDelegateOptionsDefault(void) { return (tfl_xnnpack_options){0}; }

tfl_delegate *TfLiteXNNPackDelegateCreate(const tfl_xnnpack_options *options) {
    xnnpack *self = malloc(sizeof *self);
    if (self)
        *self = (xnnpack){.base.prepare = take_no_nodes, .threads = options ? options->threads : 0};
    return (tfl_delegate *)self;
}

void TfLiteXNNPackDelegateDelete(tfl_delegate *delegate) { free(delegate); }

void TfLiteInterpreterOptionsAddDelegate(tfl_options *options, tfl_delegate *delegate) {
    if (is_xnnpack(delegate))
        options->xnnpack_threads = ((const xnnpack *)delegate)->threads;
    else
        options->has_foreign_delegate = true;
}

void TfLiteInterpreterOptionsSetEnableDelegateFallback(tfl_options *options, bool enable) {
    options->falls_back = enable;
}

/* TFLite, too, goes on without NNAPI where there is none. */
void TfLiteInterpreterOptionsSetUseNNAPI(tfl_options *options, bool enable) { (void)options, (void)enable; }

/* ---- Compiling ---- */

static linnet_status translate(const tfl_options *options, linnet_options *settings, linnet_error *error) {
    if (options->replaces_builtins)
        return FAIL(error, LINNET_UNSUPPORTED, "this library cannot replace its builtin operators with TFLite kernels");
    if (options->has_foreign_delegate && !options->falls_back)
        return FAIL(error, LINNET_UNSUPPORTED, NO_DELEGATES);
    if (options->has_foreign_delegate)
        print_log(NULL, LINNET_LOG_WARNING, NO_DELEGATES "; falling back to Linnet");
    /* One unless the program asks for more, as in TFLite: it may well run an interpreter on every core. */
    int32_t threads = options->threads > options->xnnpack_threads ? options->threads : options->xnnpack_threads;
    char text[12];
    snprintf(text, sizeof text, "%d", threads > 1 ? threads : 1);
    TRY(linnet_options_set(settings, "threads", text, error));
    linnet_options_set_log(settings, print_log, NULL);
    return visit_environment_options(set_named_option, settings, error);
}

linnet_status compile_model(const linnet_model *model, const tfl_options *options, linnet_runner **runner,
                            linnet_error *error) {
    /* Programs register what any of their models might need, and Linnet has the common ones. So it may well work. */
    if (options->has_custom_operators)
        report_error(options->reporter, "this library cannot run TFLite-style custom operators, and ignores them");
    linnet_options *settings;
    TRY(linnet_options_create(&settings, error));
    linnet_status status = translate(options, settings, error);
    if (status == LINNET_OK)
        status = compile_runner(model, settings, runner, error);
    linnet_options_destroy(settings);
    return status;
}
