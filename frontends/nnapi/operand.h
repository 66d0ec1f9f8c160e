/* Operand types and shapes, and the values that operands have during an execution. */
#ifndef LINNET_NNAPI_OPERAND_H
#define LINNET_NNAPI_OPERAND_H

#include "base.h"

typedef struct shape {
    uint32_t rank;
    int32_t dims[LINNET_MAX_RANK];
} shape;

typedef struct shape_text {
    char text[LINNET_MAX_RANK * 12 + 3];
} shape_text;

bool same_shape(const shape *a, const shape *b);
shape shape_of_tensor(const linnet_tensor *tensor);
/* Without its dimensions of 1. */
shape squeezed(const shape *s);
shape_text text_of_shape(const shape *s);
int read_shape(uint32_t rank, const uint32_t *dims, shape *result);
/* Adds what `more` declares to `declared`. False, and no change, if they disagree. */
bool merge_shapes(shape *declared, const shape *more);

/* As a program declares it: a dim of 0 is unknown, and so is a tensor's rank of 0. */
typedef struct operand_type {
    int32_t code;
    shape shape;
    float scale;
    int32_t zero_point;
} operand_type;

int read_type(const nn_operand_type *given, operand_type *type);
const char *type_name(int32_t code);
linnet_type element_type(int32_t code);
size_t element_size(int32_t code);
bool is_tensor(int32_t code);
/* Whether scale and zero point say what all of its elements mean. */
bool is_quantized(int32_t code);
bool same_elements(const operand_type *a, const operand_type *b);
bool is_fully_declared(const operand_type *type);
/* Whether data of this length has the type's shape. One element also passes for a tensor of unknown rank, which is how
 * TFLite hands over its scalars. */
bool has_length(const operand_type *type, size_t length);
/* SIZE_MAX if it is too large to count. */
size_t byte_size(int32_t code, const shape *s);

typedef struct value {
    enum { VALUE_UNKNOWN, VALUE_OMITTED, VALUE_PRESENT } state;
    shape shape; /* The true one, in which 0 is a size. */
    const void *data;
    size_t size;
    void *owned; /* The data, if it is to be freed with the value. */
    void *room;  /* Where the caller wants the data; it is computed there if it can be. */
    size_t room_size;
} value;

/* Makes the value present, and gives the place for its data. NULL if out of memory. */
void *make_value(value *v, int32_t code, const shape *s);
int copy_value(value *to, int32_t code, const value *from);
void drop_value(value *v);
/* A view of the same data, which owns nothing. */
value borrowed(const value *v);

#endif
