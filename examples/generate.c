/* Continues a sequence of token numbers with a language model, always taking the likeliest token.
 *
 *     cc generate.c $(pkg-config --cflags --libs linnet) -o generate
 *     ./generate smollm2_int8.litertlm 12 504 3575 282 4649 314
 *
 * It takes what the exporter writes by default: a signature `decode` with tokens, positions and a float mask. The
 * prompt goes through it a token at a time. For a long one, the `prefill` signatures are many times faster. */
#include <linnet/linnet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static linnet_error error;

static void check(bool succeeded, const char *message) {
    if (!succeeded) {
        fprintf(stderr, "generate: %s\n", message);
        exit(1);
    }
}

static void must(linnet_status status) { check(status == LINNET_OK, error.message); }

static int32_t parse_number(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    check(end != text && !*end && number >= 0 && number <= INT32_MAX, "the count and the tokens must be numbers");
    return (int32_t)number;
}

static size_t find_input(const linnet_runner *runner, const char *name, linnet_type type) {
    int input = linnet_runner_find_input(runner, name);
    check(input >= 0 && linnet_tensor_type(linnet_runner_input(runner, (size_t)input)) == type,
          "the model must take int32 `tokens` and `input_pos`, and a float32 `mask`");
    return (size_t)input;
}

/* The cache is the inputs that are outputs too. With one buffer as both, a step writes only its own position. */
static void bind_cache(linnet_runner *runner, const linnet_signature *decode, void **buffers) {
    for (size_t input = 0; input < decode->input_count; input++) {
        int output = linnet_runner_find_output(runner, decode->input_names[input]);
        if (output < 0)
            continue;
        size_t size = linnet_tensor_byte_size(linnet_runner_input(runner, input));
        buffers[input] = calloc(size, 1);
        check(buffers[input] != NULL, "out of memory");
        must(linnet_runner_bind_input(runner, input, buffers[input], size, &error));
        must(linnet_runner_bind_output(runner, (size_t)output, buffers[input], size, &error));
    }
}

static int32_t likeliest_token(const linnet_runner *runner) {
    const linnet_tensor *output = linnet_runner_output(runner, (size_t)linnet_runner_find_output(runner, "logits"));
    check(output && linnet_tensor_type(output) == LINNET_FLOAT32, "the model must give float32 `logits`");
    const float *logits = linnet_tensor_data(output);
    size_t best = 0;
    for (size_t token = 1, count = linnet_tensor_element_count(output); token < count; token++)
        if (logits[token] > logits[best])
            best = token;
    return (int32_t)best;
}

static void generate(linnet_runner *runner, char **prompt, int32_t prompt_length, int32_t count) {
    size_t token_input = find_input(runner, "tokens", LINNET_INT32);
    size_t position_input = find_input(runner, "input_pos", LINNET_INT32);
    size_t mask_input = find_input(runner, "mask", LINNET_FLOAT32);
    size_t capacity = linnet_tensor_element_count(linnet_runner_input(runner, mask_input));
    check((size_t)prompt_length + (size_t)count <= capacity, "the model's cache does not hold that many tokens");
    float *mask = linnet_runner_input_data(runner, mask_input);
    check(mask != NULL, "out of memory");
    for (size_t position = 0; position < capacity; position++)
        mask[position] = -INFINITY;

    int32_t token = 0;
    for (int32_t position = 0; position < prompt_length + count - 1; position++) {
        if (position < prompt_length)
            token = parse_number(prompt[position]);
        mask[position] = 0;
        must(linnet_runner_write_input(runner, token_input, &token, sizeof token, &error));
        must(linnet_runner_write_input(runner, position_input, &position, sizeof position, &error));
        must(linnet_runner_run(runner, &error));
        token = likeliest_token(runner);
        if (position >= prompt_length - 1)
            printf("%d\n", token);
    }
}

int main(int argc, char **argv) {
    check(argc >= 4, "usage: generate MODEL COUNT TOKEN...");
    linnet_model *model = NULL;
    linnet_program *program = NULL;
    linnet_runner *runner = NULL;
    must(linnet_model_open(argv[1], NULL, &model, &error));
    must(linnet_program_create(model, NULL, &program, &error));
    must(linnet_runner_create(program, &runner, &error));
    must(linnet_runner_select(runner, "decode", &error));

    const linnet_signature *decode = linnet_model_find_signature(model, "decode");
    void **cache = (void **)calloc(decode->input_count, sizeof *cache);
    check(cache != NULL, "out of memory");
    bind_cache(runner, decode, cache);
    generate(runner, argv + 3, argc - 3, parse_number(argv[2]));

    linnet_runner_destroy(runner);
    for (size_t input = 0; input < decode->input_count; input++)
        free(cache[input]);
    free((void *)cache);
    linnet_program_destroy(program);
    linnet_model_close(model);
    return 0;
}
