/* What gst-launch cannot show of the element. It runs in a folder with the models of test_gstreamer.py. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <gst/check/gstharness.h>
#include <gst/video/video.h>
#include <malloc.h>
#include <stdbool.h>

#define PICTURE(side) "video/x-raw, format=RGB, framerate=30/1, width=" #side ", height=" #side
#define ONE_FLOAT "other/tensors, format=static, num_tensors=1, dimensions=(string)1, types=float32, framerate=0/1"
#define SOUND "audio/x-raw, format=F32LE, layout=interleaved, channels=1, rate=1000"

typedef struct rig {
    GstHarness *harness;
    GstElement *element;
    GstBus *bus;
} rig;

static rig open_rig(const char *description, const char *caps) {
    rig r = {.element = gst_object_ref_sink(gst_parse_launch(description, NULL)), .bus = gst_bus_new()};
    gst_element_set_bus(r.element, r.bus);
    r.harness = gst_harness_new_with_element(r.element, "sink", "src");
    gst_harness_set_src_caps_str(r.harness, caps);
    return r;
}

static void close_rig(rig *r) {
    gst_harness_teardown(r->harness);
    gst_bus_set_flushing(r->bus, TRUE);
    gst_object_unref(r->element);
    gst_object_unref(r->bus);
}

static GstBuffer *filled(size_t size, uint8_t value, GstClockTime time) {
    GstBuffer *buffer = gst_buffer_new_allocate(NULL, size, NULL);
    gst_buffer_memset(buffer, 0, value, size);
    GST_BUFFER_PTS(buffer) = time;
    GST_BUFFER_DURATION(buffer) = GST_MSECOND;
    return buffer;
}

static guint64 counter(const rig *r, const char *name) {
    guint64 value;
    g_object_get(r->element, name, &value, NULL);
    return value;
}

static void expect_bytes(rig *r, GstBuffer *input, size_t size, uint8_t value) {
    assert_int_equal(gst_harness_push(r->harness, input), GST_FLOW_OK);
    g_autoptr(GstBuffer) output = gst_harness_try_pull(r->harness);
    assert_non_null(output);
    assert_int_equal(gst_buffer_get_size(output), size);
    assert_int_equal(gst_buffer_memcmp(output, size - 1, &value, 1), 0);
}

static void expect_error(const rig *r, const char *words) {
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(r->bus, GST_MESSAGE_ERROR);
    g_autoptr(GError) error = NULL;
    assert_non_null(message);
    gst_message_parse_error(message, &error, NULL);
    if (!strstr(error->message, words))
        fail_msg("'%s' lacks '%s'", error->message, words);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
static size_t heap_in_use(void) { return __sanitizer_get_current_allocated_bytes(); }
#else
static size_t heap_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }
#endif

static void fresh_buffers_are_bound_and_memory_stays_flat(void **state) {
    (void)state;
    enum { FRAMES = 10000, SETTLED = 100, BYTES = 8 * 8 * 3 };
    rig r = open_rig("linnet model=picture8.tflite", PICTURE(8));
    GstBuffer *earlier[4] = {0}; /* They keep the allocator from giving the same address again. */
    size_t settled = 0;
    for (size_t i = 0; i < FRAMES; i++) {
        GstBuffer *frame = filled(BYTES, (uint8_t)i, i * GST_MSECOND);
        gst_buffer_replace(&earlier[i % 4], frame);
        expect_bytes(&r, frame, BYTES, (uint8_t)i);
        gst_bus_set_flushing(r.bus, TRUE);
        settled = i == SETTLED ? heap_in_use() : settled;
    }
    assert_true(heap_in_use() < settled + FRAMES);
    assert_int_equal(counter(&r, "zero-copy-inferences"), FRAMES);
    for (size_t i = 0; i < 4; i++)
        gst_buffer_unref(earlier[i]);
    close_rig(&r);
}

static void cycles_of_playing_leave_memory_flat(void **state) {
    (void)state;
    g_autoptr(GstElement) pipeline =
        gst_object_ref_sink(gst_parse_launch("videotestsrc num-buffers=3 ! linnet name=it model=shapes.tflite "
                                             "labels=labels.txt std=255 threads=2 ! fakesink enable-last-sample=false",
                                             NULL));
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "it");
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    size_t settled = 0;
    for (int cycle = 0; cycle < 55; cycle++) {
        gst_element_set_state(pipeline, GST_STATE_PLAYING);
        g_autoptr(GstMessage) end =
            gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
        assert_int_equal(GST_MESSAGE_TYPE(end), GST_MESSAGE_EOS);
        assert_int_equal(counter(&(rig){.element = element}, "inferences"), 3);
        gst_element_set_state(pipeline, GST_STATE_NULL);
        settled = cycle == 4 ? heap_in_use() : settled;
    }
    assert_true(heap_in_use() < settled + 100000);
}

