/* How pictures and sound become a model's input. */
#ifndef LINNET_COMMON_MEDIA_H
#define LINNET_COMMON_MEDIA_H

#include <linnet/linnet.h>

enum { MOST_CHANNELS = 4 };

/* Whether converters have put a 1 there for a size that is the user's to choose. */
bool is_open_dim(const linnet_tensor *tensor, size_t axis);

/* One value for all channels, one for each, or none. */
typedef struct channel_numbers {
    size_t count;
    const float *values;
} channel_numbers;

/* A pixel's value from 0 to 255 becomes (value - mean) / std. */
typedef struct pixel_rule {
    channel_numbers mean, std;
    bool from_user, from_metadata; /* At most one is true. */
    bool gives_stored;             /* The result is the stored value, and not yet to be quantized. */
} pixel_rule;

/* What the user gives comes first, then what the metadata states, which may be NULL, and then the type's convention.
 * Mean and std come as a pair from one of these; if the user gives only one, the other is 0 or 1. */
pixel_rule choose_pixel_rule(linnet_type type, const linnet_normalization *stated, channel_numbers mean,
                             channel_numbers std);
/* Whether the input takes real values, and nothing says in which range. The rule then leaves them 0 to 255. */
bool is_guess(const pixel_rule *rule, const linnet_tensor *tensor);
bool suits_channels(const pixel_rule *rule, int channels);
/* The value to store in element `index` of the tensor. */
double stored_pixel(const pixel_rule *rule, const linnet_tensor *tensor, size_t index, size_t channel, double value);

/* NULL if the input can take samples, else why not. A model for spectra or pictures would run on them too, and give
 * nonsense. */
const char *why_no_waveform(const linnet_tensor *tensor);
/* Stores a sample from -1 to 1 in `data`, as that element of the tensor has it. */
void store_sample(const linnet_tensor *tensor, void *data, size_t index, double value);

#endif
