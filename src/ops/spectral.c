/* RFFT2D, and the custom operators that LiteRT has built in for spectrograms, cepstra and Hadamard rotations. */
#include <math.h>

#include "ops/fft.h"
#include "ops/op.h"

static bool is_power_of_two(int32_t n) { return n > 0 && !(n & (n - 1)); }

static linnet_status rfft_check(const ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_type(node->in[1], LN_TYPE(INT32), "the length", err));
    return ln_expect_type(node->out[0], LN_TYPE(COMPLEX64), "the output", err);
}

static linnet_status rfft_infer(ln_node *node, linnet_error *err) {
    LN_TRY(ln_expect_rank(node->in[0], 2, LINNET_MAX_RANK, "the input", err));
    LN_TRY(ln_expect_count(node->in[1], 2, "the length", err));
    const int32_t *lengths = node->in[1]->data;
    for (size_t i = 0; i < 2; i++)
        if (!is_power_of_two(lengths[i]))
            return ln_fail(err, LINNET_UNSUPPORTED, "the length %d is not a power of two", lengths[i]);
    ln_shape *out = &node->out[0]->shape;
    *out = node->in[0]->shape;
    out->dims[out->rank - 2] = lengths[0];
    out->dims[out->rank - 1] = lengths[1] / 2 + 1;
    node->scratch_bytes = ln_fft_bytes(ln_max((size_t)lengths[0], (size_t)lengths[1]));
    return LINNET_OK;
}

static linnet_status rfft_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const ln_shape *in = &node->in[0]->shape;
    size_t height = (size_t)ln_get_int(node->in[1], 0), width = (size_t)ln_get_int(node->in[1], 1);
    size_t rows = (size_t)in->dims[in->rank - 2], columns = ln_shape_last(in), stride = 2 * (width / 2 + 1);
    ln_fft p = ln_fft_plan(ln_max(height, width), node->scratch);
    ln_clear_tensor(node->out[0]);
    for (size_t image = 0; columns && image < ln_shape_product(in, 0, in->rank - 2); image++) {
        float *spectrum = (float *)node->out[0]->data + image * height * stride;
        for (size_t y = 0; y < ln_min(rows, height); y++)
            ln_fft_real(&p, (const float *)node->in[0]->data + (image * rows + y) * columns, ln_min(columns, width),
                        width, spectrum + y * stride);
        for (size_t x = 0; height > 1 && x < stride; x += 2)
            ln_fft_complex(&p, spectrum + x, height, stride);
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

/* AudioSpectrogram takes [samples, channels] to [channels, frames, frequencies], through a periodic Hann window. */
typedef struct spectrogram_attrs {
    int32_t window, stride;
    bool squared;
} spectrogram_attrs;

static size_t padded_length(const spectrogram_attrs *attrs) {
    size_t length = 2;
    while (length < (size_t)attrs->window)
        length *= 2;
    return length;
}

static linnet_status spectrogram_check(const ln_node *node, linnet_error *err) {
    const spectrogram_attrs *attrs = node->attrs;
    if (attrs->window < 2 || attrs->stride < 1)
        return ln_fail(err, LINNET_BAD_MODEL, "its window is %d and its stride %d", attrs->window, attrs->stride);
    return ln_expect_type(node->out[0], LN_TYPE(FLOAT32), "the output", err);
}

static linnet_status spectrogram_infer(ln_node *node, linnet_error *err) {
    const spectrogram_attrs *attrs = node->attrs;
    LN_TRY(ln_expect_rank(node->in[0], 2, 2, "the input", err));
    int32_t spare = node->in[0]->shape.dims[0] - attrs->window, frames = spare < 0 ? 0 : 1 + spare / attrs->stride;
    size_t length = padded_length(attrs);
    node->out[0]->shape = (ln_shape){3, {node->in[0]->shape.dims[1], frames, (int32_t)(length / 2 + 1)}};
    if (frames)
        node->scratch_bytes = ln_size_add(ln_fft_bytes(length), ln_size_mul(length + 1, 2 * sizeof(float)));
    return LINNET_OK;
}

static linnet_status spectrogram_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    const spectrogram_attrs *attrs = node->attrs;
    const int32_t *dims = node->out[0]->shape.dims;
    size_t length = padded_length(attrs), size = (size_t)attrs->window, channels = (size_t)dims[0];
    ln_fft plan = ln_fft_plan(length, node->scratch);
    float *window = (float *)node->scratch + ln_fft_bytes(length) / sizeof(float), *frame = window + length;
    float *output = node->out[0]->data;
    for (size_t i = 0; i < size; i++)
        window[i] = (float)(0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)size));
    for (size_t channel = 0; channel < channels; channel++)
        for (size_t step = 0; step < (size_t)dims[1]; step++) {
            if (!ln_spend(node->watch, length))
                return LINNET_OK;
            const float *samples = (const float *)node->in[0]->data + step * (size_t)attrs->stride * channels + channel;
            for (size_t i = 0; i < size; i++)
                frame[i] = samples[i * channels] * window[i];
            ln_fft_real(&plan, frame, size, length, frame);
            for (size_t i = 0; i <= length; i += 2) {
                float power = frame[i] * frame[i] + frame[i + 1] * frame[i + 1];
                *output++ = attrs->squared ? power : sqrtf(power);
            }
        }
    return LINNET_OK;
}

