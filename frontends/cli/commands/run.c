/* linnet run */
#include "base/arguments.h"
#include "base/console.h"
#include "base/folders.h"
#include "base/job.h"
#include "base/json.h"
#include "base/options.h"
#include "base/ownership.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/watcher.h"
#include "commands/commands.h"
#include "common/values.h"
#include "inputs/feed.h"
#include "inputs/plan.h"
#include "inputs/sound.h"
#include "outputs/outputs.h"

#include <string.h>

static const flag run_flags[] = {
    {"labels", "FILE", "the names of the classes (default: those packed in the model)", 0},
    {"no-labels", NULL, "do not use the labels packed in the model", 0},
    {"top", "N", "how many of the best classes to show (default: 5)", 0},
    {"threshold", "SCORE", "the lowest score of a detection to show (default: 0.5)", 0},
    {"all", NULL, "show every value of every output", 0},
    {"draw", "OUT.png", "draw the boxes or the mask over the picture; for a batch, into this folder", 0},
    {"output-dir", "DIR", "save the outputs as DIR/out0.npy, DIR/out1.npy, ...", 0},
    {"dump", "DIR", "save the inputs and every computed tensor, with DIR/index.json", 0},
    {"dequantize", NULL, "saved files hold real values as float32, and not the stored ones", 0},
    {0},
};

typedef struct session {
    const arguments *args;
    job *job;
    input_plan plan;
    summary_settings settings;
    const label_source *labels;
    tensor_dump dump;
    watcher *watcher; /* NULL without --dump. */
    /* The rest is of the current sample. */
    size_t index;
    json_t *result;
    sample *fed;
    output_files *files;
} session;

/* For the current sample; NULL without that flag. */
static const char *destination(const session *self, const char *flag_name) {
    return sample_path(&self->plan, self->index, flag_text(self->args, flag_name));
}

static const char *drawing_path(const session *self) {
    return format_text("%s%s", destination(self, "draw"), self->plan.batch ? ".png" : "");
}

static void claim_destinations(void *context) {
    const session *self = context;
    if (destination(self, "output-dir"))
        claim_output_folder(destination(self, "output-dir"));
    if (destination(self, "dump"))
        claim_dump_folder(destination(self, "dump"));
    if (destination(self, "draw"))
        require_replaceable(drawing_path(self));
}

static void draw(const session *self, const run_meaning *meaning, json_t *result) {
    const char *path = drawing_path(self);
    if (self->plan.batch)
        make_folders(format_text("%.*s", (int)(strrchr(path, '/') - path), path));
    draw_result(path, self->fed, meaning, result);
    put(result, "drawing", json_name(path));
}

static json_t *describe_window(const sound *stream) {
    return json_pack("{s:I, s:f, s:f, s:I}", "window", (json_int_t)(stream->start / stream->hop), "start_s",
                     (double)stream->start / stream->rate, "end_s",
                     (double)(stream->start + stream->held) / stream->rate, "padding",
                     (json_int_t)(stream->window - stream->held));
}

static void print_window_heading(const json_t *window) {
    print_line("window %.0f: %.3f s to %.3f s%s", number_at(window, "window"), number_at(window, "start_s"),
               number_at(window, "end_s"), number_at(window, "padding") > 0 ? ", padded with silence" : "");
}

static void run_once(void *context) {
    session *self = context;
    const sound *stream = self->fed->lead;
    json_t *result = stream ? json_temporary(describe_window(stream)) : self->result;
    if (self->watcher)
        run_watched(self->watcher, self->job);
    else
        run_job(self->job);
    run_meaning meaning = interpret_outputs(self->fed, self->labels, flag_text(self->args, "labels"));
    require_effect(self->args, "top", first_with_role(&meaning, SCORES) != SIZE_MAX,
                   "one row of scores that is the only output, or that labels fit");
    require_effect(self->args, "threshold", meaning.detects,
                   "a detector's boxes, classes, scores and count as outputs");
    add_summary(result, &meaning, &self->settings);
    if (self->files)
        save_outputs(self->files, result);
    if (flag_text(self->args, "draw"))
        draw(self, &meaning, result);
    if (self->args->json) {
        if (stream)
            json_array_append(at(self->result, "windows"), result);
        return;
    }
    if (stream)
        print_window_heading(result);
    print_summary(result);
}

static void run_sample(void *context) {
    session *self = context;
    const char *folder = destination(self, "output-dir");
    self->fed = feed_sample(self->job, &self->plan, self->index);
    if (!self->plan.batch)
        require_input_effects(&self->plan, self->args);
    const sound *stream = self->fed->lead;
    json_object_set(self->result, "inputs", self->fed->inputs);
    if (stream)
        put(self->result, "windows", json_array());
    self->files = folder ? start_output_files(self->fed, folder, flag_on(self->args, "dequantize")) : NULL;
    if (self->watcher) {
        start_dump(&self->dump, destination(self, "dump"));
        restart_keys(self->watcher);
    }
    if (self->plan.batch && !self->args->json)
        print_line("%s:", self->plan.batch->paths[self->index]);
    do {
        scoped(run_once, self);
        if (stream && !self->plan.batch)
            show_progress("windows", stream->start / stream->hop, stream->length / stream->hop);
    } while (advance_sample(self->fed));
    if (self->files)
        finish_output_files(self->files);
    if (self->watcher)
        finish_dump(&self->dump);
}

