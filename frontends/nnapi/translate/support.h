/* Whether Linnet runs an operation, as far as can be told ahead of an execution. */
#ifndef LINNET_NNAPI_TRANSLATE_SUPPORT_H
#define LINNET_NNAPI_TRANSLATE_SUPPORT_H

#include "model.h"

/* Shapes cost a small compilation for each operation. A host that learns of one bad operation keeps it for itself, but
 * one whose compilation fails gives up the whole model. */
typedef enum check_depth { CHECK_TYPES, CHECK_SHAPES_TOO } check_depth;

linnet_status check_operation(const nn_model *model, size_t place, check_depth depth, linnet_error *error);
linnet_status check_operations(const nn_model *model, check_depth depth, linnet_error *error);

#endif