static const ln_attr spectrogram_attr_table[] = {
    LN_ATTR("window_size", INT, spectrogram_attrs, window, 0),
    LN_ATTR("stride", INT, spectrogram_attrs, stride, 0),
    LN_ATTR("magnitude_squared", BOOL, spectrogram_attrs, squared, 0),
    {0},
};

const ln_op ln_op_audio_spectrogram = {
    .code = LN_OP_AUDIO_SPECTROGRAM,
    .custom_name = "AudioSpectrogram",
    LN_ARITY(1, 1, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_OPTIONS_FLEX, spectrogram_attrs, spectrogram_attr_table),
    .check = spectrogram_check,
    .infer = spectrogram_infer,
    .reference = spectrogram_reference,
};

/* Mfcc takes a power spectrogram and its sample rate. It sums magnitudes under triangles that are evenly spaced on the
 * mel scale, and gives the cosine transform of their logarithms. */
typedef struct mfcc_attrs {
    int32_t lowest, highest, bands, coefficients;
} mfcc_attrs;

static linnet_status mfcc_check(const ln_node *node, linnet_error *err) {
    const mfcc_attrs *a = node->attrs;
    if (a->lowest < 0 || a->highest <= a->lowest || a->coefficients < 1 || a->bands < a->coefficients)
        return ln_fail(err, LINNET_BAD_MODEL, "%d bands from %d to %d Hz cannot give %d coefficients", a->bands,
                       a->lowest, a->highest, a->coefficients);
    LN_TRY(ln_expect_type(node->in[1], LN_TYPE(INT32), "the sample rate", err));
    return ln_expect_type(node->out[0], LN_TYPE(FLOAT32), "the output", err);
}

static linnet_status mfcc_infer(ln_node *node, linnet_error *err) {
    const mfcc_attrs *a = node->attrs;
    LN_TRY(ln_expect_rank(node->in[0], 3, 3, "the spectrogram", err));
    LN_TRY(ln_expect_count(node->in[1], 1, "the sample rate", err));
    node->out[0]->shape = node->in[0]->shape;
    node->out[0]->shape.dims[2] = a->coefficients;
    size_t table = ln_size_mul((size_t)a->bands, (size_t)a->coefficients + 1);
    node->scratch_bytes = ln_size_mul(ln_size_add(table, ln_shape_last(&node->in[0]->shape)), sizeof(double));
    return LINNET_OK;
}

static double mel(double hertz) { return log1p(hertz / 700); }

/* Band b peaks at place b + 1, and reaches to the peaks of its neighbours. A negative place is left out. */
static void log_bands(const float *powers, const double *places, size_t bins, double *bands, size_t count) {
    memset(bands, 0, count * sizeof(double));
    for (size_t bin = 0; bin < bins; bin++) {
        if (places[bin] < 0)
            continue;
        size_t rising = (size_t)places[bin];
        double magnitude = sqrtf(powers[bin]), share = places[bin] - (double)rising;
        if (rising < count)
            bands[rising] += magnitude * share;
        if (rising > 0 && rising <= count)
            bands[rising - 1] += magnitude * (1 - share);
    }
    for (size_t band = 0; band < count; band++)
        bands[band] = log(bands[band] < 1e-12 ? 1e-12 : bands[band]);
}

