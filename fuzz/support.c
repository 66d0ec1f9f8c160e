#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "fuzz.h"

void found_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

bool succeeded(linnet_status status, const linnet_error *error) {
    if (status != LINNET_OK &&
        (error->status != status || !error->message[0] || !memchr(error->message, 0, sizeof error->message)))
        found_fault("the status %s came without its message", linnet_status_name(status));
    return status == LINNET_OK;
}

void touch(const void *data, size_t size) {
    static volatile uint8_t sink;
    for (size_t at = 0; data && at < size; at += 509)
        sink = sink + ((const uint8_t *)data)[at] + ((const uint8_t *)data)[size - 1];
}

linnet_options *bounded_options(const char *backend) {
    const char *const settings[][2] = {
        {"backends", backend}, {"threads", "1"}, {"memory_limit", "16M"}, {"timeout_ms", "200"}};
    linnet_options *options;
    linnet_error error;
    linnet_status status = linnet_options_create(&options, &error);
    for (size_t i = 0; status == LINNET_OK && i < sizeof settings / sizeof *settings; i++)
        status = linnet_options_set(options, settings[i][0], settings[i][1], &error);
    if (status != LINNET_OK)
        found_fault("%s", error.message);
    return options;
}

linnet_runner *open_runner(const linnet_model *model, const linnet_options *options) {
    linnet_error error;
    linnet_program *program;
    linnet_runner *runner = NULL;
    if (succeeded(linnet_program_create(model, options, &program, &error), &error))
        succeeded(linnet_runner_create(program, &runner, &error), &error);
    linnet_program_destroy(program);
    return runner;
}

void fill_small(void *data, linnet_type type, size_t count, uint32_t seed) {
    size_t bits = linnet_type_bits(type);
    if (type == LINNET_COMPLEX64 || bits < 8) {
        fill_small(data, bits < 8 ? LINNET_UINT8 : LINNET_FLOAT32, bits < 8 ? (count * bits + 7) / 8 : 2 * count, seed);
        return;
    }
    memset(data, 0, count * bits / 8);
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        uint8_t byte = (uint8_t)(seed >> 24), *element = (uint8_t *)data + i * bits / 8;
        if (type == LINNET_FLOAT32)
            ((float *)data)[i] = (float)byte / 64 - 2;
        else if (type == LINNET_FLOAT16)
            ((uint16_t *)data)[i] = ln_to_float16((float)byte / 64 - 2);
        else if (type == LINNET_INT16)
            ((uint16_t *)data)[i] = (uint16_t)(seed >> 16);
        else
            *element = bits == 8 && type != LINNET_BOOL ? byte : byte % 2;
    }
}

bool run_once(linnet_runner *runner, uint32_t seed, linnet_error *error) {
    for (size_t i = 0; i < linnet_runner_input_count(runner); i++) {
        const linnet_tensor *input = linnet_runner_input(runner, i);
        void *data = linnet_runner_input_data(runner, i);
        if (data)
            fill_small(data, linnet_tensor_type(input), linnet_tensor_element_count(input), seed + (uint32_t)i);
        else if (linnet_tensor_element_count(input) == 1)
            linnet_runner_write_strings(runner, i, (const char *const[]){"a few short words"}, NULL, 1, NULL);
    }
    bool ran = succeeded(linnet_runner_run(runner, error), error);
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
        touch(linnet_tensor_data(linnet_runner_output(runner, i)),
              linnet_tensor_byte_size(linnet_runner_output(runner, i)));
    return ran;
}