/* Gives the number of samples that failed. */
static size_t run_batch(session *self, json_t *report) {
    json_t *results = json_array();
    put(report, "results", results);
    size_t failed = 0, count = self->plan.sample_count;
    for (self->index = 0; self->index < count; self->index++) {
        const char *path = self->plan.batch->paths[self->index];
        if (!self->args->json)
            json_array_clear(results);
        self->result = append(results, json_pack("{s:o}", "file", json_name(path)));
        show_progress("files", self->index, count);
        failure why;
        if (attempt(run_sample, self, &why))
            continue;
        failed++;
        put(self->result, "error", json_name(why.message));
        note_failed_file(path, &why);
    }
    put(report, "failed", json_size(failed));
    if (failed)
        note("%zu of %zu file%s failed", failed, count, plural(count));
    else /* A file that failed may be the one that a flag was for. */
        require_input_effects(&self->plan, self->args);
    return failed;
}

static void vet_label_flags(const session *self) {
    bool packed = false;
    for (size_t i = 0; i < port_count(self->job, OUTPUT); i++)
        packed |= packed_labels(self->job->model, main_position(self->job, OUTPUT, i)) != NULL;
    require_effect(self->args, "no-labels", packed, "labels that are packed in the model");
    if (flag_text(self->args, "labels") && flag_on(self->args, "no-labels"))
        fail_usage("--no-labels has no effect, since --labels is given too");
}

static void vet_saving_flags(const session *self) {
    const arguments *args = self->args;
    const char *drawing = flag_text(args, "draw"), *folder = flag_text(args, "output-dir"),
               *dump = flag_text(args, "dump");
    if (drawing && self->plan.batch && ends_with(drawing, ".png"))
        fail_usage("for a batch, --draw takes a folder, not '%s'", drawing);
    if (drawing && !self->plan.batch && strchr(drawing, '.') && !ends_with(drawing, ".png"))
        fail_usage("--draw writes a PNG file, so its name must end in .png, unlike '%s'", drawing);
    if ((drawing && !*drawing) || (folder && !*folder) || (dump && !*dump))
        fail_usage("--draw, --output-dir and --dump need a path, and one is empty");
    bool saves_quantized = dump && has_tensor(self->job, is_quantized);
    for (size_t i = 0; i < port_count(self->job, OUTPUT); i++)
        saves_quantized |= is_quantized(port_tensor(self->job, OUTPUT, i));
    require_effect(args, "dequantize", folder || dump, "--output-dir or --dump; printed values are always real ones");
    require_effect(args, "dequantize", saves_quantized, "a quantized tensor to save");
    require_effect(args, "force", drawing || folder || dump, "--draw, --output-dir or --dump");
}

static int run(const arguments *args) {
    session self = {.args = args,
                    .settings = {.top = (size_t)flag_integer(args, "top", 1, 1000000, 5),
                                 .threshold = flag_number(args, "threshold", -1e9, 1e9, 0.5),
                                 .all_values = flag_on(args, "all")},
                    .dump = {.dequantize = flag_on(args, "dequantize")}};
    linnet_options *options = make_options(args);
    if (flag_text(args, "dump"))
        self.watcher = watch_tensors(options, dump_tensor, &self.dump);
    self.dump.job = self.job = open_job(args->model, flag_text(args, "signature"), options);
    self.plan = plan_inputs(self.job, args);
    require_engine_effects(args, self.job, NULL);
    vet_label_flags(&self);
    vet_saving_flags(&self);
    if (!flag_on(args, "no-labels"))
        self.labels = load_labels(self.job, flag_text(args, "labels"));
    for (; self.index < self.plan.sample_count; self.index++)
        scoped(claim_destinations, &self);
    self.index = 0;

    json_t *report = self.result = json_temporary(json_object());
    describe_job(report, self.job);
    size_t failed = 0;
    if (self.plan.batch)
        failed = run_batch(&self, report);
    else
        scoped(run_sample, &self);
    end_progress();
    if (args->json)
        print_json(report);
    return failed ? EXIT_BAD_INPUT : 0;
}

const command run_command = {
    .name = "run",
    .operands = "MODEL [[NAME=]INPUT...]",
    .summary = "Runs a model on pictures, sound, arrays or numbers.",
    .details =
        "It shows classes, boxes, masks or dequantized values. An INPUT is a PNG, JPEG, BMP, GIF or PNM picture, a WAV "
        "or FLAC sound, an .npy or .npz file, numbers as text, or raw bytes. A folder, several files for one "
        "input, or @LIST with a path on each line runs as a batch. Inputs without a file are zeros.",
    .flags = {run_flags, overwrite_flags, pixel_flags, input_flags, stream_flags, engine_flags},
    .examples = {"mobilenet.tflite photo.jpg --labels labels.txt", "detector.tflite photo.jpg --draw boxes.png",
                 "yamnet.tflite speech.wav --hop 0.5s", "denoiser.tflite noisy.flac --feedback 1=1 --output-dir out",
                 "mobilenet.tflite photos/ --json > results.json",
                 "model.tflite ids=ids.npy mask=mask.csv --dump tensors"},
    .run = run,
};