static void strides_in_the_metadata_are_followed(void **state) {
    (void)state;
    rig r = open_rig("linnet model=picture8.tflite", PICTURE(8));
    GstBuffer *frame = filled(5 + 8 * 32, 200, 0);
    for (size_t row = 0; row < 8; row++)
        gst_buffer_memset(frame, 5 + 32 * row, (uint8_t)row, 24);
    gst_buffer_add_video_meta_full(frame, 0, GST_VIDEO_FORMAT_RGB, 8, 8, 1, (gsize[4]){5}, (gint[4]){32});
    expect_bytes(&r, frame, 192, 7);
    assert_int_equal(counter(&r, "zero-copy-inferences"), 0);
    close_rig(&r);
}

static void times_are_kept_and_late_frames_dropped(void **state) {
    (void)state;
    rig r = open_rig("linnet model=picture8.tflite", PICTURE(8));
    g_autoptr(GstBuffer) first = gst_harness_push_and_pull(r.harness, filled(192, 1, GST_SECOND));
    assert_true(GST_BUFFER_PTS(first) == GST_SECOND && GST_BUFFER_DURATION(first) == GST_MSECOND);
    gst_harness_push_upstream_event(r.harness, gst_event_new_qos(GST_QOS_TYPE_UNDERFLOW, 2, GST_SECOND, GST_SECOND));
    assert_int_equal(gst_harness_push(r.harness, filled(192, 2, 3 * GST_SECOND / 2)), GST_FLOW_OK);
    assert_int_equal(counter(&r, "inferences"), 1);
    expect_bytes(&r, filled(192, 3, 9 * GST_SECOND), 192, 3);
    close_rig(&r);
}

static void latency_counts_the_window_and_the_run(void **state) {
    (void)state;
    rig r = open_rig("linnet model=window.tflite", SOUND);
    gst_harness_set_upstream_latency(r.harness, GST_SECOND);
    assert_true(gst_harness_query_latency(r.harness) == GST_SECOND + 100 * GST_MSECOND);
    expect_bytes(&r, filled(400, 0, 0), 400, 0);
    assert_true(gst_harness_query_latency(r.harness) > GST_SECOND + 100 * GST_MSECOND);
    g_autoptr(GstMessage) announced = gst_bus_pop_filtered(r.bus, GST_MESSAGE_LATENCY);
    assert_non_null(announced);
    close_rig(&r);
}

static void flush(const rig *r) {
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_harness_push_event(r->harness, gst_event_new_flush_start());
    gst_harness_push_event(r->harness, gst_event_new_flush_stop(TRUE));
    gst_harness_push_event(r->harness, gst_event_new_segment(&segment));
}

static float sum_after_one(const rig *r) {
    float values[] = {1};
    g_autoptr(GstBuffer) output = gst_harness_push_and_pull(r->harness, gst_buffer_new_memdup(values, sizeof values));
    gst_buffer_extract(output, 0, values, sizeof values);
    return values[0];
}

static void a_flush_resets_state_and_drops_waiting_sound(void **state) {
    (void)state;
    rig r = open_rig("linnet model=running_sum.tflite", ONE_FLOAT);
    float first = sum_after_one(&r);
    assert_true(sum_after_one(&r) == first + 1);
    flush(&r);
    assert_true(sum_after_one(&r) == first);
    close_rig(&r);

    r = open_rig("linnet model=window.tflite", SOUND);
    gst_harness_push(r.harness, filled(300, 1, 0));
    flush(&r);
    gst_harness_push(r.harness, filled(300, 2, 0));
    assert_int_equal(counter(&r, "inferences"), 0);
    expect_bytes(&r, filled(100, 3, GST_CLOCK_TIME_NONE), 400, 3);
    close_rig(&r);
}

