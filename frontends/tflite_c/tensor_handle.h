/* A TfLiteTensor that mirrors one of a runner's tensors. Programs read its fields directly, and keep both its address
 * and that of its data from one run to the next. */
#ifndef LINNET_TFLITE_C_TENSOR_HANDLE_H
#define LINNET_TFLITE_C_TENSOR_HANDLE_H

#include "tflite_abi.h"

/* `shown.memory` says whose the data is: the handle's if TFL_DYNAMIC, the application's if TFL_CUSTOM_MEMORY, else
 * the runner's. */
typedef struct tensor_handle {
    tfl_tensor shown;
    const linnet_tensor *source;
    int input, output; /* Its position in the runner; -1 if it is none. */
    size_t capacity;   /* Of the application's memory. */
    const void *lent;  /* The runner's memory for a result, as it was last shown. */
    bool is_bound;     /* In this run, to the buffer that the program has put in the place of that. */
    tfl_affine affine;
    struct tensor_handle *next;
} tensor_handle;

/* NULL if memory runs out. It has no shape or data until it is shown. */
tensor_handle *create_handle(const linnet_tensor *source);
void destroy_handle(tensor_handle *handle);

/* Each brings it up to date with the runner, whose selected subgraph must be the tensor's. */
void show_input(tensor_handle *handle, linnet_runner *runner);
linnet_status show_result(tensor_handle *handle, linnet_error *error);
/* Before and after a run. A program may have pointed an output's `data` at a buffer of its own, which then gets the
 * values. If that is also an input's `data`, a state is updated in place. */
void bind_redirected_output(tensor_handle *handle, linnet_runner *runner);
linnet_status deliver_result(tensor_handle *handle, linnet_runner *runner, linnet_error *error);

#endif
