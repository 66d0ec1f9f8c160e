/* The words in which an operation is rewritten as Linnet's nodes.
 *
 * Once a translator has halted, for a failure or for want of a value, every call does nothing and gives zeros. So the
 * code for an operation need not check anything, unless it divides or loops by what it has read.
 *
 * Float16 operands are widened on the way in and narrowed on the way out: the fast kernels are for float32. */
#ifndef LINNET_NNAPI_TRANSLATE_TRANSLATOR_H
#define LINNET_NNAPI_TRANSLATE_TRANSLATOR_H

#include <linnet/graph.h>

#include "translate/translate.h"

typedef struct tensor {
    bool exists;
    int32_t id;
    linnet_type type;
    float scale; /* 0 unless it is quantized as a whole. */
    int32_t zero_point;
} tensor;

#define NO_TENSOR ((tensor){0})
#define PLAIN(name) ((tensor){.type = LINNET_##name})

typedef enum halt {
    NOT_HALTED,
    HALT_FOR_RESULT,    /* The operation needs the shape or the data of an earlier one's result. */
    HALT_FOR_EXECUTION, /* It needs those of an input. */
    HALT_FAILED
} halt;

typedef struct translator {
    const nn_model *model;
    const value *values;
    const operation *op;
    halt halted;
    linnet_error *error;
    linnet_builder *builder;
    translation *result;
    struct operand_slot *slots;
} translator;

void begin_translation(translator *t, const nn_model *model, const value *values, translation *result,
                       linnet_error *error);
/* The translation covers the operations from `first` up to its `end`. */
halt end_translation(translator *t, size_t first);

/* The operation is wrong; or it is sound, but Linnet cannot run it. */
PRINTF_LIKE(2) void reject(translator *t, const char *format, ...);
PRINTF_LIKE(2) void decline(translator *t, const char *format, ...);
/* Zeroed, for the caller to free. NULL if the translator has halted. */
void *temporary_array(translator *t, size_t count, size_t size);

/* ---- The operation's inputs, by position ---- */

const operand_type *input_type(const translator *t, size_t position);
bool has_input(translator *t, size_t position);
tensor input(translator *t, size_t position);
tensor optional_input(translator *t, size_t position);

/* These tie the translation to what they read. */
int32_t int_input(translator *t, size_t position);
int32_t int_input_or(translator *t, size_t position, int32_t fallback);
bool flag_input(translator *t, size_t position); /* False if it is not there. */
float float_input(translator *t, size_t position);
shape int_list_input(translator *t, size_t position);             /* Its length is the `rank`. */
shape input_shape(translator *t, size_t position, uint32_t rank); /* Any rank will do if `rank` is 0. */
uint32_t input_rank(translator *t, size_t position);
int32_t input_dim(translator *t, size_t position, uint32_t axis);
/* For an input that Linnet's nodes would broadcast or cut to fit. One that is omitted passes. */
void expect_shape(translator *t, size_t position, shape wanted);

/* ---- Its outputs ---- */

tensor output_type(const translator *t, size_t position);
/* Does nothing if the operation has no such output. */
void set_output(translator *t, size_t position, tensor result);

/* The first input with its channels last, and the first output from such a tensor. Between two operations on
 * channels-first images, the transposes are left out. */
tensor image_input(translator *t, bool channels_first);
void set_image_output(translator *t, bool channels_first, tensor result);

/* ---- Nodes and constants ---- */

/* `outputs` give their types, and receive the new tensors. */
void add_node(translator *t, const char *op, const tensor *inputs, size_t input_count, tensor *outputs,
              size_t output_count);
/* A node with one output, whose type and quantization are those of `like`. */
tensor apply(translator *t, const char *op, tensor like, const tensor *inputs, size_t count);
#define APPLY(t, op, like, ...)                                                                                        \
    apply(t, op, like, (const tensor[]){__VA_ARGS__}, COUNT(((const tensor[]){__VA_ARGS__})))

/* Attributes of the last node. */
void set_int(translator *t, const char *attribute, int64_t number);
void set_float(translator *t, const char *attribute, float number);
void set_ints(translator *t, const char *attribute, const shape *numbers);

tensor constant(translator *t, tensor like, shape size, const void *data);
tensor int_vector(translator *t, const int32_t *numbers, size_t count);
#define INTS(t, ...) int_vector(t, (const int32_t[]){__VA_ARGS__}, COUNT(((const int32_t[]){__VA_ARGS__})))
/* The stored value of a scalar that is like a float32, int32 or 8-bit tensor. */
tensor scalar(translator *t, tensor like, double stored);

#endif