static void no_window_spans_a_gap(void **state) {
    (void)state;
    rig r = open_rig("linnet model=window.tflite", SOUND);
    gst_harness_push(r.harness, filled(300, 1, 0));
    gst_harness_push_event(r.harness, gst_event_new_gap(75 * GST_MSECOND, GST_SECOND));
    gst_harness_push(r.harness, filled(300, 2, 1075 * GST_MSECOND));
    assert_int_equal(counter(&r, "inferences"), 0);
    close_rig(&r);
}

static void what_is_reported_changes_without_a_reload(void **state) {
    (void)state;
    rig r = open_rig("linnet model=running_sum.tflite", ONE_FLOAT);
    float first = sum_after_one(&r);
    g_object_set(r.element, "top", 1, "threshold", 0.9, "post-messages", FALSE, NULL);
    assert_true(sum_after_one(&r) == first + 1);
    close_rig(&r);

    r = open_rig("linnet model=detector.tflite passthrough=true", PICTURE(8));
    for (guint boxes = 1; boxes <= 2; boxes++) {
        g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(r.harness, filled(192, 0, boxes));
        assert_int_equal(gst_buffer_get_n_meta(frame, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), boxes);
        g_object_set(r.element, "threshold", 0.1, NULL);
    }
    close_rig(&r);
}

static void the_model_is_swapped_while_playing(void **state) {
    (void)state;
    rig r = open_rig("linnet model=picture8.tflite", PICTURE(8));
    expect_bytes(&r, filled(192, 1, 0), 192, 1);
    g_object_set(r.element, "model", "brightest8.tflite", NULL);
    expect_bytes(&r, filled(192, 2, 1), 3, 2);

    /* One frame of the old size is still on its way. */
    g_object_set(r.element, "model", "picture4.tflite", NULL);
    expect_bytes(&r, filled(192, 3, 2), 3, 3);
    gst_harness_set_src_caps_str(r.harness, PICTURE(4));
    expect_bytes(&r, filled(48, 4, 3), 48, 4);

    g_object_set(r.element, "mean", "1,2", NULL);
    expect_error(&r, "need one value or 3");
    expect_bytes(&r, filled(48, 4, 4), 48, 4);

    g_object_set(r.element, "model", "labels.txt", NULL);
    expect_error(&r, "not a .tflite model");
    expect_bytes(&r, filled(48, 5, 5), 48, 5);
    close_rig(&r);
}

static void upstream_follows_a_swap_to_another_size(void **state) {
    (void)state;
    g_autoptr(GstElement) pipeline = gst_object_ref_sink(
        gst_parse_launch("videotestsrc ! video/x-raw,width=32,height=24 ! videoscale ! queue ! linnet name=it "
                         "model=picture8.tflite ! appsink name=end sync=false max-buffers=1",
                         NULL));
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "it");
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    for (int swap = 0; swap < 6; swap++) {
        size_t size = 0;
        for (int frame = 0; size != (swap % 2 ? 48 : 192); frame++) {
            g_autoptr(GstSample) sample = NULL;
            g_signal_emit_by_name(sink, "try-pull-sample", 60 * GST_SECOND, &sample);
            assert_true(sample && frame < 1000);
            size = gst_buffer_get_size(gst_sample_get_buffer(sample));
        }
        g_object_set(element, "model", swap % 2 ? "picture8.tflite" : "picture4.tflite", NULL);
    }
    gst_element_set_state(pipeline, GST_STATE_NULL);
}

static void frames_for_a_model_that_was_itself_replaced_are_taken(void **state) {
    (void)state;
    rig r = open_rig("linnet model=picture8.tflite", PICTURE(8));
    expect_bytes(&r, filled(192, 1, 0), 192, 1);
    g_object_set(r.element, "model", "picture4.tflite", NULL);
    g_autoptr(GstMessage) not_in_use_yet = gst_bus_pop_filtered(r.bus, GST_MESSAGE_WARNING);
    assert_non_null(not_in_use_yet);
    g_object_set(r.element, "model", "brightest8.tflite", NULL);
    expect_bytes(&r, filled(192, 2, 1), 3, 2);
    g_object_set(r.element, "model", "picture12.tflite", NULL);

    gst_harness_set_src_caps_str(r.harness, PICTURE(4));
    expect_bytes(&r, filled(48, 3, 2), 48, 3);
    gst_harness_set_src_caps_str(r.harness, PICTURE(8));
    expect_bytes(&r, filled(192, 4, 3), 3, 4);
    gst_harness_set_src_caps_str(r.harness, PICTURE(12));
    expect_bytes(&r, filled(432, 5, 4), 432, 5);

    /* By now the earlier models are gone. */
    gst_harness_set_src_caps_str(r.harness, PICTURE(4));
    expect_error(&r, "but the model takes");
    close_rig(&r);
}

