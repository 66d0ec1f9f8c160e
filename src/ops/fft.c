/* RFFT2D. A row of n reals is transformed as n / 2 complex numbers, whose even and odd halves are then told apart. */
#include <math.h>

#include "ops/op.h"

typedef struct number {
    double re, im;
} number;

static number times(number a, number b) { return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/* roots[k] is e^(-2 pi i k / order), for k below order / 2. */
typedef struct plan {
    size_t order;
    number *roots, *values;
} plan;

static plan make_plan(size_t order, void *memory) {
    plan p = {order, memory, (number *)memory + order};
    for (size_t k = 0; k <= order / 4; k++) {
        double angle = 2 * M_PI * (double)k / (double)order;
        p.roots[k] = (number){cos(angle), -sin(angle)};
        if (k)
            p.roots[order / 2 - k] = (number){-p.roots[k].re, p.roots[k].im};
    }
    return p;
}

/* In place on the first `count` values, by radix 2. */
static void transform(const plan *p, size_t count) {
    number *v = p->values;
    for (size_t i = 1, reversed = 0; i < count; i++) {
        size_t bit = count / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            number swapped = v[i];
            v[i] = v[reversed];
            v[reversed] = swapped;
        }
    }
    for (size_t half = 1, step = p->order / 2; half < count; half *= 2, step /= 2)
        for (size_t first = 0; first < count; first += 2 * half)
            for (size_t k = 0; k < half; k++) {
                number even = v[first + k], odd = times(v[first + half + k], p->roots[k * step]);
                v[first + k] = (number){even.re + odd.re, even.im + odd.im};
                v[first + half + k] = (number){even.re - odd.re, even.im - odd.im};
            }
}

/* Takes `given` reals followed by zeros up to `length`, and writes length / 2 + 1 pairs. */
static void transform_row(const plan *p, const float *row, size_t given, size_t length, float *spectrum) {
    size_t half = length / 2;
    for (size_t i = 0; i < ln_max(half, 1); i++)
        p->values[i] = (number){2 * i < given ? row[2 * i] : 0, 2 * i + 1 < given ? row[2 * i + 1] : 0};
    transform(p, half);
    number first = p->values[0];
    spectrum[2 * half] = (float)(first.re - first.im);
    spectrum[0] = (float)(first.re + first.im);
    spectrum[1] = spectrum[2 * half + 1] = 0;
    for (size_t k = 1, step = p->order / length; k < half; k++) {
        number a = p->values[k], b = p->values[half - k];
        number odd = times((number){a.im + b.im, b.re - a.re}, p->roots[k * step]);
        spectrum[2 * k] = (float)((a.re + b.re + odd.re) / 2);
        spectrum[2 * k + 1] = (float)((a.im - b.im + odd.im) / 2);
    }
}

static void transform_column(const plan *p, float *column, size_t height, size_t stride) {
    for (size_t y = 0; y < height; y++)
        p->values[y] = (number){column[y * stride], column[y * stride + 1]};
    transform(p, height);
    for (size_t y = 0; y < height; y++) {
        column[y * stride] = (float)p->values[y].re;
        column[y * stride + 1] = (float)p->values[y].im;
    }
}

static linnet_status rfft_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[1], LN_TYPE(INT32), "the length", err));
    return ln_expect_type(node->out[0], LN_TYPE(COMPLEX64), "the output", err);
}

static linnet_status rfft_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[0], 2, LINNET_MAX_RANK, "the input", err));
    LN_TRY(ln_expect_count(node->in[1], 2, "the length", err));
    const int32_t *lengths = node->in[1]->data;
    for (size_t i = 0; i < 2; i++)
        if (lengths[i] < 1 || (lengths[i] & (lengths[i] - 1)))
            return ln_fail(err, LINNET_UNSUPPORTED, "the length %d is not a power of two", lengths[i]);
    ln_shape *out = &node->out[0]->shape;
    *out = node->in[0]->shape;
    out->dims[out->rank - 2] = lengths[0];
    out->dims[out->rank - 1] = lengths[1] / 2 + 1;
    node->scratch_bytes = ln_size_mul(ln_max((size_t)lengths[0], (size_t)lengths[1]), 2 * sizeof(number));
    return LINNET_OK;
}

static linnet_status rfft_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_shape *in = &node->in[0]->shape;
    size_t height = (size_t)ln_get_int(node->in[1], 0), width = (size_t)ln_get_int(node->in[1], 1);
    size_t rows = (size_t)in->dims[in->rank - 2], columns = ln_shape_last(in), stride = 2 * (width / 2 + 1);
    plan p = make_plan(ln_max(height, width), node->scratch);
    ln_clear_tensor(node->out[0]);
    for (size_t image = 0; columns && image < ln_shape_product(in, 0, in->rank - 2); image++) {
        float *spectrum = (float *)node->out[0]->data + image * height * stride;
        for (size_t y = 0; y < ln_min(rows, height); y++)
            transform_row(&p, (const float *)node->in[0]->data + (image * rows + y) * columns, ln_min(columns, width),
                          width, spectrum + y * stride);
        for (size_t x = 0; height > 1 && x < stride; x += 2)
            transform_column(&p, spectrum + x, height, stride);
    }
    return LINNET_OK;
}

const ln_op ln_op_rfft2d = {
    .code = LN_OP_RFFT2D,
    LN_ARITY(2, 2, 1),
    .value_inputs = LN_INPUT(1),
    .types = LN_TYPE(FLOAT32),
    .check = rfft_check,
    .infer = rfft_infer,
    .reference = rfft_reference,
};
