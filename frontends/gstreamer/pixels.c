#include "pixels.h"

#include <math.h>

#include "video.h"

#define USUAL_CHOICES                                                                                                  \
    "mean=127.5 std=127.5 for -1 to 1, mean=0 std=255 for 0 to 1, mean=123.675,116.28,103.53 std=58.395,57.12,57.375 " \
    "for ImageNet's statistics, or mean=0 std=1 for 0 to 255"

static linnet_status read_numbers(const char *property, const char *text, float *values, channel_numbers *numbers,
                                  linnet_error *error) {
    *numbers = (channel_numbers){0, values};
    g_auto(GStrv) words = g_strsplit_set(text ? text : "", ",: ", -1);
    for (char **word = words, *end; *word; word++) {
        if (!**word)
            continue;
        double value = g_ascii_strtod(*word, &end);
        if (*end || !(fabs(value) <= FLT_MAX) || numbers->count == MOST_CHANNELS)
            return FAIL(error, LINNET_BAD_ARGUMENT, "%s takes a number, or one for each channel, but is '%s'", property,
                        text);
        values[numbers->count++] = (float)value;
    }
    return LINNET_OK;
}

/* As PyTorch's numbers do, which are for pixels from 0 to 1. */
static bool holds_fraction(channel_numbers numbers) {
    for (size_t i = 0; i < numbers.count; i++)
        if (numbers.values[i] != 0 && fabsf(numbers.values[i]) < 1)
            return true;
    return false;
}

linnet_status choose_pixels(engine *model, linnet_error *error) {
    channel_numbers mean, std;
    TRY(read_numbers("mean", model->settings.mean, model->mean, &mean, error));
    TRY(read_numbers("std", model->settings.std, model->std, &std, error));
    for (size_t i = 0; i < std.count; i++)
        if (std.values[i] == 0)
            return FAIL(error, LINNET_BAD_ARGUMENT, "std must not be 0");
    if (holds_fraction(mean) || holds_fraction(std))
        return FAIL(
            error, LINNET_BAD_ARGUMENT,
            "mean and std are for pixels from 0 to 255, so multiply those for 0 to 1 by 255. Usual are " USUAL_CHOICES);
    const linnet_tensor *input = declared_input(model, 0);
    model->pixels =
        choose_pixel_rule(linnet_tensor_type(input), linnet_model_input_normalization(model->model, 0), mean, std);
    image_layout layout;
    if (takes_picture(input, &layout) && !suits_channels(&model->pixels, layout.channels))
        return FAIL(error, LINNET_BAD_ARGUMENT, "mean and std need one value or %d, as the model's input has channels",
                    layout.channels);
    return LINNET_OK;
}

linnet_status check_pixels_are_known(const engine *model, linnet_error *error) {
    if (is_guess(&model->pixels, declared_input(model, 0)))
        return FAIL(error, LINNET_BAD_ARGUMENT,
                    "the model does not say what range of pixels it takes. Set " USUAL_CHOICES);
    return LINNET_OK;
}
