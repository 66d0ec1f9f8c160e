/* Softmaxes and norms of whole lines, and running sums. */
#include "backends/cpu/kernels/doubles.h"
#include "backends/cpu/simd/functions.h"
#include "ops/elementary.h"
#include "ops/softmax.h"

/* The vectors of one row or, if lines are transposed, of as many lines as there are lanes. Either way each lane belongs
 * to one line, so only the folding of lanes differs. */
typedef struct walk {
    bool transposed;
    size_t lines;     /* In one vector. */
    size_t step, end; /* Bytes from vector to vector, and to the last one. */
    size_t tail;      /* The lanes of the last vector. */
    size_t in, out;   /* Bytes to the next lines. */
} walk;

LN_INLINE walk walk_of(const ln_lines *l) {
    if (l->transposed)
        return (walk){true, LN_LANES, l->in.pitch, (l->length - 1) * l->in.pitch, LN_LANES, LN_BYTES, LN_BYTES};
    const size_t whole = (l->length - 1) / LN_LANES;
    return (walk){false, 1, LN_BYTES, whole * LN_BYTES, l->length - whole * LN_LANES, l->in.pitch, l->out.pitch};
}

/* One float for each line, in the lanes that belong to it. */
LN_INLINE ln_vf load_by_line(const walk *w, const float *values) {
    return w->transposed ? ln_vload(values) : ln_vsplat(*values);
}

LN_INLINE ln_vf greatest_of(const walk *w, const char *in) {
    ln_vf greatest = ln_vload_filled(in + w->end, w->tail, -INFINITY), other = greatest;
    size_t at = 0;
    for (; at + w->step < w->end; at += 2 * w->step) {
        greatest = ln_vmax(ln_vload(in + at), greatest);
        other = ln_vmax(ln_vload(in + at + w->step), other);
    }
    greatest = ln_vmax(at < w->end ? ln_vmax(ln_vload(in + at), other) : other, greatest);
    return w->transposed ? greatest : ln_vsplat(ln_vgreatest(greatest));
}

/* out = (in - center) * factor + shift */
LN_INLINE void rescale(const walk *w, char *out, const char *in, ln_vf center, ln_vf factor, ln_vf shift) {
    for (size_t at = 0; at < w->end; at += w->step)
        ln_vstore(out + at, ln_vfma(shift, ln_vsub(ln_vload(in + at), center), factor));
    const ln_vf last = ln_vload_some(in + w->end, w->tail);
    ln_vstore_some(out + w->end, ln_vfma(shift, ln_vsub(last, center), factor), w->tail);
}

/* ---- Softmax. Each of its passes waits for the one before, so they are taken for several lines at once. ---- */

enum { TOGETHER = 8 };

/* Writes the weights, and gives their sum. A NaN spoils its line through that sum. */
LN_INLINE ln_vf exponentiate(const walk *w, char *out, const char *in, ln_vf greatest, ln_vf factor) {
    ln_vf sum = ln_vexp2_negative(ln_vmul(ln_vsub(ln_vload_filled(in + w->end, w->tail, -INFINITY), greatest), factor));
    ln_vstore_some(out + w->end, sum, w->tail);
    for (size_t at = 0; at < w->end; at += w->step) {
        ln_vf weight = ln_vexp2_negative(ln_vmul(ln_vsub(ln_vload(in + at), greatest), factor));
        ln_vstore(out + at, weight);
        sum = ln_vadd(sum, weight);
    }
    return w->transposed ? sum : ln_vsplat(ln_vtotal(sum));
}

