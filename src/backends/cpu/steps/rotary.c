/* Rotary embedding. A pixel is a vector. */
#include "backends/cpu/lower.h"
#include "ops/transformer.h"

enum { VECTOR_OPERATIONS = 6 }; /* For the cost estimate. */

typedef struct rotary_step {
    ln_step step;
    const ln_rotary_attrs *attrs;
    /* In each run of so many vectors, every operand has one pitch. */
    size_t run, pitches[LN_ROTARY_OPERANDS];
} rotary_step;

static void run_rotary(const ln_step *step, const ln_tile *tile) {
    const rotary_step *s = (const rotary_step *)step;
    const ln_rotary_attrs *a = s->attrs;
    for (size_t first = tile->pixels.first, rows; first < tile->pixels.end; first += rows) {
        rows = ln_min(tile->pixels.end - first, s->run - first % s->run);
        ln_source in[LN_ROTARY_RESULT];
        for (size_t i = 0; i < LN_ROTARY_RESULT; i++)
            in[i] = (ln_source){tile->in[i].data + ln_view_offset(&a->starts[i], first) * sizeof(float), s->pitches[i]};
        char *out = tile->out.data + ln_view_offset(&a->starts[LN_ROTARY_RESULT], first) * sizeof(float);
        step->kernels->rotate(&(ln_rotation){.in = in[LN_ROTATED],
                                             .cosines = in[LN_COSINES],
                                             .sines = in[LN_SINES],
                                             .out = {out, s->pitches[LN_ROTARY_RESULT]},
                                             .rows = rows,
                                             .half = a->half,
                                             .high_angles = a->tables_have_halves ? a->half : 0});
    }
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_rotary_attrs *a = node->attrs;
    ln_value in[LN_ROTARY_RESULT], out;
    for (size_t i = 0; i < LN_ROTARY_RESULT; i++)
        LN_TRY(ln_read_dense(l, node->in[i], &in[i]));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    rotary_step *s;
    LN_ADD_STEP(s, l, "rotary f32", run_rotary, &out);
    s->attrs = a;
    s->run = a->vectors;
    for (size_t i = 0; i < LN_ROTARY_OPERANDS; i++) {
        const ln_view *starts = &a->starts[i];
        s->run = ln_common_divisor(s->run, ln_inner_extent(starts));
        s->pitches[i] = starts->rank ? (size_t)starts->strides[starts->rank - 1] * sizeof(float) : 0;
    }
    for (size_t i = 0; i < LN_ROTARY_RESULT; i++)
        s->step.in[i] = (ln_operand){in[i], LN_ALL_PIXELS, false};
    s->step.opaque = true;
    s->step.pixels = a->vectors;
    s->step.cycles = ln_vector_cycles(l, &out, VECTOR_OPERATIONS);
    return LINNET_OK;
}

const ln_rule ln_rotary_rule = {NULL, lower, NULL};
