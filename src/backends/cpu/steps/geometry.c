#include "backends/cpu/steps/geometry.h"

/* The numbers i in [0, count) for which start + i * step lies in [0, extent). */
static ln_span inside(int64_t start, int64_t step, int64_t extent, int64_t count) {
    int64_t first = start >= 0 ? 0 : (step - 1 - start) / step,
            end = start >= extent ? 0 : (extent - start + step - 1) / step;
    first = ln_clamp(first, 0, count);
    return (ln_span){(size_t)first, (size_t)ln_clamp(end, first, count)};
}

ln_span ln_inner_taps(const ln_window_axis *axis, size_t output) {
    return inside(ln_tap_position(axis, output, 0), axis->dilation, axis->in, axis->filter);
}

ln_span ln_inner_outputs(const ln_window_axis *axis, size_t first_tap, size_t last_tap) {
    return ln_intersect(inside(ln_tap_position(axis, 0, first_tap), axis->stride, axis->in, axis->out),
                        inside(ln_tap_position(axis, 0, last_tap), axis->stride, axis->in, axis->out));
}

/* Along an axis whose indices each have so many pixels in the input and in the output. */
static ln_span reach_along(const ln_window_axis *y, size_t in_width, size_t width, ln_span pixels) {
    size_t height = (size_t)y->out, top = pixels.first / width, bottom = (pixels.end - 1) / width;
    size_t first = top / height * (size_t)y->in + (size_t)ln_clamp(ln_tap_position(y, top % height, 0), 0, y->in);
    size_t end = bottom / height * (size_t)y->in +
                 (size_t)ln_clamp(ln_tap_position(y, bottom % height, (size_t)y->filter - 1) + 1, 0, y->in);
    return (ln_span){first * in_width, end * in_width};
}

ln_span ln_window_reach(const ln_window *window, ln_span pixels) {
    size_t in_width = (size_t)window->x.in, width = (size_t)window->x.out;
    if (ln_has_depth(window))
        return reach_along(&window->z, (size_t)window->y.in * in_width, (size_t)window->y.out * width, pixels);
    return reach_along(&window->y, in_width, width, pixels);
}
