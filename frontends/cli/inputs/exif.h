/* Finds the one EXIF tag that matters here: how the picture is turned. */
#ifndef LINNET_CLI_INPUTS_EXIF_H
#define LINNET_CLI_INPUTS_EXIF_H

#include "base/files.h"

/* EXIF's number for how the picture is stored, from 1 (upright) to 8. */
int exif_orientation(const file *source);

#endif