/* The size of the next buffer that leaves, or 0 if the pipeline has failed. */
static size_t next_size(GstElement *sink, GstBus *bus) {
    g_autoptr(GstSample) sample = NULL;
    for (int tries = 0; !sample && tries < 6000; tries++) {
        g_autoptr(GstMessage) error = gst_bus_pop_filtered(bus, GST_MESSAGE_ERROR);
        if (error)
            return 0;
        g_signal_emit_by_name(sink, "try-pull-sample", 10 * GST_MSECOND, &sample);
    }
    return sample ? gst_buffer_get_size(gst_sample_get_buffer(sample)) : 0;
}

/* Changes the model twice, the second time after `pause` buffers, and waits for the last model's results. */
static bool plays_through_two_changes(const char *upstream, int pause) {
    g_autofree char *description = g_strdup_printf(
        "videotestsrc ! %s ! linnet name=it model=picture8.tflite ! appsink name=end sync=false max-buffers=1",
        upstream);
    g_autoptr(GstElement) pipeline = gst_object_ref_sink(gst_parse_launch(description, NULL));
    g_autoptr(GstElement) element = gst_bin_get_by_name(GST_BIN(pipeline), "it");
    g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "end");
    g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    size_t size = next_size(sink, bus);
    assert_int_equal(size, 192);
    g_object_set(element, "model", "picture4.tflite", NULL);
    for (int frame = 0; size && frame < pause; frame++)
        size = next_size(sink, bus);
    g_object_set(element, "model", "picture12.tflite", NULL);
    for (int frame = 0; size && size != 432 && frame < 1000; frame++)
        size = next_size(sink, bus);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    assert_true(size == 0 || size == 432);
    return size == 432;
}

#define SCALED_AND_QUEUED "video/x-raw,width=32,height=24 ! videoscale ! queue max-size-buffers=6"

static void two_quick_changes_behind_a_queue_leave_it_playing(void **state) {
    (void)state;
    for (int pause = 0; pause < 10; pause++)
        assert_true(plays_through_two_changes(SCALED_AND_QUEUED, pause));
}

static void a_converter_behind_the_queue_passes_the_frames_of_earlier_sizes(void **state) {
    (void)state;
    for (int pause = 0; pause < 10; pause++)
        assert_true(plays_through_two_changes(SCALED_AND_QUEUED " ! videoconvert", pause));
}

static void a_size_that_upstream_cannot_give_is_an_error(void **state) {
    (void)state;
    assert_false(plays_through_two_changes("videoconvert ! video/x-raw,width=8,height=8", 0));
}

static void a_model_whose_pixels_are_unknown_does_not_replace_the_old(void **state) {
    (void)state;
    rig r = open_rig("linnet model=picture8.tflite", PICTURE(8));
    g_object_set(r.element, "model", "float8.tflite", NULL);
    expect_error(&r, "what range of pixels");
    expect_bytes(&r, filled(192, 1, 0), 192, 1);
    g_object_set(r.element, "std", "255", NULL);
    expect_bytes(&r, filled(192, 255, 1), 192 * sizeof(float), 0x3f); /* The last byte of 1.0. */
    close_rig(&r);
}

/* A frame 16 wide and 8 high. Its left half is bright, and its right half has the value 9. */
static GstBuffer *two_halves(void) {
    GstBuffer *frame = filled(384, 200, 0);
    for (size_t row = 0; row < 8; row++)
        gst_buffer_memset(frame, 48 * row + 24, 9, 24);
    return frame;
}

static double best_score(const rig *r) {
    g_autoptr(GstMessage) message = gst_bus_pop_filtered(r->bus, GST_MESSAGE_ELEMENT);
    double score = 0;
    assert_true(message && gst_structure_get_double(gst_message_get_structure(message), "score", &score));
    return score;
}

