/* Normalization of rows, in one step. */
#include "backends/cpu/lower.h"
#include "ops/transformer.h"

enum { VALUES, GAIN, BIAS };
enum { VECTOR_OPERATIONS = 8, ROW_CYCLES = 40 }; /* For the cost estimate. */

typedef struct norm_step {
    ln_step step;
    const ln_normalization_attrs *attrs;
} norm_step;

static void run_norm(const ln_step *step, const ln_tile *tile) {
    step->kernels->normalize(&(ln_norm_rows){.in = ln_source_from(tile->in[VALUES], tile->pixels.first),
                                             .out = ln_target_from(tile->out, tile->pixels.first),
                                             .rows = ln_length(tile->pixels),
                                             .first_row = tile->pixels.first,
                                             .attrs = ((const norm_step *)step)->attrs,
                                             .gain = (const float *)tile->in[GAIN].data,
                                             .bias = (const float *)tile->in[BIAS].data});
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_normalization_attrs *a = node->attrs;
    ln_value in[BIAS + 1] = {0}, out;
    for (size_t i = GAIN; i <= BIAS; i++)
        if (node->in[i])
            LN_TRY(ln_read_dense(l, node->in[i], &in[i]));
    if (a->length == ln_shape_last(&node->in[VALUES]->shape) && a->length == ln_shape_last(&node->out[0]->shape)) {
        LN_TRY(ln_read_value(l, node->in[VALUES], &in[VALUES]));
        LN_TRY(ln_write_value(l, node->out[0], &out));
    } else {
        LN_TRY(ln_read_dense(l, node->in[VALUES], &in[VALUES]));
        LN_TRY(ln_write_dense(l, node->out[0], &out));
        in[VALUES] = ln_with_channels(in[VALUES], a->length);
        out = ln_with_channels(out, a->length);
    }
    norm_step *s;
    LN_ADD_STEP(s, l, a->centers ? "layer norm f32" : "rms norm f32", run_norm, &out);
    s->attrs = a;
    for (size_t i = 0; i <= BIAS; i++)
        s->step.in[i] = (ln_operand){in[i], i == VALUES ? LN_SAME_PIXELS : LN_ALL_PIXELS, false};
    s->step.cycles = ln_vector_cycles(l, &out, VECTOR_OPERATIONS) + ROW_CYCLES * (double)out.pixels;
    return LINNET_OK;
}

const ln_rule ln_row_norm_rule = {NULL, lower, NULL};