/* For a positive beta. */
static void softmax_or_its_logarithm(const ln_lines *l, bool logarithm) {
    const walk w = walk_of(l);
    const ln_vf factor = ln_vsplat(l->params->in_scale * 1.44269504f), zero = ln_vsplat(0), one = ln_vsplat(1);
    for (size_t first = 0, groups = l->count / w.lines; first < groups; first += TOGETHER) {
        const char *in = l->in.data + first * w.in;
        char *out = l->out.data + first * w.out;
        const size_t count = ln_min(TOGETHER, groups - first);
        ln_vf greatest[TOGETHER], sums[TOGETHER];
        for (size_t i = 0; i < count; i++)
            greatest[i] = greatest_of(&w, in + i * w.in);
        for (size_t i = 0; i < count; i++)
            sums[i] = exponentiate(&w, out + i * w.out, in + i * w.in, greatest[i], factor);
        for (size_t i = 0; i < count; i++)
            if (logarithm)
                rescale(&w, out + i * w.out, in + i * w.in, greatest[i], one, ln_vnegate(ln_vlog(sums[i])));
            else
                rescale(&w, out + i * w.out, out + i * w.out, zero, ln_vquotient(one, sums[i]), zero);
    }
}

static void softmax(const ln_lines *l) { softmax_or_its_logarithm(l, false); }
static void log_softmax(const ln_lines *l) { softmax_or_its_logarithm(l, true); }

/* ---- Quantized softmax ---- */

/* Writes how far each value lies below the greatest, as an index into the weights. */
LN_INLINE void measure(const walk *w, char *out, const char *in, ln_vf greatest, ln_vf limit) {
    for (size_t at = 0; at < w->end; at += w->step)
        ln_vstorei(out + at, ln_vtruncate(ln_vmin(limit, ln_vsub(greatest, ln_vload(in + at)))));
    const ln_vf last = ln_vsub(greatest, ln_vload_some(in + w->end, w->tail));
    ln_vstore_some(out + w->end, (ln_vf)ln_vtruncate(ln_vmin(limit, last)), w->tail);
}

/* Replaces distances by their weights, and gives the sum. Gathering them in vectors is slower, and `volatile` keeps the
 * compiler from it. */
static uint64_t weigh(volatile uint32_t *row, size_t count, const int32_t *weights) {
    enum { UNROLLED = 8 };
    uint64_t sum = 0;
    size_t at = 0;
    for (; at + UNROLLED <= count; at += UNROLLED) {
        uint32_t part = 0;
        LN_UNROLLED(i, UNROLLED) {
            uint32_t weight = (uint32_t)weights[row[at + (size_t)i]];
            row[at + (size_t)i] = weight;
            part += weight;
        }
        sum += part;
    }
    for (; at < count; at++) {
        uint32_t weight = (uint32_t)weights[row[at]];
        row[at] = weight;
        sum += weight;
    }
    return sum;
}

/* Transposed lines are so short that their sums fit a lane. */
LN_INLINE void weigh_lines(const ln_lines *l, const walk *w, char *out, uint64_t *sums) {
    if (!w->transposed) {
        *sums = weigh((uint32_t *)out, l->length, l->params->weights);
        return;
    }
    for (size_t at = 0; at <= w->end; at += w->step)
        weigh((uint32_t *)(out + at), LN_LANES, l->params->weights);
    ln_vi total = {0};
    for (size_t at = 0; at <= w->end; at += w->step)
        total += ln_vloadi(out + at);
    for (size_t lane = 0; lane < LN_LANES; lane++)
        sums[lane] = (uint32_t)total[lane];
}

LN_INLINE void scale_weights(const ln_lines *l, const walk *w, char *out, const uint64_t *sums) {
    float multipliers[LN_LANES] = {0};
    for (size_t i = 0; i < w->lines; i++)
        multipliers[i] = ln_softmax_multiplier(l->params->out_scale, sums[i]);
    const ln_vf multiplier = load_by_line(w, multipliers);
    for (size_t at = 0; at < w->end; at += w->step)
        ln_vstore(out + at, ln_vmul(ln_vfloat(ln_vloadi(out + at)), multiplier));
    ln_vstore_some(out + w->end, ln_vmul(ln_vfloat((ln_vi)ln_vload_some(out + w->end, w->tail)), multiplier), w->tail);
}

