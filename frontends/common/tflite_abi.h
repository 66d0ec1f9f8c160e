/* The structs and numbers through which TFLite talks to delegates and to users of its C API. The layouts are those of
 * TFLite 2.14 and later; a comment marks each field that an older host lacks. */
#ifndef LINNET_COMMON_TFLITE_ABI_H
#define LINNET_COMMON_TFLITE_ABI_H

#include "stand_alone.h"

#define TFL_EXPORT __attribute__((visibility("default")))

typedef enum tfl_status { TFL_OK = 0, TFL_ERROR = 1, TFL_DELEGATE_ERROR = 2, TFL_CANCELLED = 8 } tfl_status;

/* Types are not numbered as in the file. These are the few that are needed by name. */
enum { TFL_UINT8 = 3, TFL_STRING = 5, TFL_RESOURCE = 14, TFL_VARIANT = 15 };

/* Where a tensor's memory comes from. */
enum { TFL_CONSTANT = 1, TFL_ARENA, TFL_PERSISTENT_ARENA, TFL_DYNAMIC, TFL_PERSISTENT_READ_ONLY, TFL_CUSTOM_MEMORY };

enum { TFL_NOT_QUANTIZED, TFL_AFFINE, TFL_BLOCKWISE, TFL_MULTI_AXIS, TFL_SHAPED_BLOCKS };
enum { TFL_OP_CUSTOM = 32, TFL_OP_DELEGATE = 51 };
enum { TFL_ALLOW_DYNAMIC_TENSORS = 1 };

typedef struct tfl_ints {
    int32_t size, data[];
} tfl_ints;

typedef struct tfl_floats {
    int32_t size;
    float data[];
} tfl_floats;

typedef struct tfl_scale {
    float scale;
    int32_t zero_point;
} tfl_scale;

typedef struct tfl_affine {
    tfl_floats *scales;
    tfl_ints *zero_points; /* One for each scale, or one for all. */
    int32_t axis;
} tfl_affine;

/* Blockwise quantization, and how the next two kinds begin. */
typedef struct tfl_blockwise {
    int32_t scales, zero_points; /* Tensor indices; -1 for no zero points. */
    int32_t block_size;
} tfl_blockwise;

typedef struct tfl_multi_axis {
    tfl_blockwise blocks;
    tfl_ints *axes;
} tfl_multi_axis;

typedef struct tfl_shaped_blocks {
    tfl_blockwise blocks; /* Its `block_size` has no meaning here. */
    int32_t axis;
    tfl_ints *block_shape;
} tfl_shaped_blocks;

/* The `builtin_data` of a FULLY_CONNECTED. */
typedef struct tfl_fully_connected {
    int32_t activation, weights_format;
    bool keep_num_dims, asymmetric_quantize_inputs;
    int32_t bias_type; /* Older hosts end before this or the next. */
    const uint8_t *quant_spec;
    int32_t quant_spec_size;
} tfl_fully_connected;

/* How the `builtin_data` of a STABLEHLO_COMPOSITE begins. */
typedef struct tfl_composite {
    const char *name;
    int32_t subgraph;
} tfl_composite;

typedef struct tfl_sparse_level {
    int32_t compressed, dense_size;
    tfl_ints *segments, *indices;
} tfl_sparse_level;

typedef struct tfl_sparsity {
    tfl_ints *order, *blocked_dims;
    tfl_sparse_level *levels;
    int32_t level_count;
} tfl_sparsity;

typedef struct tfl_context tfl_context;
typedef struct tfl_delegate tfl_delegate;

typedef struct tfl_tensor {
    int32_t type;
    void *data;
    tfl_ints *dims;
    tfl_scale scale; /* Zeros unless one scale serves the whole tensor. */
    int32_t memory;
    size_t bytes;
    const void *allocation;
    const char *name;
    tfl_delegate *delegate;
    int32_t buffer_handle;
    bool is_stale, is_variable;
    int32_t quantization_kind;
    void *quantization;
    tfl_sparsity *sparsity;
    const tfl_ints *declared_dims; /* May be NULL or empty. */
} tfl_tensor;

typedef struct tfl_node {
    tfl_ints *inputs, *outputs, *intermediates, *temporaries;
    void *user_data, *builtin_data;
    const void *custom_options;
    int32_t custom_options_size;
    tfl_delegate *delegate;
    bool might_have_side_effect;
} tfl_node;

typedef struct tfl_registration {
    void *(*init)(tfl_context *context, const char *buffer, size_t length);
    void (*free)(tfl_context *context, void *user_data);
    tfl_status (*prepare)(tfl_context *context, tfl_node *node);
    tfl_status (*invoke)(tfl_context *context, tfl_node *node);
    const char *(*profiling_string)(const tfl_context *context, const tfl_node *node);
    int32_t builtin_code;
    const char *custom_name;
    int32_t version;
    void *external, *async_kernel; /* Older hosts end before one of these three. */
    uint64_t inplace_operator;
} tfl_registration;

struct tfl_delegate {
    void *data;
    tfl_status (*prepare)(tfl_context *context, tfl_delegate *delegate);
    void *copy_from_buffer_handle, *copy_to_buffer_handle, *free_buffer_handle;
    int64_t flags;
    void *opaque_builder;
};

/* A group of nodes that one kernel replaces. */
typedef struct tfl_partition {
    tfl_delegate *delegate;
    tfl_ints *nodes, *inputs, *outputs;
} tfl_partition;

/* One subgraph of the host. */
struct tfl_context {
    size_t tensor_count;
    tfl_status (*get_execution_plan)(tfl_context *context, tfl_ints **plan);
    tfl_tensor *tensors; /* It may move, so keep indices. */
    void *host;
    tfl_status (*resize_tensor)(tfl_context *context, tfl_tensor *tensor, tfl_ints *dims); /* Frees `dims`. */
    void (*report_error)(tfl_context *context, const char *format, ...);
    void *add_tensors;
    tfl_status (*get_node)(tfl_context *context, int index, tfl_node **node, tfl_registration **registration);
    tfl_status (*replace_nodes)(tfl_context *context, tfl_registration kernel, const tfl_ints *nodes,
                                tfl_delegate *delegate);
    int32_t recommended_threads; /* -1 if the application has not said. */
    void *get_external_context, *set_external_context;
    bool allow_fp16;
    void *profiler;
    void *for_microcontrollers[5];
    tfl_status (*preview_partitions)(tfl_context *context, const tfl_ints *nodes, tfl_partition **partitions,
                                     int *count);
    void *get_tensor, *get_eval_tensor, *get_model_metadata;
    /* Older hosts end here. */
    tfl_status (*acquire_subgraph)(tfl_context *context, int index, tfl_context **subgraph);
    tfl_status (*release_subgraph)(tfl_context *context, int index);
};

/* False for a type that Linnet does not know. */
bool tfl_to_linnet_type(int32_t type, linnet_type *result);
int32_t tfl_from_linnet_type(linnet_type type);

/* From `malloc`, as hosts expect; NULL if that fails. Without `values` the items are zero. */
tfl_ints *tfl_new_ints(const int32_t *values, size_t count);

bool tfl_has_shape_of(const tfl_tensor *tensor, const linnet_tensor *like);

/* Has the next run read the tensor where it lies now. Variables, strings and misaligned data are copied. */
linnet_status tfl_feed_input(linnet_runner *runner, size_t input, const tfl_tensor *tensor, linnet_error *error);

#endif
