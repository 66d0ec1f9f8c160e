/* Chains of steps give the reference's results however they are cut into tiles, and memory is saved as promised. */
#include <stdlib.h>

#include "base/base.h"
#include "support/trial.h"

typedef struct map {
    int32_t tensor, height, width, channels;
} map;

static int32_t between(trial *t, int32_t low, int32_t high) {
    return low + (int32_t)trial_random(t, (uint32_t)(high - low + 1));
}

static map strided(int32_t tensor, map in, int32_t stride, int32_t channels) {
    return (map){tensor, (in.height + stride - 1) / stride, (in.width + stride - 1) / stride, channels};
}

static map pointwise(trial *t, map in, int32_t channels) {
    return strided(trial_convolution(t, in.tensor, (trial_window){1, 1, 1, 1, true}, in.channels, channels), in, 1,
                   channels);
}

static map depthwise(trial *t, map in, int32_t stride) {
    int32_t size = between(t, 2, 5);
    return strided(trial_depthwise(t, in.tensor, (trial_window){size, size, stride, 1, true}, in.channels), in, stride,
                   in.channels);
}

static map inverted_residual(trial *t, map in) {
    map inner = pointwise(t, in, between(t, 30, 140));
    inner.tensor = trial_node(t, "HARD_SWISH", INTS(inner.tensor));
    map out = pointwise(t, depthwise(t, inner, 1), in.channels);
    out.tensor = trial_node(t, "ADD", INTS(in.tensor, out.tensor));
    return out;
}

static map squeeze_and_excite(trial *t, map in) {
    int32_t axes = trial_ints(t, INTS(1, 2)), mean = trial_node(t, "MEAN", INTS(in.tensor, axes));
    trial_set(t, "keep_dims", 1);
    in.tensor = trial_node(t, "MUL", INTS(in.tensor, pointwise(t, (map){mean, 1, 1, in.channels}, in.channels).tensor));
    return in;
}

static map branches(trial *t, map in) {
    map left = pointwise(t, in, between(t, 3, 24)), right = depthwise(t, in, 1);
    int32_t joined = trial_move(t, "CONCATENATION", INTS(left.tensor, right.tensor, in.tensor));
    trial_set(t, "axis", 3);
    return strided(joined, in, 1, left.channels + 2 * in.channels);
}

/* Padding and resizing have CPU kernels only where they keep the scale, so their input gets the one that trial_move
 * gives their output. */
static int32_t requantized(trial *t, int32_t tensor) {
    return t->flavour == FLOAT32 ? tensor : trial_move(t, "QUANTIZE", INTS(tensor));
}

static map padded(trial *t, map in) {
    in.tensor = requantized(t, in.tensor);
    bool mirror = in.height > 2 && in.width > 2 && trial_random(t, 2);
    int32_t extra = mirror ? 0 : between(t, 0, 5), amounts[] = {0, 0, 2, 1, 1, 2, 0, extra};
    int32_t paddings = sketch_constant(t->builder, LINNET_INT32, amounts, INTS(4, 2));
    return (map){trial_move(t, mirror ? "MIRROR_PAD" : "PAD", INTS(in.tensor, paddings)), in.height + 3, in.width + 3,
                 in.channels + extra};
}

static map resized(trial *t, map in) {
    in.tensor = requantized(t, in.tensor);
    map out = {0, between(t, 5, 30), between(t, 5, 20), in.channels};
    int32_t size = trial_ints(t, INTS(out.height, out.width));
    out.tensor =
        trial_move(t, trial_random(t, 2) ? "RESIZE_BILINEAR" : "RESIZE_NEAREST_NEIGHBOR", INTS(in.tensor, size));
    return out;
}

static map pooled(trial *t, map in) {
    int32_t stride = between(t, 1, 2), tensor = trial_node(t, "AVERAGE_POOL_2D", INTS(in.tensor));
    trial_set(t, "filter_height", 3);
    trial_set(t, "filter_width", 2);
    trial_set(t, "stride_h", stride);
    trial_set(t, "stride_w", stride);
    return strided(tensor, in, stride, in.channels);
}

