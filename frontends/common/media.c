#include "media.h"

#include <math.h>

#include "values.h"

bool is_open_dim(const linnet_tensor *tensor, size_t axis) {
    size_t rank;
    const int32_t *declared = linnet_tensor_declared_dims(tensor, &rank);
    return rank == linnet_tensor_rank(tensor) && declared[axis] < 0 && linnet_tensor_dims(tensor)[axis] <= 1;
}

pixel_rule choose_pixel_rule(linnet_type type, const linnet_normalization *stated, channel_numbers mean,
                             channel_numbers std) {
    static const float zero = 0, one = 1, middle = 128;
    pixel_rule rule = {.mean = {1, &zero}, .std = {1, &one}, .from_user = mean.count || std.count};
    /* A uint8 input takes the pixels as they are, by convention; its metadata only repeats its quantization. */
    if (stated && stated->count && !rule.from_user && type != LINNET_UINT8) {
        rule.mean = (channel_numbers){stated->count, stated->mean};
        rule.std = (channel_numbers){stated->count, stated->std};
        rule.from_metadata = true;
    } else if (!rule.from_user && (type == LINNET_UINT8 || type == LINNET_INT8)) {
        rule.mean.values = type == LINNET_INT8 ? &middle : &zero;
        rule.gives_stored = true;
    }
    rule.mean = mean.count ? mean : rule.mean;
    rule.std = std.count ? std : rule.std;
    return rule;
}

bool is_guess(const pixel_rule *rule, const linnet_tensor *tensor) {
    return !rule->from_user && !rule->from_metadata && !rule->gives_stored &&
           (is_float_type(linnet_tensor_type(tensor)) || is_quantized(tensor));
}

bool suits_channels(const pixel_rule *rule, int channels) {
    return (rule->mean.count == 1 || rule->mean.count == (size_t)channels) &&
           (rule->std.count == 1 || rule->std.count == (size_t)channels);
}

double stored_pixel(const pixel_rule *rule, const linnet_tensor *tensor, size_t index, size_t channel, double value) {
    value = (value - rule->mean.values[channel % rule->mean.count]) / rule->std.values[channel % rule->std.count];
    return rule->gives_stored ? value : quantized_value(tensor, index, value);
}

/* Whether the stored values are themselves 16-bit samples, and not quantized ones from -1 to 1. */
static bool takes_pcm(const linnet_tensor *tensor) {
    double zero_point;
    return linnet_tensor_type(tensor) == LINNET_INT16 && scale_at(tensor, 0, &zero_point) == 1;
}

/* The spectrum of n real samples has n / 2 + 1 bins, and n is a length that suits an FFT: 257 bins for 512 samples, or
 * 201 for 400. A window of samples has a round length itself. */
static bool is_bin_count(size_t count) {
    enum { FEWEST_BINS = 33, MOST_BINS = 8193 };
    if (count < FEWEST_BINS || count > MOST_BINS || (count - 1) % 8)
        return false;
    size_t rest = count - 1;
    for (size_t factor = 2; factor <= 5; factor++)
        while (rest % factor == 0)
            rest /= factor;
    return rest == 1;
}

const char *why_no_waveform(const linnet_tensor *tensor) {
    enum { WIDEST_SPAN = 8 };
    linnet_type type = linnet_tensor_type(tensor);
    size_t long_axes = 0;
    for (size_t i = 0; i < linnet_tensor_rank(tensor); i++)
        long_axes += linnet_tensor_dims(tensor)[i] != 1;
    if (long_axes > 1 || !linnet_tensor_element_count(tensor) ||
        !(is_float_type(type) || is_quantized(tensor) || takes_pcm(tensor)))
        return "that is not one row of samples, and Linnet computes no spectra";
    if (is_bin_count(linnet_tensor_element_count(tensor)))
        return "its length shows that it takes the bins of a spectrum, and Linnet computes no spectra";
    double zero_point, span = ldexp(scale_at(tensor, 0, &zero_point), (int)linnet_type_bits(type));
    if (is_quantized(tensor) && !takes_pcm(tensor) && span > WIDEST_SPAN)
        return "its range shows that it takes features, and not samples from -1 to 1";
    return NULL;
}

void store_sample(const linnet_tensor *tensor, void *data, size_t index, double value) {
    if (linnet_tensor_type(tensor) == LINNET_FLOAT32) /* The usual case, without the cost of the general one. */
        ((float *)data)[index] = (float)value;
    else
        store_real(tensor, data, index, takes_pcm(tensor) ? value * 32768 : value);
}
