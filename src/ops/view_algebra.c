#include "ops/view_algebra.h"

ln_view ln_simplified_view(const ln_view *view) {
    ln_view simple = {.offset = view->offset};
    for (int d = 0; d < view->rank; d++) {
        if (view->dims[d] == 1)
            continue;
        int last = simple.rank - 1;
        if (last < 0 || simple.strides[last] != view->strides[d] * (ptrdiff_t)view->dims[d])
            simple.dims[last = simple.rank++] = 1;
        simple.dims[last] *= view->dims[d];
        simple.strides[last] = view->strides[d];
    }
    return simple;
}

ln_view ln_broadcast_view(const ln_shape *from, const ln_shape *to) {
    ln_view source = ln_dense_view(from), view = ln_dense_view(to);
    for (int d = 0, s = from->rank - to->rank; d < to->rank; d++, s++)
        view.strides[d] = s >= 0 && source.dims[s] > 1 ? source.strides[s] : 0;
    return view;
}

bool ln_view_is_dense(const ln_view *view) {
    ln_view simple = ln_simplified_view(view);
    return !simple.offset && (simple.rank == 0 || (simple.rank == 1 && simple.strides[0] == 1));
}

size_t ln_view_offset(const ln_view *view, size_t index) {
    size_t offset = view->offset;
    for (int d = view->rank - 1; d > 0; index /= view->dims[d], d--)
        offset += index % view->dims[d] * (size_t)view->strides[d];
    return view->rank ? offset + index * (size_t)view->strides[0] : offset;
}

/* ---- Composing. A position in the inner walk is a number whose digits are the indices along the inner dims. Each
 * outer dim counts up some of those digits, and the result is a view as long as no count carries into the next. ---- */

typedef struct composition {
    ln_view inner;
    size_t greatest_digits[2 * LINNET_MAX_RANK];
    ln_view reversed; /* The result, with its innermost dim first. */
} composition;

static bool add_dim(composition *c, size_t extent, ptrdiff_t stride) {
    if ((size_t)c->reversed.rank == LN_COUNT(c->reversed.dims))
        return false;
    c->reversed.dims[c->reversed.rank] = extent;
    c->reversed.strides[c->reversed.rank++] = stride;
    return true;
}

/* An outer dim that runs over several digits becomes one dim for each. */
static bool follow_dim(composition *c, size_t extent, size_t step) {
    if (!step)
        return add_dim(c, extent, 0);
    for (int d = c->inner.rank - 1; d >= 0 && extent > 1; d--) {
        size_t base = c->inner.dims[d];
        if (step % base == 0) {
            step /= base;
            continue;
        }
        size_t count = (extent - 1) * step < base ? extent : base % step == 0 ? base / step : 0;
        if (!count || extent % count || !add_dim(c, count, (ptrdiff_t)step * c->inner.strides[d]))
            return false;
        c->greatest_digits[d] += (count - 1) * step;
        extent /= count;
        step = 1;
    }
    return extent == 1;
}

static bool runs_backwards(const ln_view *view) {
    for (int d = 0; d < view->rank; d++)
        if (view->strides[d] < 0)
            return true;
    return false;
}

bool ln_compose_views(ln_view *outer, const ln_view *inner) {
    const ln_view simple = ln_simplified_view(outer);
    composition c = {.inner = ln_simplified_view(inner)};
    if (runs_backwards(&simple) || runs_backwards(&c.inner))
        return false;
    for (int d = simple.rank - 1; d >= 0; d--)
        if (!follow_dim(&c, simple.dims[d], (size_t)simple.strides[d]))
            return false;
    size_t start = simple.offset;
    for (int d = c.inner.rank - 1; d >= 0; start /= c.inner.dims[d], d--)
        if (start % c.inner.dims[d] + c.greatest_digits[d] >= c.inner.dims[d])
            return false;

    *outer = (ln_view){.rank = c.reversed.rank, .offset = ln_view_offset(&c.inner, simple.offset)};
    for (int d = 0; d < outer->rank; d++) {
        outer->dims[d] = c.reversed.dims[outer->rank - 1 - d];
        outer->strides[d] = c.reversed.strides[outer->rank - 1 - d];
    }
    return true;
}

/* The source's dims are the view's, from the greatest stride to the least. */
ln_view ln_inverse_view(const ln_view *view) {
    const ln_view simple = ln_simplified_view(view);
    ln_view inverse = {.rank = simple.rank};
    ptrdiff_t stride_in_walk = 1;
    for (int d = simple.rank - 1; d >= 0; stride_in_walk *= (ptrdiff_t)simple.dims[d], d--) {
        int place = 0;
        for (int other = 0; other < simple.rank; other++)
            place += simple.strides[other] > simple.strides[d];
        inverse.dims[place] = simple.dims[d];
        inverse.strides[place] = stride_in_walk;
    }
    return inverse;
}

bool ln_take_axis(ln_view *view, size_t extent, size_t *stride) {
    *view = ln_simplified_view(view);
    *stride = 1;
    if (extent == 1)
        return true;
    if (ln_inner_extent(view) % extent)
        return false;
    int last = view->rank - 1;
    *stride = (size_t)view->strides[last];
    view->dims[last] /= extent;
    view->strides[last] *= (ptrdiff_t)extent;
    *view = ln_simplified_view(view);
    return true;
}
