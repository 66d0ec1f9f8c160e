/* Arithmetic on windows that several kinds of step share. */
#ifndef LN_BACKENDS_CPU_STEPS_GEOMETRY_H
#define LN_BACKENDS_CPU_STEPS_GEOMETRY_H

#include "backends/cpu/step.h"
#include "ops/window.h"

/* Pixels x.first to x.end of one row of the output. */
typedef struct ln_row_piece {
    size_t batch, y;
    ln_span x;
    size_t pixel; /* The number of the first. */
} ln_row_piece;

/* Takes the next piece off the front of `rest`; false when none is left. */
static inline bool ln_next_piece(ln_span *rest, size_t height, size_t width, ln_row_piece *piece) {
    if (rest->first == rest->end)
        return false;
    size_t row = rest->first / width, x = rest->first - row * width, count = ln_min(width - x, ln_length(*rest));
    *piece = (ln_row_piece){row / height, row % height, {x, x + count}, rest->first};
    rest->first += count;
    return true;
}

static inline int64_t ln_tap_position(const ln_window_axis *axis, size_t output, size_t tap) {
    return (int64_t)output * axis->stride + (int64_t)tap * axis->dilation - axis->pad;
}

/* The taps of one output that fall inside the input. */
ln_span ln_inner_taps(const ln_window_axis *axis, size_t output);
/* The outputs for which all taps from `first_tap` to `last_tap` fall inside the input. */
ln_span ln_inner_outputs(const ln_window_axis *axis, size_t first_tap, size_t last_tap);
/* The whole input rows, or with depth the whole slices, that some output pixels need. */
ln_span ln_window_reach(const ln_window *window, ln_span pixels);

static inline ln_span ln_intersect(ln_span a, ln_span b) {
    size_t first = ln_min(ln_max(a.first, b.first), a.end);
    return (ln_span){first, ln_max(first, ln_min(a.end, b.end))};
}

/* Whether the window of a 3-D convolution does more than go from slice to slice. Its `batches` count output slices. */
static inline bool ln_has_depth(const ln_window *w) { return w->z.filter > 1 || w->z.in != w->z.out || w->z.pad; }

/* Whether each output needs just the input pixel of the same number. */
static inline bool ln_is_pointwise(const ln_window *w) {
    return w->y.filter == 1 && w->x.filter == 1 && w->y.stride == 1 && w->x.stride == 1 && !w->y.pad && !w->x.pad &&
           w->y.in == w->y.out && w->x.in == w->x.out && !ln_has_depth(w);
}

/* The rows in the next of several nearly equal blocks, each about `usual` and at most half as many again. */
static inline size_t ln_next_block(size_t remaining, size_t usual, size_t tile_rows) {
    size_t blocks = ln_max((remaining + usual / 2) / usual, 1), share = remaining / blocks;
    size_t granule = share >= 3 * ln_block_granule(tile_rows) ? ln_block_granule(tile_rows) : tile_rows;
    return blocks == 1 ? remaining : ln_min(remaining, ln_max(share / granule * granule, granule));
}

static inline size_t ln_largest_block(size_t usual, size_t tile_rows) { return usual + usual / 2 + tile_rows; }

#endif