static linnet_status mfcc_reference(const ln_node *node, linnet_error *err) {
    const mfcc_attrs *a = node->attrs;
    size_t bins = ln_shape_last(&node->in[0]->shape), count = (size_t)a->bands, coefficients = (size_t)a->coefficients;
    double rate = ln_get_real(node->in[1], 0), bin_width = bins > 1 ? rate / 2 / (double)(bins - 1) : 0;
    if (bin_width <= 0 || a->highest / bin_width >= (double)bins)
        return ln_fail(err, LINNET_BAD_INPUT, "%zu bins at a sample rate of %g do not reach %d Hz", bins, rate,
                       a->highest);
    double *places = node->scratch, *bands = places + bins, *cosines = bands + count;
    double first = floor(a->lowest / bin_width + 1.5),
           spacing = (mel(a->highest) - mel(a->lowest)) / (double)(count + 1);
    for (size_t bin = 0; bin < bins; bin++) {
        bool used = (double)bin >= first && (double)bin <= a->highest / bin_width;
        places[bin] = used ? (mel((double)bin * bin_width) - mel(a->lowest)) / spacing : -1;
    }
    for (size_t k = 0; k < coefficients; k++)
        for (size_t band = 0; band < count; band++)
            cosines[k * count + band] = sqrt(2.0 / a->bands) * cos(M_PI * (double)k * ((double)band + 0.5) / a->bands);
    for (size_t frame = 0; frame < ln_count(node->out[0]) / coefficients; frame++) {
        if (!ln_spend(node->watch, (uint64_t)count * coefficients))
            return LINNET_OK;
        log_bands((const float *)node->in[0]->data + frame * bins, places, bins, bands, count);
        for (size_t k = 0; k < coefficients; k++) {
            double sum = 0;
            for (size_t band = 0; band < count; band++)
                sum += cosines[k * count + band] * bands[band];
            ln_set_real(node->out[0], frame * coefficients + k, sum);
        }
    }
    return LINNET_OK;
}

static const ln_attr mfcc_attr_table[] = {
    LN_ATTR("lower_frequency_limit", INT, mfcc_attrs, lowest, 0),
    LN_ATTR("upper_frequency_limit", INT, mfcc_attrs, highest, 0),
    LN_ATTR("filterbank_channel_count", INT, mfcc_attrs, bands, 0),
    LN_ATTR("dct_coefficient_count", INT, mfcc_attrs, coefficients, 0),
    {0},
};

const ln_op ln_op_mfcc = {
    .code = LN_OP_MFCC,
    .custom_name = "Mfcc",
    LN_ARITY(2, 2, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_OPTIONS_FLEX, mfcc_attrs, mfcc_attr_table),
    .check = mfcc_check,
    .infer = mfcc_infer,
    .reference = mfcc_reference,
};

/* The orthonormal Walsh-Hadamard transform of each run of `size` values, which quantizers put in front of a layer to
 * spread its outliers. Files also carry a vector of signs, which LiteRT does not apply. */
typedef struct hadamard_attrs {
    int32_t size;
} hadamard_attrs;

static linnet_status hadamard_check(const ln_node *node, linnet_error *err) {
    int32_t size = ((const hadamard_attrs *)node->attrs)->size;
    if (!is_power_of_two(size))
        return ln_fail(err, LINNET_BAD_MODEL, "the size %d is not a power of two", size);
    return ln_expect_type(node->out[0], LN_TYPE(FLOAT32), "the output", err);
}

static linnet_status hadamard_infer(ln_node *node, linnet_error *err) {
    int32_t size = ((const hadamard_attrs *)node->attrs)->size;
    if (ln_shape_last(&node->in[0]->shape) % (size_t)size)
        return ln_fail(err, LINNET_BAD_MODEL, "the rows of the input %s do not make runs of %d",
                       ln_shape_text(&node->in[0]->shape).text, size);
    return ln_infer_same_shape(node, err);
}

static linnet_status hadamard_reference(const ln_node *node, linnet_error *err) {
    (void)err;
    size_t size = (size_t)((const hadamard_attrs *)node->attrs)->size, count = ln_count(node->in[0]);
    float *y = node->out[0]->data, scale = 1 / sqrtf((float)size);
    for (size_t i = 0; i < count; i++)
        y[i] = ((const float *)node->in[0]->data)[i] * scale;
    for (size_t half = 1; half < size; half *= 2)
        for (size_t first = 0; first < count; first += 2 * half)
            for (size_t i = first; i < first + half; i++) {
                float difference = y[i] - y[i + half];
                y[i] += y[i + half];
                y[i + half] = difference;
            }
    return LINNET_OK;
}

static const ln_attr hadamard_attr_table[] = {LN_ATTR("hadamard_size", INT, hadamard_attrs, size, 0), {0}};

const ln_op ln_op_hadamard_rotation = {
    .code = LN_OP_HADAMARD_ROTATION,
    .custom_name = "aeq.hadamard_rotation",
    LN_ARITY(1, 1, 1),
    .types = LN_TYPE(FLOAT32),
    LN_ATTRS(LN_OPTIONS_FLEX, hadamard_attrs, hadamard_attr_table),
    .check = hadamard_check,
    .infer = hadamard_infer,
    .reference = hadamard_reference,
};
