/* What the GStreamer element adds to a model's time: frames through it and bare runs take turns, on one thread.
 *
 *   gstreamer_overhead MODEL... */
#include <gst/check/gstharness.h>
#include <linnet/linnet.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 1001 };

static linnet_runner *open_runner(const char *path) {
    linnet_error error;
    linnet_options *options = NULL;
    linnet_model *model = NULL;
    linnet_program *program = NULL;
    linnet_runner *runner = NULL;
    if (linnet_options_create(&options, &error) || linnet_options_set(options, "threads", "1", &error) ||
        linnet_model_open(path, options, &model, &error) || linnet_program_create(model, options, &program, &error) ||
        linnet_runner_create(program, &runner, &error))
        fprintf(stderr, "%s\n", error.message);
    linnet_program_destroy(program);
    linnet_model_close(model);
    linnet_options_destroy(options);
    return runner;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool measure(const char *path, linnet_runner *runner) {
    const int32_t *dims = linnet_tensor_dims(linnet_runner_input(runner, 0));
    g_autoptr(GstElement) element = gst_element_factory_make("linnet", NULL);
    if (!element)
        return false;
    g_object_set(gst_object_ref_sink(element), "model", path, "threads", 1, NULL);
    GstHarness *harness = gst_harness_new_with_element(element, "sink", "src");
    g_autofree char *caps =
        g_strdup_printf("video/x-raw, format=RGB, framerate=30/1, height=%d, width=%d", dims[1], dims[2]);
    gst_harness_set_src_caps_str(harness, caps);
    gst_harness_set_drop_buffers(harness, TRUE);
    double ratios[ROUNDS];
    bool ran = true;
    for (size_t round = 0; ran && round < ROUNDS; round++) {
        GstBuffer *frame = gst_buffer_new_allocate(NULL, (size_t)dims[1] * GST_ROUND_UP_4(3 * (size_t)dims[2]), NULL);
        gst_buffer_memset(frame, 0, (guint8)round, gst_buffer_get_size(frame));
        GstClockTime start = gst_util_get_timestamp();
        ran = gst_harness_push(harness, frame) == GST_FLOW_OK;
        GstClockTime middle = gst_util_get_timestamp();
        ran &= linnet_runner_run(runner, NULL) == LINNET_OK;
        ratios[round] = (double)(middle - start) / (double)(gst_util_get_timestamp() - middle);
    }
    gst_harness_teardown(harness);
    if (ran) {
        qsort(ratios, ROUNDS, sizeof *ratios, ascending);
        printf("%+5.1f%%  %s\n", 100 * (ratios[ROUNDS / 2] - 1), path);
    }
    return ran;
}

int main(int count, char **arguments) {
    gst_init(NULL, NULL);
    for (int i = 1; i < count; i++) {
        linnet_runner *runner = open_runner(arguments[i]);
        bool measured =
            runner && linnet_tensor_rank(linnet_runner_input(runner, 0)) == 4 && measure(arguments[i], runner);
        linnet_runner_destroy(runner);
        if (!measured)
            return fprintf(stderr, "%s did not run on RGB frames; is the element in GST_PLUGIN_PATH?\n", arguments[i]),
                   1;
    }
    return 0;
}
