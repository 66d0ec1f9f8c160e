/* linnet inspect */
#include "inspect/inspect.h"
#include "base/arguments.h"
#include "base/console.h"
#include "base/job.h"
#include "base/json.h"
#include "base/options.h"
#include "base/scope.h"
#include "commands/commands.h"
#include "inputs/generated.h"

#include <string.h>

static const flag inspect_flags[] = {
    {"nodes", NULL, "list every node, with its result, work and backend", 0},
    {"shape", "[NAME=]1,2,3", "plan for this shape of an input (default: of the first); may be repeated", 0},
    {"check", NULL, "exit with 3 if Linnet cannot run the model", 0},
    {0},
};

typedef struct planning {
    const arguments *args;
    const linnet_options *options;
    job *job;
} planning;

static size_t shaped_input(const job *self, const char *setting, const char **shape) {
    const char *equals = strrchr(setting, '=');
    *shape = equals ? equals + 1 : setting;
    return require_port(self, INPUT, equals ? format_text("%.*s", (int)(equals - setting), setting) : "0");
}

/* A wrong name is not the model's problem. */
static void vet_shapes(const job *self, const arguments *args) {
    const char **shapes = (const char **)temporary(port_count(self, INPUT), sizeof *shapes), *setting, *shape;
    for (size_t i = 0; (setting = flag_repeat(args, "shape", i)); i++) {
        size_t input = shaped_input(self, setting, &shape);
        if (shapes[input])
            fail_usage("--shape %s has no effect, since --shape %s is for the same input", shapes[input], setting);
        shapes[input] = setting;
    }
}

static void plan_run(void *context) {
    const planning *self = context;
    compile_job(self->job, self->options);
    const char *setting, *shape;
    for (size_t i = 0; (setting = flag_repeat(self->args, "shape", i)); i++) {
        size_t input = shaped_input(self->job, setting, &shape);
        resize_from_text(self->job, input, shape);
    }
    prepare_job(self->job);
}

/* Preparing a signature places its nodes. One that fails to stays pending. */
static void place_other_signatures(const job *self) {
    for (size_t i = 0; i < linnet_model_signature_count(self->model); i++)
        if (linnet_runner_select(self->runner, linnet_model_signature(self->model, i)->key, NULL) == LINNET_OK)
            linnet_runner_prepare(self->runner, NULL);
    linnet_error error;
    check(linnet_runner_select(self->runner, NULL, &error), &error);
}

static int inspect(const arguments *args) {
    const linnet_options *options = make_options(args);
    job *self = open_model(args->model, flag_text(args, "signature"), options);
    vet_shapes(self, args);
    failure why;
    bool runnable = attempt(plan_run, &(planning){args, options, self}, &why);
    json_t *memory = json_temporary(runnable ? predict_memory(self) : json_null());
    if (self->runner)
        require_engine_effects(args, self, NULL);
    if (self->runner && !self->signature)
        place_other_signatures(self);

    json_t *report = json_temporary(json_object());
    describe_job(report, self);
    put(report, "runnable", json_boolean(runnable));
    put(report, "problem", json_name(runnable ? NULL : why.message));
    add_contents(report, self);
    json_object_set(report, "memory", memory);
    add_nodes(report, self, options);
    if (args->json)
        print_json(report);
    else
        print_inspection(report, flag_on(args, "nodes"));
    return !runnable && flag_on(args, "check") ? EXIT_CHECK_FAILED : 0;
}

const command inspect_command = {
    .name = "inspect",
    .operands = "MODEL",
    .summary = "Describes a model without running it.",
    .details = "It shows inputs and outputs, metadata, operators and their work, where each node would run and why not "
               "elsewhere, and the memory that a run will need. For a model that Linnet cannot run, it lists every "
               "operator that stands in the way.",
    .flags = {inspect_flags, engine_flags},
    .examples = {"model.tflite", "model.tflite --backends opencl,cpu --nodes", "model.litertlm --signature decode",
                 "model.tflite --shape 4,224,224,3 --json"},
    .run = inspect,
};
