/* Builds, resizes and runs graphs, and holds the cpu backend, with its passes and fusions, to the plain reference. */
#include <math.h>
#include <string.h>

#include "backends/cpu/isa_list.h"
#include "runtime/options.h"
#include "sketcher.h"

/* What a rounding error on the way in cannot turn into a large one. */
static bool is_smooth(const char *op) {
    static const char names[] =
        " CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV BATCH_MATMUL ADD SUB MUL PRELU MAXIMUM"
        " RELU6 HARD_SWISH LOGISTIC AVERAGE_POOL_2D MAX_POOL_2D MEAN REDUCE_MAX PAD MIRROR_PAD TILE"
        " RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR CONCATENATION TRANSPOSE RESHAPE STRIDED_SLICE DEPTH_TO_SPACE ";
    const char *at = strstr(names, op);
    return at && at[-1] == ' ' && at[strlen(op)] == ' ';
}

typedef enum agreement { EXACT, NEAR, ANY } agreement;

static bool is_float(const linnet_tensor *tensor) {
    return ln_type_in(linnet_tensor_type(tensor), LN_FLOAT_TYPES | LN_TYPE(COMPLEX64));
}

static float largest_in(const linnet_tensor *tensor) {
    const float *values = linnet_tensor_type(tensor) == LINNET_FLOAT32 ? linnet_tensor_data(tensor) : NULL;
    float largest = 0;
    for (size_t i = 0; values && i < linnet_tensor_element_count(tensor); i++)
        largest = isnan(values[i]) ? INFINITY : fmaxf(largest, fabsf(values[i]));
    return largest;
}

static agreement expected_agreement(const linnet_model *model, const linnet_runner *reference) {
    bool floats = false, smooth = true;
    for (size_t n = 0; n < linnet_model_node_count(model, 0); n++) {
        const linnet_node *node = linnet_model_node(model, 0, n);
        bool real_input = false, other_input = false;
        if (strstr(node->op, "RANDOM") || strstr(node->op, "MULTINOMIAL"))
            return ANY;
        for (size_t i = 0; i < node->input_count; i++) {
            const linnet_tensor *input =
                node->inputs[i] < 0 ? NULL : linnet_runner_tensor(reference, (size_t)node->inputs[i]);
            real_input |= input && is_float(input);
            other_input |=
                input && linnet_tensor_type(input) != LINNET_FLOAT32 && linnet_tensor_type(input) != LINNET_INT32;
        }
        /* A hybrid node rounds its input to steps, unless that is the model's own. */
        smooth &= is_smooth(node->op) && (!other_input || !floats);
        floats |= real_input;
        for (size_t i = 0; i < node->output_count; i++) {
            const linnet_tensor *output = linnet_runner_tensor(reference, (size_t)node->outputs[i]);
            floats |= is_float(output);
            smooth &= linnet_tensor_type(output) == LINNET_FLOAT32 && largest_in(output) < 200;
        }
    }
    return !floats ? EXACT : smooth ? NEAR : ANY;
}

static void compare(const linnet_tensor *got, const linnet_tensor *wanted, agreement how) {
    size_t rank = linnet_tensor_rank(wanted), bytes = linnet_tensor_byte_size(wanted);
    if (how == ANY || linnet_tensor_type(wanted) == LINNET_RESOURCE)
        return;
    if (linnet_tensor_rank(got) != rank ||
        memcmp(linnet_tensor_dims(got), linnet_tensor_dims(wanted), rank * sizeof(int32_t)) != 0)
        found_fault("the backends give different shapes");
    if (how == EXACT && bytes && memcmp(linnet_tensor_data(got), linnet_tensor_data(wanted), bytes) != 0)
        found_fault("the backends give different bytes");
    const float *a = linnet_tensor_data(got), *b = linnet_tensor_data(wanted),
                bound = 2e-3f * largest_in(wanted) + 0.05f;
    for (size_t i = 0; how == NEAR && linnet_tensor_type(wanted) == LINNET_FLOAT32 && i < bytes / sizeof(float); i++)
        if (!(fabsf(a[i] - b[i]) <= bound))
            found_fault("element %zu is %g, and the reference's %g", i, a[i], b[i]);
}

/* False once the two may be in different states. */
static bool run_both(const linnet_model *model, linnet_runner *cpu, linnet_runner *reference, uint32_t seed) {
    linnet_error error, reference_error;
    bool ran = run_once(cpu, seed, &error);
    if (!run_once(reference, seed, &reference_error))
        return false;
    agreement how = expected_agreement(model, reference);
    if (!ran && how != ANY && error.status != LINNET_CANCELLED && error.status != LINNET_OUT_OF_MEMORY)
        found_fault("only the cpu backend fails: %s", error.message);
    for (size_t i = 0; ran && i < linnet_runner_output_count(cpu); i++)
        compare(linnet_runner_output(cpu, i), linnet_runner_output(reference, i), how);
    return ran;
}

static void exercise(choices *from, const linnet_model *model, linnet_runner *cpu, linnet_runner *reference) {
    bool in_step = run_both(model, cpu, reference, 1);
    int32_t dims[4];
    memcpy(dims, linnet_tensor_dims(linnet_runner_input(cpu, 0)), sizeof dims);
    uint32_t axis = choose(from, 4);
    dims[axis] = ((int32_t)choose(from, 24) + dims[axis]) % 24;
    if (linnet_runner_resize(cpu, 0, dims, 4, NULL) != LINNET_OK ||
        linnet_runner_resize(reference, 0, dims, 4, NULL) != LINNET_OK)
        return;
    if (!in_step) {
        linnet_runner_reset(cpu);
        linnet_runner_reset(reference);
    }
    run_both(model, cpu, reference, 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
#define NAME(name, features) name,
    static const char *const isas[] = {LN_ISA_CAPS(NAME)};
    choices from = {data, data + size};
    linnet_options *fast = bounded_options("cpu"), *plain = bounded_options("reference");
    linnet_options_set(fast, "isa", isas[choose(&from, sizeof isas / sizeof *isas)], NULL);
    fast->tuning.cache_bytes = (size_t)4096
                               << choose(&from, 8); /* Small layers then get the schedules of large ones. */
    plain->keep_tensors = true;
    linnet_model *model = sketch_model(&from, fast);
    linnet_runner *cpu = model ? open_runner(model, fast) : NULL, *reference = model ? open_runner(model, plain) : NULL;
    if (cpu && reference)
        exercise(&from, model, cpu, reference);
    linnet_runner_destroy(cpu);
    linnet_runner_destroy(reference);
    linnet_model_close(model);
    linnet_options_destroy(fast);
    linnet_options_destroy(plain);
    return 0;
}
