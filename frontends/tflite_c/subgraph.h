/* A subgraph as a program enters it, through the interpreter or through a signature runner. */
#ifndef LINNET_TFLITE_C_SUBGRAPH_H
#define LINNET_TFLITE_C_SUBGRAPH_H

#include "c_api.h"
#include "tensor_handle.h"

typedef struct subgraph {
    linnet_runner *runner;
    const char *key; /* What selects it in the runner. */
    size_t tensor_count;
    tensor_handle **by_index; /* Inputs and outputs have one from the start, others once the program asks. */
    tensor_handle *handles;   /* Those that exist. */
    bool is_allocated;
} subgraph;

/* A NULL key is the main entry. Close the result even after a failure. */
linnet_status open_subgraph(linnet_runner *runner, const linnet_model *model, const char *key, subgraph **opened,
                            linnet_error *error);
void close_subgraph(subgraph *self);

/* These take the file's tensor indices. */
tfl_tensor *find_tensor(subgraph *self, int32_t index);
linnet_status resize_input(subgraph *self, int32_t index, const int *dims, int32_t rank, linnet_error *error);
linnet_status use_custom_memory(subgraph *self, int32_t index, const tfl_allocation *memory, linnet_error *error);

linnet_status allocate_tensors(subgraph *self, linnet_error *error);
linnet_status invoke_subgraph(subgraph *self, linnet_error *error);
linnet_status reset_variable_tensors(subgraph *self, linnet_error *error);

#endif
