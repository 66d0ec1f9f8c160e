/* SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. Each place within a block has its own share of the batch, so a row of the
 * batch is every n-th pixel of a row of the padded space. The step's pixels are the rows of the output. */
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/geometry.h"
#include "backends/cpu/steps/moves.h"

typedef struct blocks_step {
    ln_step step;
    /* As windows that do not overlap: `in` is the space, `out` the batch, and a tap is a place within the block. */
    ln_window_axis y, x;
    size_t images, pixel_bytes; /* Of the space. */
    const char *padding;        /* One pixel. */
} blocks_step;

/* The pixels of a row of the batch that are no padding. */
static ln_span inner_pixels(const blocks_step *s, size_t place_x) { return ln_inner_outputs(&s->x, place_x, place_x); }

static void run_to_batch(const ln_step *step, const ln_tile *tile) {
    const blocks_step *s = (const blocks_step *)step;
    size_t size = s->pixel_bytes, width = (size_t)s->x.out;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row++) {
        size_t batch = row / (size_t)s->y.out, place = batch / s->images, place_x = place % (size_t)s->x.filter;
        int64_t y = ln_tap_position(&s->y, row % (size_t)s->y.out, place / (size_t)s->x.filter);
        ln_span inner = y >= 0 && y < s->y.in ? inner_pixels(s, place_x) : (ln_span){0, 0};
        char *to = tile->out.data + row * width * size;
        ln_copy_elements(to, (ptrdiff_t)size, s->padding, 0, inner.first, size);
        ln_copy_elements(to + inner.end * size, (ptrdiff_t)size, s->padding, 0, width - inner.end, size);
        if (!ln_length(inner))
            continue;
        size_t first = (batch % s->images * (size_t)s->y.in + (size_t)y) * (size_t)s->x.in +
                       (size_t)ln_tap_position(&s->x, inner.first, place_x);
        ln_copy_elements(to + inner.first * size, (ptrdiff_t)size, tile->in[0].data + first * size,
                         (ptrdiff_t)((size_t)s->x.stride * size), ln_length(inner), size);
    }
}

static void run_to_space(const ln_step *step, const ln_tile *tile) {
    const blocks_step *s = (const blocks_step *)step;
    size_t size = s->pixel_bytes;
    for (size_t row = tile->pixels.first; row < tile->pixels.end; row++) {
        size_t image = row / (size_t)s->y.in, y = row % (size_t)s->y.in + (size_t)s->y.pad;
        for (size_t place_x = 0; place_x < (size_t)s->x.filter; place_x++) {
            ln_span inner = inner_pixels(s, place_x);
            if (!ln_length(inner))
                continue;
            size_t batch = (y % (size_t)s->y.filter * (size_t)s->x.filter + place_x) * s->images + image;
            size_t first = (batch * (size_t)s->y.out + y / (size_t)s->y.filter) * (size_t)s->x.out + inner.first;
            size_t place = row * (size_t)s->x.in + (size_t)ln_tap_position(&s->x, inner.first, place_x);
            ln_copy_elements(tile->out.data + place * size, (ptrdiff_t)((size_t)s->x.stride * size),
                             tile->in[0].data + first * size, (ptrdiff_t)size, ln_length(inner), size);
        }
    }
}

static const char *declines(const ln_node *node) {
    size_t spatial = ln_count(node->in[1]);
    if (spatial != 1 && spatial != 2)
        return "there is no CPU kernel for blocks of this rank";
    for (size_t i = 0; i < 2 * spatial; i++)
        if (ln_get_int(node->in[2], i) > INT32_MAX)
            return "a margin is too large";
    return NULL;
}

static ln_window_axis spatial_axis(const ln_node *node, const ln_shape *space, const ln_shape *batch, size_t i) {
    int32_t block = (int32_t)ln_get_int(node->in[1], i), margin = (int32_t)ln_get_int(node->in[2], 2 * i);
    return (ln_window_axis){space->dims[i + 1], batch->dims[i + 1], block, block, 1, margin};
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    enum { PIXEL_CYCLES = 2, BYTES_PER_CYCLE = 16 };
    bool to_batch = ln_is(node, LN_OP_SPACE_TO_BATCH_ND);
    const ln_shape *from = &node->in[0]->shape, *to = &node->out[0]->shape;
    const ln_shape *space = to_batch ? from : to, *batch = to_batch ? to : from;
    int spatial = (int)ln_count(node->in[1]);
    size_t channels = ln_shape_product(space, spatial + 1, space->rank);
    ln_value in, out;
    LN_TRY(ln_read_dense(l, node->in[0], &in));
    LN_TRY(ln_write_dense(l, node->out[0], &out));
    blocks_step *s;
    LN_ADD_STEP(s, l, to_batch ? "space to batch" : "batch to space", to_batch ? run_to_batch : run_to_space, &out);
    s->y = spatial == 2 ? spatial_axis(node, space, batch, 0) : (ln_window_axis){1, 1, 1, 1, 1, 0};
    s->x = spatial_axis(node, space, batch, (size_t)spatial - 1);
    s->images = (size_t)space->dims[0];
    s->pixel_bytes = channels * out.size;
    s->step.opaque = true;
    s->step.pixels = ln_shape_product(to, 0, spatial);
    s->step.in[0] = (ln_operand){in, LN_ALL_PIXELS, false};
    s->step.cycles =
        PIXEL_CYCLES * (double)ln_shape_product(to, 0, spatial + 1) + (double)ln_value_bytes(&out) / BYTES_PER_CYCLE;
    return to_batch ? ln_make_padding(l, node->out[0], NULL, channels, &s->padding) : LINNET_OK;
}

const ln_rule ln_blocks_rule = {.declines = declines, .lower = lower, .half_use = ln_moves_halves};