static map convolved(trial *t, map in) {
    int32_t stride = between(t, 1, 2), channels = between(t, 2, 20);
    return strided(trial_convolution(t, in.tensor, (trial_window){3, 3, stride, 1, true}, in.channels, channels), in,
                   stride, channels);
}

static void random_networks_match_with_any_cache_size(void **state) {
    (void)state;
    static map (*const blocks[])(trial *, map) = {
        inverted_residual, inverted_residual, squeeze_and_excite, branches, padded, resized, pooled, convolved};
    static const flavour flavours[] = {FLOAT32, INT8, UINT8};
    const char *wanted = getenv("LINNET_TEST_EXAMPLES");
    for (long network = 0; network < (wanted ? strtol(wanted, NULL, 10) : 30); network++) {
        trial t = trial_begin(flavours[network % 3]);
        t.cache_bytes = (size_t)16 << 10 << trial_random(&t, 5);
        map at = {0, between(&t, 4, 26), between(&t, 4, 18), between(&t, 2, 20)};
        at.tensor = trial_input(&t, INTS(between(&t, 1, 2), at.height, at.width, at.channels));
        at = inverted_residual(&t, at);
        for (int32_t i = 0, count = between(&t, 1, 4); i < count; i++)
            at = blocks[trial_random(&t, LN_COUNT(blocks))](&t, at);
        trial_check(&t, at.tensor, "depthwise", "network %ld", network);
    }
}

static size_t memory_of_a_wide_block(const char *depth_first) {
    trial t = trial_begin(FLOAT32);
    map in = {trial_input(&t, INTS(1, 200, 40, 4)), 200, 40, 4},
        out = pointwise(&t, depthwise(&t, pointwise(&t, in, 128), 1), 4);
    sketch_ends(t.builder, t.inputs, 1, INTS(out.tensor));
    linnet_program *program =
        sketch_program(t.builder, sketch_options("threads", "1", "depth_first", depth_first, NULL));
    size_t bytes = linnet_program_memory_used(program);
    linnet_program_destroy(program);
    return bytes;
}

static void a_chain_never_holds_its_wide_tensors_whole(void **state) {
    (void)state;
    const size_t wide_bytes = (size_t)200 * 40 * 128 * sizeof(float);
    assert_true(memory_of_a_wide_block("false") > 2 * wide_bytes);
    assert_true(memory_of_a_wide_block("true") < wide_bytes / 2);
}

static void a_second_runner_shares_the_packed_weights(void **state) {
    (void)state;
    enum { CHANNELS = 1024, WEIGHT_BYTES = CHANNELS * CHANNELS * sizeof(float) };
    trial t = trial_begin(FLOAT32);
    map in = {trial_input(&t, INTS(1, 2, 2, CHANNELS)), 2, 2, CHANNELS}, out = pointwise(&t, in, CHANNELS);
    sketch_ends(t.builder, t.inputs, 1, INTS(out.tensor));
    linnet_program *program = sketch_program(t.builder, sketch_options("threads", "1", NULL));
    linnet_runner *runners[2];
    size_t used[2];
    for (size_t i = 0; i < 2; i++) {
        expect_ok(linnet_runner_create(program, &runners[i], &error));
        expect_ok(linnet_runner_run(runners[i], &error));
        used[i] = linnet_program_memory_used(program);
    }
    assert_true(used[0] > WEIGHT_BYTES);
    assert_true(used[1] - used[0] < WEIGHT_BYTES / 32);
    linnet_runner_destroy(runners[0]);
    linnet_runner_destroy(runners[1]);
    linnet_program_destroy(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_networks_match_with_any_cache_size),
        cmocka_unit_test(a_chain_never_holds_its_wide_tensors_whole),
        cmocka_unit_test(a_second_runner_shares_the_packed_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
