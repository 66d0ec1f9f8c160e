/* Fits a picture to an input's size, channels, layout and range of values. */
#ifndef LINNET_CLI_INPUTS_PICTURE_H
#define LINNET_CLI_INPUTS_PICTURE_H

#include "base/files.h"
#include "inputs/sample.h"

void feed_picture(sample *self, size_t input, const file *source);

#endif
