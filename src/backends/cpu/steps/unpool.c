/* MediaPipe's MaxUnpooling2D. The output is cleared, and each tap of the window then takes the values that name it. */
#include "backends/cpu/lower.h"
#include "backends/cpu/steps/geometry.h"

enum { VALUES, TAPS };
enum { MOST_TAPS = 64, TAP_OPERATIONS = 8 };

typedef struct unpool_step {
    ln_step step;
    ln_window window;
    bool taps_are_floats;
} unpool_step;

/* NaN comes through. */
static double extreme_tap(const unpool_step *unpool, const char *taps, ln_combine how) {
    const ln_value *all = &unpool->step.in[TAPS].value;
    const ln_reduction_kernels *kernels = &unpool->step.kernels->reduce;
    union {
        float real;
        int32_t integer;
    } found;
    (unpool->taps_are_floats ? kernels->real_rows
                             : kernels->integer_rows)(&(ln_pool){.how = how,
                                                                 .first = taps,
                                                                 .size = all->size,
                                                                 .width = all->pixels * all->channels,
                                                                 .pixels = 1,
                                                                 .out.data = (char *)&found,
                                                                 .scale = 1,
                                                                 .range = {-INFINITY, INFINITY}});
    return unpool->taps_are_floats ? (double)found.real : (double)found.integer;
}

/* The windows of a pool that would undo this, whose outputs are these inputs. */
static ln_window_axis pooled_axis(ln_window_axis axis) {
    return (ln_window_axis){
        .in = axis.out, .out = axis.in, .filter = axis.filter, .stride = axis.stride, .dilation = 1, .pad = axis.pad};
}

/* Where windows overlap, the later pixel wins. It reaches a place by an earlier tap, so the taps go backwards. */
static void put_row_back(const unpool_step *unpool, const ln_tile *tile, size_t row) {
    const ln_window_axis y = pooled_axis(unpool->window.y), x = pooled_axis(unpool->window.x);
    const size_t image = row / (size_t)y.out;
    const ln_span taps_y = ln_inner_taps(&y, row % (size_t)y.out);
    for (size_t tap_x = (size_t)x.filter; tap_x-- > 0;) {
        const ln_span pixels = ln_inner_outputs(&x, tap_x, tap_x);
        const size_t from = row * (size_t)x.out + pixels.first;
        for (size_t tap_y = taps_y.first; ln_length(pixels) && tap_y < taps_y.end; tap_y++) {
            const size_t out_row = image * (size_t)y.in + (size_t)ln_tap_position(&y, row % (size_t)y.out, tap_y);
            const size_t to = out_row * (size_t)x.in + (size_t)ln_tap_position(&x, pixels.first, tap_x);
            unpool->step.kernels->reduce.unpool(
                &(ln_unpool){.values = ln_source_from(tile->in[VALUES], from),
                             .taps = ln_source_from(tile->in[TAPS], from),
                             .out = {ln_target_from(tile->out, to).data, (size_t)x.stride * tile->out.pitch},
                             .pixels = ln_length(pixels),
                             .channels = unpool->step.channels,
                             .tap = (int32_t)tap_y * x.filter + (int32_t)tap_x,
                             .taps_are_floats = unpool->taps_are_floats});
        }
    }
}

static linnet_status run(const ln_step *step, const ln_tile *tile, linnet_error *err) {
    const unpool_step *unpool = (const unpool_step *)step;
    const ln_window *w = &unpool->window;
    const double least = extreme_tap(unpool, tile->in[TAPS].data, LN_COMBINE_MIN);
    const double greatest = extreme_tap(unpool, tile->in[TAPS].data, LN_COMBINE_MAX);
    if (!(least >= 0 && greatest < w->y.filter * w->x.filter))
        return ln_fail(err, LINNET_BAD_INPUT, "index %g is outside the window of %d by %d",
                       least < 0 ? least : greatest, w->y.filter, w->x.filter);
    memset(tile->out.data, 0, ln_value_bytes(&step->out));
    for (size_t row = 0; row < (size_t)w->batches * (size_t)w->y.in; row++)
        put_row_back(unpool, tile, row);
    return LINNET_OK;
}

static const char *declines(const ln_node *node) {
    const ln_window window = ln_window_of(node);
    return (int64_t)window.y.filter * window.x.filter <= MOST_TAPS ? NULL : "the window is too large";
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    ln_value values, taps, out;
    LN_TRY(ln_read_value(l, node->in[VALUES], &values));
    LN_TRY(ln_read_dense(l, node->in[TAPS], &taps));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    unpool_step *unpool;
    LN_ADD_STEP(unpool, l, "unpool f32", NULL, &out);
    unpool->window = ln_window_of(node);
    unpool->taps_are_floats = node->in[TAPS]->type == LINNET_FLOAT32;
    unpool->step.run_alone = run;
    unpool->step.opaque = true;
    unpool->step.in[VALUES] = (ln_operand){values, LN_ALL_PIXELS, false};
    unpool->step.in[TAPS] = (ln_operand){taps, LN_ALL_PIXELS, false};
    unpool->step.cycles =
        ln_vector_cycles(l, &values, TAP_OPERATIONS * unpool->window.y.filter * unpool->window.x.filter);
    return LINNET_OK;
}

const ln_rule ln_unpool_rule = {declines, lower, NULL};