static void what_the_sink_offers_does_not_change_the_picture(void **state) {
    (void)state;
    rig r = {.harness = gst_harness_new_parse("videocrop left=8 ! linnet model=brightest8.tflite passthrough=true"),
             .bus = gst_bus_new()};
    r.element = gst_object_ref(r.harness->element);
    gst_element_set_bus(r.element, r.bus);
    const GType offers[] = {GST_VIDEO_CROP_META_API_TYPE, GST_VIDEO_META_API_TYPE,
                            GST_VIDEO_AFFINE_TRANSFORMATION_META_API_TYPE, GST_VIDEO_OVERLAY_COMPOSITION_META_API_TYPE};
    for (size_t i = 0; i < G_N_ELEMENTS(offers); i++)
        gst_harness_add_propose_allocation_meta(r.harness, offers[i], NULL);
    gst_harness_set_src_caps_str(r.harness, "video/x-raw, format=RGB, framerate=30/1, width=16, height=8");
    assert_int_equal(gst_harness_push(r.harness, two_halves()), GST_FLOW_OK);
    assert_true(best_score(&r) == 9);

    g_autoptr(GstElement) element = gst_harness_find_element(r.harness, "linnet");
    g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "sink");
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
    assert_true(gst_pad_query(pad, query));
    assert_int_equal(gst_query_get_n_allocation_metas(query), 1);
    assert_true(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL));
    close_rig(&r);
}

static GstBuffer *cropped_halves(guint x, guint width) {
    GstBuffer *frame = two_halves();
    gst_buffer_add_video_meta(frame, 0, GST_VIDEO_FORMAT_RGB, 16, 8);
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
    crop->x = x;
    crop->y = 0;
    crop->width = width;
    crop->height = 8;
    return frame;
}

static void a_crop_that_comes_unasked_is_obeyed(void **state) {
    (void)state;
    rig r = open_rig("linnet model=brightest8.tflite", PICTURE(8));
    expect_bytes(&r, cropped_halves(8, 8), 3, 9);
    expect_bytes(&r, cropped_halves(0, 8), 3, 200);
    expect_bytes(&r, cropped_halves(12, 4), 3, 9);
    expect_bytes(&r, filled(192, 5, 0), 3, 5);
    assert_int_equal(gst_harness_push(r.harness, cropped_halves(9, 8)), GST_FLOW_ERROR);
    expect_error(&r, "is no part of a frame");
    close_rig(&r);

    r = open_rig("linnet model=brightest8.tflite passthrough=true", PICTURE(8));
    g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(r.harness, cropped_halves(8, 8));
    const GstVideoRegionOfInterestMeta *region = gst_buffer_get_video_region_of_interest_meta(frame);
    assert_true(best_score(&r) == 9 && region->x == 8 && region->w == 8);
    close_rig(&r);
}

static GstBuffer *with_clock_time(GstBuffer *buffer, GstClockTime time) {
    g_autoptr(GstCaps) clock = gst_caps_new_empty_simple("timestamp/x-ntp");
    gst_buffer_add_reference_timestamp_meta(buffer, clock, time, GST_CLOCK_TIME_NONE);
    return buffer;
}

static void expect_clock_time(GstBuffer *buffer, GstClockTime time) {
    assert_int_equal(gst_buffer_get_n_meta(buffer, GST_REFERENCE_TIMESTAMP_META_API_TYPE), 1);
    assert_int_equal(gst_buffer_get_reference_timestamp_meta(buffer, NULL)->timestamp, time);
}

static void tensors_keep_the_metadata_that_is_not_about_memory(void **state) {
    (void)state;
    rig r = open_rig("linnet model=brightest8.tflite", PICTURE(8));
    GstBuffer *frame = with_clock_time(filled(192, 1, 0), 77);
    g_autoptr(GstBuffer) pooled = gst_buffer_new();
    gst_buffer_add_parent_buffer_meta(frame, pooled);
    gst_buffer_add_video_meta(frame, 0, GST_VIDEO_FORMAT_RGB, 8, 8);
    gst_buffer_add_video_region_of_interest_meta(frame, "face", 1, 2, 3, 4);
    GST_BUFFER_FLAG_SET(frame, GST_BUFFER_FLAG_GAP);
    g_autoptr(GstBuffer) scores = gst_harness_push_and_pull(r.harness, frame);
    expect_clock_time(scores, 77);
    assert_non_null(gst_buffer_get_video_region_of_interest_meta(scores));
    assert_null(gst_buffer_get_video_meta(scores));
    assert_null(gst_buffer_get_parent_buffer_meta(scores));
    assert_false(GST_BUFFER_FLAG_IS_SET(scores, GST_BUFFER_FLAG_GAP));
    close_rig(&r);

    r = open_rig("linnet model=running_sum.tflite", ONE_FLOAT);
    g_autoptr(GstBuffer) sum = gst_harness_push_and_pull(r.harness, with_clock_time(filled(4, 0, 0), 88));
    expect_clock_time(sum, 88);
    close_rig(&r);
}

