/* Reads a sound file piece by piece, mixed down and resampled, so that its length does not matter. */
#ifndef LINNET_CLI_INPUTS_SOUND_FILE_H
#define LINNET_CLI_INPUTS_SOUND_FILE_H

#include "base/files.h"

typedef struct sound_format {
    int rate, channels;
    double seconds;
} sound_format;

/* Gives one channel at `rate`, or at the file's own if that is 0. `format` receives the file's. */
struct sound_file *open_sound(const file *source, int rate, sound_format *format);
size_t read_sound(struct sound_file *self, float *values, size_t count); /* Fewer only at the end. */

#endif
