/* Short ways to build and run small models through the public API. A failure fails the test. */
#ifndef LN_TESTS_SKETCH_H
#define LN_TESTS_SKETCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "linnet/graph.h"

/* An array and its length, as two arguments. */
#define INTS(...) (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t)
#define NO_INTS NULL, 0

/* Both pass `&error` to the call, which must mention it. */
#define expect_ok(call)                                                                                                \
    do {                                                                                                               \
        linnet_error error;                                                                                            \
        if ((call) != LINNET_OK)                                                                                       \
            fail_msg("%s", error.message);                                                                             \
    } while (0)
#define expect_error(call, wanted, words)                                                                              \
    do {                                                                                                               \
        linnet_error error = {LINNET_OK, ""};                                                                          \
        check_error((call), &error, wanted, words, __FILE__, __LINE__);                                                \
    } while (0)
void check_error(linnet_status status, const linnet_error *error, linnet_status wanted, const char *words,
                 const char *file, int line);

/* Names and values in turn, up to a NULL. */
linnet_options *sketch_options(const char *name, ...);
linnet_builder *sketch_begin(void);

/* These leave failures to linnet_builder_finish, and give the new tensor. */
int32_t sketch_tensor(linnet_builder *builder, linnet_type type, const int32_t *dims, size_t rank);
int32_t sketch_constant(linnet_builder *builder, linnet_type type, const void *data, const int32_t *dims, size_t rank);
int32_t sketch_node(linnet_builder *builder, const char *op, linnet_type output, const int32_t *inputs, size_t count);
void sketch_ends(linnet_builder *builder, const int32_t *inputs, size_t input_count, const int32_t *outputs,
                 size_t output_count);

/* Takes float32 [1, size, size, CONV_CHANNELS], and gives it back padded, convolved and rectified. */
enum { CONV_CHANNELS = 16 };
void sketch_convolution(linnet_builder *builder, int32_t size);
/* Takes an int32 limit and float32 [4], and adds 1 to the floats in a WHILE until its counter equals the limit. The
 * counter goes up by `step`, so with 0 the loop is endless. */
void sketch_loop(linnet_builder *builder, int32_t step);

/* Each releases the builder or the options that it is given. */
linnet_model *sketch_finish(linnet_builder *builder);
linnet_program *sketch_program(linnet_builder *builder, linnet_options *options);
linnet_runner *sketch_runner(linnet_builder *builder, linnet_options *options);

/* Fills a float32 input with values that depend on the seed. */
void sketch_fill(linnet_runner *runner, size_t input, unsigned seed);
/* Of an output's bytes. */
uint64_t sketch_checksum(const linnet_runner *runner, size_t output);

/* An allocator that counts, and can fail one request. For one thread at a time. */
typedef struct counting_allocator {
    size_t requests, live_bytes, live_blocks;
    size_t failing_request; /* Counted from 1; 0 for none. */
} counting_allocator;
linnet_options *with_allocator(linnet_options *options, counting_allocator *allocator);

#endif