static void a_window_has_the_metadata_of_its_first_sample(void **state) {
    (void)state;
    rig r = open_rig("linnet model=window.tflite", SOUND);
    gst_harness_push(r.harness, with_clock_time(filled(600, 0, 0), GST_SECOND));
    gst_harness_push(r.harness, with_clock_time(filled(600, 0, 150 * GST_MSECOND), 5 * GST_SECOND));
    const GstClockTime milliseconds[] = {1000, 1100, 5050};
    for (size_t i = 0; i < G_N_ELEMENTS(milliseconds); i++) {
        g_autoptr(GstBuffer) window = gst_harness_try_pull(r.harness);
        expect_clock_time(window, milliseconds[i] * GST_MSECOND);
    }
    close_rig(&r);
}

static void video_that_passes_through_has_its_regions(void **state) {
    (void)state;
    rig r = open_rig("linnet model=detector.tflite labels=labels.txt passthrough=true",
                     "video/x-raw, format=I420, framerate=30/1, width=200, height=100");
    g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(r.harness, filled(30000, 128, 0));
    assert_int_equal(gst_buffer_get_size(frame), 30000);
    assert_int_equal(gst_buffer_get_n_meta(frame, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE), 1);
    GstVideoRegionOfInterestMeta *region = gst_buffer_get_video_region_of_interest_meta(frame);
    assert_true(region->y == 10 && region->x == 40 && region->h == 40 && region->w == 140);
    assert_string_equal(g_quark_to_string(region->roi_type), "square");
    assert_non_null(gst_video_region_of_interest_meta_get_param(region, "box"));
    assert_int_equal(counter(&r, "zero-copy-inferences"), 0);
    close_rig(&r);
}

static void bad_buffers_are_errors_on_the_bus(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"linnet model=running_sum.tflite", ONE_FLOAT, "has 15 bytes"},
        {"linnet model=running_sum.tflite", "other/tensors, format=flexible, framerate=0/1", "lacks the header"},
        {"linnet model=picture8.tflite", PICTURE(8), "does not hold a frame"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        rig r = open_rig(cases[i][0], cases[i][1]);
        assert_int_equal(gst_harness_push(r.harness, filled(15, 0, 0)), GST_FLOW_ERROR);
        expect_error(&r, cases[i][2]);
        close_rig(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fresh_buffers_are_bound_and_memory_stays_flat),
        cmocka_unit_test(cycles_of_playing_leave_memory_flat),
        cmocka_unit_test(strides_in_the_metadata_are_followed),
        cmocka_unit_test(times_are_kept_and_late_frames_dropped),
        cmocka_unit_test(latency_counts_the_window_and_the_run),
        cmocka_unit_test(a_flush_resets_state_and_drops_waiting_sound),
        cmocka_unit_test(no_window_spans_a_gap),
        cmocka_unit_test(what_is_reported_changes_without_a_reload),
        cmocka_unit_test(the_model_is_swapped_while_playing),
        cmocka_unit_test(upstream_follows_a_swap_to_another_size),
        cmocka_unit_test(frames_for_a_model_that_was_itself_replaced_are_taken),
        cmocka_unit_test(two_quick_changes_behind_a_queue_leave_it_playing),
        cmocka_unit_test(a_converter_behind_the_queue_passes_the_frames_of_earlier_sizes),
        cmocka_unit_test(a_size_that_upstream_cannot_give_is_an_error),
        cmocka_unit_test(a_model_whose_pixels_are_unknown_does_not_replace_the_old),
        cmocka_unit_test(what_the_sink_offers_does_not_change_the_picture),
        cmocka_unit_test(a_crop_that_comes_unasked_is_obeyed),
        cmocka_unit_test(tensors_keep_the_metadata_that_is_not_about_memory),
        cmocka_unit_test(a_window_has_the_metadata_of_its_first_sample),
        cmocka_unit_test(video_that_passes_through_has_its_regions),
        cmocka_unit_test(bad_buffers_are_errors_on_the_bus),
    };
    gst_init(NULL, NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (!failures) /* It would wait for ever for a pipeline that a failed test left playing. */
        gst_deinit();
    return failures;
}
