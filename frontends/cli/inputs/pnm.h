/* PBM, PGM and PPM. stb reads only two of the six kinds, and does not heed the value that stands for white. */
#ifndef LINNET_CLI_INPUTS_PNM_H
#define LINNET_CLI_INPUTS_PNM_H

#include "base/files.h"
#include "inputs/pixels.h"

bool is_pnm(const file *source);
picture decode_pnm(const file *source);

#endif
