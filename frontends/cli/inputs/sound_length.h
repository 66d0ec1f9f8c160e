/* Checks a sound file's length against what its container promises. libsndfile reads what is there and says nothing. */
#ifndef LINNET_CLI_INPUTS_SOUND_LENGTH_H
#define LINNET_CLI_INPUTS_SOUND_LENGTH_H

#include <stdbool.h>
#include <stdint.h>

enum { LEAST_PLACEHOLDER_LENGTH = 0x7F000000 }; /* Of a streamed WAV or AIFF file, in bytes. */

typedef struct sound_length {
    bool is_cut_off;
    uint64_t zero_at; /* Where a streamed WAV file has 0 for its length, though samples follow; else 0. */
} sound_length;

sound_length check_sound_length(int descriptor); /* It finds nothing in a pipe. */

#endif