LN_INLINE void take_logarithms(const ln_lines *l, const walk *w, char *out, const char *in, ln_vf greatest,
                               const uint64_t *sums) {
    double logarithms[LN_LANES] = {0};
    for (size_t i = 0; i < w->lines; i++)
        logarithms[i] = ln_logarithm((double)sums[i] / LN_SOFTMAX_ONE);
    ln_doubles logarithm = ln_splat_doubles(logarithms[0]);
    if (w->transposed)
        memcpy(&logarithm, logarithms, sizeof logarithm);
    const double in_scale = l->params->in_scale, out_scale = l->params->out_scale;
    for (size_t at = 0; at <= w->end; at += w->step) {
        const size_t count = at < w->end ? LN_LANES : w->tail;
        ln_doubles x = ln_to_doubles(ln_vsub(greatest, ln_vload_some(in + at, count)));
        LN_UNROLLED(i, 2)
            x.half[i] = (x.half[i] * in_scale + logarithm.half[i]) / -out_scale;
        ln_vstore_some(out + at, ln_from_doubles(x), count);
    }
}

static void quantized_softmax_or_its_logarithm(const ln_lines *l, bool logarithm) {
    const walk w = walk_of(l);
    const ln_vf limit = ln_vsplat((float)(l->params->weight_count - 1));
    for (size_t first = 0, groups = l->count / w.lines; first < groups; first += TOGETHER) {
        const char *in = l->in.data + first * w.in;
        char *out = l->out.data + first * w.out;
        const size_t count = ln_min(TOGETHER, groups - first);
        ln_vf greatest[TOGETHER];
        uint64_t sums[TOGETHER][LN_LANES];
        for (size_t i = 0; i < count; i++) {
            greatest[i] = greatest_of(&w, in + i * w.in);
            measure(&w, out + i * w.out, in + i * w.in, greatest[i], limit);
        }
        for (size_t i = 0; i < count; i++)
            weigh_lines(l, &w, out + i * w.out, sums[i]);
        for (size_t i = 0; i < count; i++)
            if (logarithm)
                take_logarithms(l, &w, out + i * w.out, in + i * w.in, greatest[i], sums[i]);
            else
                scale_weights(l, &w, out + i * w.out, sums[i]);
    }
}

static void quantized_softmax(const ln_lines *l) { quantized_softmax_or_its_logarithm(l, false); }
static void quantized_log_softmax(const ln_lines *l) { quantized_softmax_or_its_logarithm(l, true); }

/* ---- Norms ---- */

/* In float64 the squares of floats neither overflow nor vanish, and those of quantized values add up exactly. */
LN_INLINE void sum_squares(const walk *w, const char *in, double *sums) {
    ln_doubles total = ln_splat_doubles(0);
    for (size_t at = 0; at <= w->end; at += w->step) {
        const ln_doubles x = ln_to_doubles(at < w->end ? ln_vload(in + at) : ln_vload_some(in + at, w->tail));
        LN_UNROLLED(i, 2)
            total.half[i] += x.half[i] * x.half[i];
    }
    if (w->transposed) {
        memcpy(sums, &total, sizeof total);
        return;
    }
    const ln_double_half lanes = total.half[0] + total.half[1];
    *sums = 0;
    LN_UNROLLED(i, LN_LANES / 4)
        *sums += lanes[2 * i] + lanes[2 * i + 1];
}

/* The inverse of a huge norm would be denormal, so each factor is applied as 2^32 times itself, and then 2^-32. */
static void l2_norm(const ln_lines *l) {
    const walk w = walk_of(l);
    const ln_vf undo = ln_vsplat(0x1p-32f);
    for (size_t group = 0; group < l->count / w.lines; group++) {
        const char *in = l->in.data + group * w.in;
        char *out = l->out.data + group * w.out;
        double sums[LN_LANES];
        float factors[LN_LANES] = {0};
        sum_squares(&w, in, sums);
        for (size_t i = 0; i < w.lines; i++) {
            const double norm = sqrt(sums[i]);
            const double factor = 1 / ((norm < LN_LEAST_NORM ? LN_LEAST_NORM : norm) * l->params->out_scale);
            factors[i] = (float)((factor > 0x1p60 ? 0x1p60 : factor) * 0x1p32);
        }
        const ln_vf factor = load_by_line(&w, factors);
        for (size_t at = 0; at < w.end; at += w.step)
            ln_vstore(out + at, ln_vmul(ln_vmul(ln_vload(in + at), factor), undo));
        ln_vstore_some(out + w.end, ln_vmul(ln_vmul(ln_vload_some(in + w.end, w.tail), factor), undo), w.tail);
    }
}

