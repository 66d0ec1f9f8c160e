/* Models, versions, and the reporting of errors. */
#include <stdio.h>
#include <stdlib.h>

#include "objects.h"

/* Bindings parse it to learn which functions they may call. */
const char *TfLiteVersion(void) { return "2.17.0-linnet"; }
const char *TfLiteExtensionApisVersion(void) { return TfLiteVersion(); }
int TfLiteSchemaVersion(void) { return 3; }

void report_error(reporter to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (to.report) {
        to.report(to.user, format, arguments);
    } else {
        char message[sizeof(linnet_error) + 200];
        vsnprintf(message, sizeof message, format, arguments);
        print_log(NULL, LINNET_LOG_ERROR, message);
    }
    va_end(arguments);
}

/* `opened` is NULL after a failure, which `error` describes. */
static tfl_model *adopt(linnet_model *opened, const linnet_error *error, reporter to) {
    tfl_model *self = opened ? malloc(sizeof *self) : NULL;
    if (!self) {
        report_error(to, "%s", opened ? "out of memory" : error->message);
        linnet_model_close(opened);
        return NULL;
    }
    atomic_init(&self->references, 1);
    self->model = opened;
    return self;
}

/* Some options concern the model, such as its memory limit. A mistake among them is left for the interpreter to report,
 * since more programs give that a reporter. */
static linnet_options *options_in_environment(void) {
    linnet_options *options;
    linnet_error ignored;
    if (linnet_options_create(&options, &ignored) == LINNET_OK)
        visit_environment_options(set_named_option, options, &ignored);
    return options;
}

tfl_model *TfLiteModelCreateWithErrorReporter(const void *data, size_t size, tfl_report_fn *report, void *user) {
    linnet_model *opened;
    linnet_error error;
    linnet_options *options = options_in_environment();
    linnet_model_open_memory(data, size, options, &opened, &error);
    linnet_options_destroy(options);
    return adopt(opened, &error, (reporter){report, user});
}

tfl_model *TfLiteModelCreateFromFileWithErrorReporter(const char *path, tfl_report_fn *report, void *user) {
    linnet_model *opened;
    linnet_error error;
    linnet_options *options = options_in_environment();
    linnet_model_open(path, options, &opened, &error);
    linnet_options_destroy(options);
    return adopt(opened, &error, (reporter){report, user});
}

tfl_model *TfLiteModelCreate(const void *data, size_t size) {
    return TfLiteModelCreateWithErrorReporter(data, size, NULL, NULL);
}

tfl_model *TfLiteModelCreateFromFile(const char *path) {
    return TfLiteModelCreateFromFileWithErrorReporter(path, NULL, NULL);
}

void TfLiteModelDelete(tfl_model *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) != 1)
        return;
    linnet_model_close(model->model);
    free(model);
}
