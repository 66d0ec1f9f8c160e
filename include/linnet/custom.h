/* Operators of your own. Register them on the options that a program is created with. */
#ifndef LINNET_CUSTOM_H
#define LINNET_CUSTOM_H

#include "linnet/linnet.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One node, while one of its operator's functions is being called. */
typedef struct linnet_call linnet_call;

/* Called on the thread that creates, prepares or runs, and so perhaps for several runners at once. */
typedef linnet_status linnet_custom_fn(void *user, linnet_call *call);

/* Start from zeros. Later releases may append fields, for which 0 keeps today's behaviour. */
typedef struct linnet_custom_op {
    size_t struct_size; /* sizeof(linnet_custom_op) */
    const char *name;   /* The node's custom code. */
    void *user;         /* Must last as long as any program made with this operator. */
    /* Vets the node and sets the outputs' shapes, before the first run and whenever shapes change. An output that it
     * leaves alone, or every output if it is NULL, has the shape that the model declares. */
    linnet_custom_fn *infer;
    /* Fills the outputs. Unless the operator is stateful, it is not called if all of them are empty or unused, and
     * may be called only once if all inputs are constant. */
    linnet_custom_fn *run;
    size_t state_size;     /* Bytes that each node keeps in each runner. If not 0, the operator is stateful. */
    uint32_t value_inputs; /* Bit i says that `infer` reads the data of input i; bit 31 also stands for later ones. */
    uint32_t flags;
} linnet_custom_op;

/* It has an effect, or its results do not follow from its inputs alone. */
#define LINNET_CUSTOM_STATEFUL 1u

/* Copies the struct and its name. It replaces an earlier one of that name, or a custom operator that Linnet has
 * itself, but never a builtin one that Linnet runs. */
LINNET_API linnet_status linnet_options_add_operator(linnet_options *options, const linnet_custom_op *op,
                                                     linnet_error *error);

LINNET_API size_t linnet_call_input_count(const linnet_call *call);
LINNET_API size_t linnet_call_output_count(const linnet_call *call);
/* For types, shapes, quantization and strings. An omitted input is NULL. Outputs cannot be strings. */
LINNET_API const linnet_tensor *linnet_call_input(const linnet_call *call, size_t input);
LINNET_API const linnet_tensor *linnet_call_output(const linnet_call *call, size_t output);
/* In `infer`, NULL unless the input is constant or among `value_inputs`. */
LINNET_API const void *linnet_call_input_data(const linnet_call *call, size_t input);

/* The node's custom options, as the file stores them. */
LINNET_API const void *linnet_call_options(const linnet_call *call, size_t *size);
/* If the options are a FlexBuffers map, as converters write them, these look up a key; false or NULL if it is missing
 * or of another kind. `index` counts within a vector, and is 0 for a single number. Text is not NUL-terminated. */
LINNET_API bool linnet_call_option_number(const linnet_call *call, const char *key, size_t index, double *value);
LINNET_API const char *linnet_call_option_text(const linnet_call *call, const char *key, size_t *length);

/* Only in `infer`. */
LINNET_API linnet_status linnet_call_set_output_shape(linnet_call *call, size_t output, const int32_t *dims,
                                                      size_t rank);
LINNET_API linnet_status linnet_call_reserve_scratch(linnet_call *call, size_t size);

/* Only in `run`; otherwise NULL. Outputs and scratch are uninitialized, and their addresses may change between runs. */
LINNET_API void *linnet_call_output_data(linnet_call *call, size_t output);
LINNET_API void *linnet_call_scratch(linnet_call *call);
/* Zeroed in a new runner, and by linnet_runner_reset. */
LINNET_API void *linnet_call_state(linnet_call *call);

/* Records why the node fails and returns `status`, for the function to return in turn. Linnet names the node. */
LINNET_API linnet_status linnet_call_fail(linnet_call *call, linnet_status status, const char *message);

#ifdef __cplusplus
}
#endif
#endif