/* For the rare windows whose squares leave the range of float32. */
static float respond_in_doubles(const ln_response_attrs *a, const float *window) {
    double sum = 0;
    for (int32_t i = 0; i <= 2 * a->radius; i++)
        sum += (double)window[i] * window[i];
    return (float)(window[a->radius] * pow(a->bias + a->alpha * sum, -a->beta));
}

static void response_norm(const ln_lines *l) {
    const ln_response_attrs a = l->params->response;
    const size_t radius = (size_t)a.radius;
    float *padded = memset(l->scratch, 0, (l->length + 2 * radius + LN_LANES) * sizeof(float));
    for (size_t row = 0; row < l->count; row++) {
        float *out = (float *)ln_target_from(l->out, row).data;
        memcpy(padded + radius, ln_source_at(l->in, row), l->length * sizeof(float));
        for (size_t at = 0; at < l->length; at += LN_LANES) {
            const size_t count = ln_min(LN_LANES, l->length - at);
            ln_vf sum = ln_vsplat(0);
            for (size_t tap = 0; tap <= 2 * radius; tap++)
                sum = ln_vfma(sum, ln_vload(padded + at + tap), ln_vload(padded + at + tap));
            const ln_vf energy = ln_vfma(ln_vsplat(a.bias), sum, ln_vsplat(a.alpha));
            const ln_vf exponent = ln_vmul(ln_vlog(energy), ln_vsplat(-a.beta));
            ln_vstore_some(out + at, ln_vmul(ln_vload(padded + at + radius), ln_vexp(exponent)), count);
            const ln_vi usual = ln_vless(ln_vsplat(0x1p-60f), energy) & ln_vless(ln_vabs(exponent), ln_vsplat(60));
            if (ln_vtotal(ln_vfloat(~usual)) == 0)
                continue;
            for (size_t lane = 0; lane < count; lane++)
                if (!usual[lane])
                    out[at + lane] = respond_in_doubles(&a, padded + at + lane);
        }
    }
}

/* ---- Running sums ---- */

static void running_sums(const ln_running_sums *sums) {
    const ln_running_sums s = *sums;
    for (size_t column = 0; column < s.columns; column += LN_LANES) {
        const size_t count = ln_min(LN_LANES, s.columns - column);
        ln_doubles real = ln_splat_doubles(0);
        ln_vi integer = {0};
        for (size_t row = 0; row < s.rows; row++) {
            const ptrdiff_t at = (ptrdiff_t)row * s.step + (ptrdiff_t)(column * sizeof(float));
            const ln_vf input = ln_vload_some(s.in + at, count);
            if (s.reals)
                LN_UNROLLED(i, 2)
                    real.half[i] += ln_to_doubles(input).half[i];
            else
                integer = ln_vaddi(integer, (ln_vi)input);
            ln_vstore_some(s.out + at, s.reals ? ln_from_doubles(real) : (ln_vf)integer, count);
        }
    }
}

LN_INSTALL(lines) {
    kernels->lines.normalize[LN_LINE_SOFTMAX] = softmax;
    kernels->lines.normalize[LN_LINE_LOG_SOFTMAX] = log_softmax;
    kernels->lines.normalize[LN_LINE_QUANTIZED_SOFTMAX] = quantized_softmax;
    kernels->lines.normalize[LN_LINE_QUANTIZED_LOG_SOFTMAX] = quantized_log_softmax;
    kernels->lines.normalize[LN_LINE_L2_NORM] = l2_norm;
    kernels->lines.normalize[LN_LINE_RESPONSE_NORM] = response_norm;
    kernels->lines.running_sums = running_sums;
}
