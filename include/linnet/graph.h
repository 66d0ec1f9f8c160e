/* Builds a model in memory. It passes the same checks as a file, and is then a linnet_model like any other.
 *
 * Operators and their attributes go by their names in the .tflite schema, such as "CONV_2D" and "stride_w", and
 * enumerations by their numbers there. Arguments are copied unless a function says otherwise.
 *
 * A builder remembers its first failure: every later call, linnet_builder_finish included, reports it again. It is
 * therefore enough to check that last call. A builder serves one thread at a time. */
#ifndef LINNET_GRAPH_H
#define LINNET_GRAPH_H

#include "linnet/linnet.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct linnet_builder linnet_builder;

/* Values of the attributes "padding" and "fused_activation_function". As in LiteRT, only recurrent layers and a hybrid
 * FULLY_CONNECTED apply TANH; elsewhere it does nothing. */
enum { LINNET_PADDING_SAME = 0, LINNET_PADDING_VALID = 1 };
enum {
    LINNET_ACTIVATION_NONE = 0,
    LINNET_ACTIVATION_RELU = 1,
    LINNET_ACTIVATION_RELU_N1_TO_1 = 2,
    LINNET_ACTIVATION_RELU6 = 3,
    LINNET_ACTIVATION_TANH = 4
};

/* A new builder is at subgraph 0. It takes the allocator and the memory limit from the options. */
LINNET_API linnet_status linnet_builder_create(const linnet_options *options, linnet_builder **builder,
                                               linnet_error *error);
LINNET_API void linnet_builder_destroy(linnet_builder *builder);
/* Checks what was built and hands it over. After that the builder can only be destroyed. */
LINNET_API linnet_status linnet_builder_finish(linnet_builder *builder, linnet_model **model, linnet_error *error);

/* ---- Subgraphs ---- */

/* Ends the current subgraph and begins the next. They are numbered in order, and a node may name one yet to come. */
LINNET_API linnet_status linnet_builder_next_subgraph(linnet_builder *builder, linnet_error *error);
LINNET_API linnet_status linnet_builder_set_inputs(linnet_builder *builder, const int32_t *tensors, size_t count,
                                                   linnet_error *error);
LINNET_API linnet_status linnet_builder_set_outputs(linnet_builder *builder, const int32_t *tensors, size_t count,
                                                    linnet_error *error);
/* Makes the current subgraph a signature, with one name for each input and output that has been set. With NULL names,
 * those of the tensors are used. */
LINNET_API linnet_status linnet_builder_add_signature(linnet_builder *builder, const char *key,
                                                      const char *const *input_names, const char *const *output_names,
                                                      linnet_error *error);

/* ---- Tensors ---- */

/* A subgraph's tensors are numbered in order from 0; `tensor`, unless NULL, receives the number, or -1 on failure. A
 * dim of -1 is meant to be resized, and starts as 1. A node's output needs its type but no shape. `name` may be NULL.
 */
LINNET_API linnet_status linnet_builder_add_tensor(linnet_builder *builder, const char *name, linnet_type type,
                                                   const int32_t *dims, size_t rank, int32_t *tensor,
                                                   linnet_error *error);
/* The arguments are the fields of linnet_quantization. NULL `zero_points` are all 0. */
LINNET_API linnet_status linnet_builder_set_quantization(linnet_builder *builder, int32_t tensor, const float *scales,
                                                         const int32_t *zero_points, size_t count, int32_t axis,
                                                         int32_t block_size, linnet_error *error);
/* `size` is the tensor's size in bytes. Strings are laid out as linnet_tensor_data describes. */
LINNET_API linnet_status linnet_builder_set_constant(linnet_builder *builder, int32_t tensor, const void *data,
                                                     size_t size, linnet_error *error);
/* The same without a copy, if the data is aligned for its type. It is never written, and must stay unchanged for as
 * long as the model or anything made from it lives. */
LINNET_API linnet_status linnet_builder_borrow_constant(linnet_builder *builder, int32_t tensor, const void *data,
                                                        size_t size, linnet_error *error);

/* One level of a sparse tensor's tree, as the schema's DimensionMetadata describes it. */
typedef struct linnet_sparse_level {
    int32_t dim;        /* The dim that it walks. From the tensor's rank on, the inside of a block: see below. */
    int32_t dense_size; /* For the inside of a block, its size. */
    const int32_t *segments, *indices; /* As in CSR. NULL `segments` make the level dense. */
    size_t segment_count, index_count;
} linnet_sparse_level;

/* Makes a constant from the `size` bytes of its stored values, and keeps it dense. There is a level for each dim,
 * outermost first, and one more for each of `blocked_dims`: dim `rank + i` lies inside the blocks of `blocked_dims[i]`.
 */
LINNET_API linnet_status linnet_builder_set_sparse_constant(linnet_builder *builder, int32_t tensor, const void *data,
                                                            size_t size, const linnet_sparse_level *levels,
                                                            size_t level_count, const int32_t *blocked_dims,
                                                            size_t blocked_count, linnet_error *error);

/* Makes it the state of a recurrent operator: it starts at zero and keeps its value between runs. */
LINNET_API linnet_status linnet_builder_set_variable(linnet_builder *builder, int32_t tensor, linnet_error *error);

/* ---- Nodes ---- */

/* The name of a number in the schema's BuiltinOperator, whether or not Linnet runs it. Numbers run from 0 without a
 * gap, and those past the last give NULL. */
LINNET_API const char *linnet_builtin_operator_name(int32_t code);

/* Nodes run in the order in which they are added. An input of -1 is omitted. An operator that Linnet does not know is
 * accepted here, as in a file, since it may be a custom one; linnet_program_create reports it if not. */
LINNET_API linnet_status linnet_builder_add_node(linnet_builder *builder, const char *op, const int32_t *inputs,
                                                 size_t input_count, const int32_t *outputs, size_t output_count,
                                                 linnet_error *error);

/* These apply to the node that was added last. An attribute that is not set has the schema's default, which for strides
 * is 0. Booleans, enumerations and subgraphs are integers. */
LINNET_API linnet_status linnet_builder_set_int(linnet_builder *builder, const char *attribute, int64_t value,
                                                linnet_error *error);
LINNET_API linnet_status linnet_builder_set_float(linnet_builder *builder, const char *attribute, float value,
                                                  linnet_error *error);
LINNET_API linnet_status linnet_builder_set_ints(linnet_builder *builder, const char *attribute, const int64_t *values,
                                                 size_t count, linnet_error *error);
LINNET_API linnet_status linnet_builder_set_floats(linnet_builder *builder, const char *attribute, const float *values,
                                                   size_t count, linnet_error *error);
LINNET_API linnet_status linnet_builder_set_text(linnet_builder *builder, const char *attribute, const char *text,
                                                 linnet_error *error);
/* A custom operator's options, as a file would hold them. */
LINNET_API linnet_status linnet_builder_set_custom_options(linnet_builder *builder, const void *data, size_t size,
                                                           linnet_error *error);
/* The operator's version, as a file would state it. With one that is newer than Linnet, the node is unsupported. */
LINNET_API linnet_status linnet_builder_set_operator_version(linnet_builder *builder, int32_t version,
                                                             linnet_error *error);
/* The tensors that give the quantization of values inside an integer LSTM. */
LINNET_API linnet_status linnet_builder_set_intermediates(linnet_builder *builder, const int32_t *tensors, size_t count,
                                                          linnet_error *error);

#ifdef __cplusplus
}
#endif
#endif
