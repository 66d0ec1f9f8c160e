/* From a picture's file to upright pixels. */
#ifndef LINNET_CLI_INPUTS_DECODE_H
#define LINNET_CLI_INPUTS_DECODE_H

#include "base/files.h"
#include "inputs/pixels.h"

bool is_picture(const file *source);
/* Upright, and with 1, 3 or 4 channels. */
picture decode_picture(const file *source, int channels);

#endif
