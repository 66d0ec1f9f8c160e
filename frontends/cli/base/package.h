/* Finds the model that a path stands for. */
#ifndef LINNET_CLI_BASE_PACKAGE_H
#define LINNET_CLI_BASE_PACKAGE_H

#include "base/files.h"

/* The model's file: the path itself, or the first model of an nnpackage. Its `data` is NULL unless it was in a zip. */
file locate_model(const char *path);
bool is_model_path(const char *path); /* By its ending, or as a package. */

#endif
