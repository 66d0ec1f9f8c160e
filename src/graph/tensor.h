/* Types, shapes and tensors. */
#ifndef LN_GRAPH_TENSOR_H
#define LN_GRAPH_TENSOR_H

#include "base/file.h"
#include "base/memory.h"

enum { LN_TYPE_COUNT = LINNET_FLOAT8_E5M2 + 1 };

/* Sets of types. */
#define LN_TYPE(name) (UINT32_C(1) << LINNET_##name)
#define LN_BYTE_TYPES (LN_TYPE(INT8) | LN_TYPE(UINT8))
#define LN_QUANTIZED_TYPES (LN_BYTE_TYPES | LN_TYPE(INT16))
#define LN_INDEX_TYPES (LN_TYPE(INT32) | LN_TYPE(INT64))
#define LN_INTEGER_TYPES (LN_QUANTIZED_TYPES | LN_INDEX_TYPES | LN_TYPE(UINT16) | LN_TYPE(UINT32) | LN_TYPE(UINT64))
#define LN_FLOAT_TYPES (LN_TYPE(FLOAT32) | LN_TYPE(FLOAT16) | LN_TYPE(BFLOAT16) | LN_TYPE(FLOAT64))
#define LN_COMPLEX_TYPES (LN_TYPE(COMPLEX64) | LN_TYPE(COMPLEX128))
#define LN_PACKED_TYPES (LN_TYPE(INT4) | LN_TYPE(UINT4) | LN_TYPE(INT2))
/* All whose elements are a fixed number of whole bytes. */
#define LN_PLAIN_TYPES                                                                                                 \
    (LN_INTEGER_TYPES | LN_FLOAT_TYPES | LN_COMPLEX_TYPES | LN_TYPE(BOOL) | LN_TYPE(FLOAT8_E4M3FN) |                   \
     LN_TYPE(FLOAT8_E5M2))

static inline bool ln_type_in(linnet_type type, uint32_t set) { return set >> type & 1; }
/* Bytes in an element; 0 for strings and packed types. */
static inline size_t ln_type_size(linnet_type type) { return linnet_type_bits(type) / 8; }
size_t ln_type_alignment(linnet_type type);

typedef struct ln_shape {
    int32_t rank;
    int32_t dims[LINNET_MAX_RANK];
} ln_shape;

/* The product of dims[first..end), saturating. */
size_t ln_shape_product(const ln_shape *shape, int first, int end);
static inline size_t ln_shape_count(const ln_shape *shape) { return ln_shape_product(shape, 0, shape->rank); }
/* The last dim; 1 for a scalar. */
static inline size_t ln_shape_last(const ln_shape *shape) {
    return shape->rank ? (size_t)shape->dims[shape->rank - 1] : 1;
}
bool ln_shape_equal(const ln_shape *a, const ln_shape *b);

/* For messages: `ln_shape_text(&shape).text` is "[1, 224, 224, 3]" until the end of the full expression. */
typedef struct ln_shape_string {
    char text[LINNET_MAX_RANK * 13 + 3];
} ln_shape_string;
ln_shape_string ln_shape_text(const ln_shape *shape);

typedef struct linnet_tensor {
    const char *name;
    int32_t index;
    linnet_type type;
    ln_shape shape;    /* From the file, where it is only a hint for computed tensors, until a shape rule sets it. */
    ln_shape declared; /* From the file, with -1 for dims meant to change. */
    linnet_quantization quant;
    struct ln_late_scales *late_scales; /* If not NULL, the arrays in `quant` may not be filled yet. */
    bool stands_for_floats; /* Weights of a float product or a table, which a DEQUANTIZE stood in front of. */
    bool constant;
    bool variable;  /* Keeps its value between runs; the nodes that read it also update it. */
    bool transient; /* In a runner: shares its memory with others, so its value lasts only until its last reader. */
    void *data;     /* Aligned for its type. Read-only if constant. */
    size_t bytes;
    /* If not NULL, `data` can be read only while the values are borrowed, or once they are kept. */
    const ln_file *file;
    /* An input's own memory, while nothing has touched it. It is cleared on first use, so that it never becomes
     * resident if the caller always binds a buffer. */
    void *uncleared;
    /* In a runner, where nodes work in place; see runtime/in_place.c. */
    struct linnet_tensor *replaces;     /* The input of its node that may be at the same address. */
    struct linnet_tensor *memory_owner; /* The earlier tensor whose memory it uses; NULL if it has its own. */
} ln_tensor;

static inline ln_tensor *ln_memory_owner(ln_tensor *t) { return t->memory_owner ? t->memory_owner : t; }

/* For large constants, which stay in the model's file until they are needed. Other tensors, and NULL, need nothing. */
linnet_status ln_keep_values(ln_tensor *tensor, linnet_error *err);
linnet_status ln_borrow_values(const ln_tensor *tensor, linnet_error *err);
void ln_give_back_values(const ln_tensor *tensor);

static inline size_t ln_count(const ln_tensor *tensor) { return ln_shape_count(&tensor->shape); }
static inline bool ln_is_single_constant(const ln_tensor *tensor) { return tensor->constant && ln_count(tensor) == 1; }
static inline bool ln_is_quantized(const ln_tensor *tensor) {
    return tensor->quant.count && ln_type_in(tensor->type, LN_INTEGER_TYPES | LN_PACKED_TYPES);
}

/* Sets `bytes` from the shape and type; a string tensor gets room for empty strings. Refuses negative dims and more
 * than INT32_MAX elements, even among the other dims of an empty tensor, so no product of dims overflows later.
 * Also refuses a shape that the tensor's scales do not cover exactly. */
linnet_status ln_size_tensor(ln_tensor *tensor, linnet_error *err);
/* The same for a constant, which may have more elements. The operators that read it must allow that. */
linnet_status ln_size_constant(ln_tensor *tensor, linnet_error *err);
static inline bool ln_is_oversized(const ln_tensor *tensor) { return ln_count(tensor) > INT32_MAX; }

/* One element of any real type, bool and packed ones included, with no regard to quantization. */
int64_t ln_get_int(const ln_tensor *tensor, size_t index); /* Integer types only. */
double ln_get_real(const ln_tensor *tensor, size_t index);
/* Integers wrap to the tensor's type. */
void ln_set_int(ln_tensor *tensor, size_t index, int64_t value); /* Integer types only. */
void ln_set_real(ln_tensor *tensor, size_t index, double value); /* Float types only. */

/* Strings, in the layout that linnet_tensor_data describes. */
typedef struct ln_string {
    const char *text;
    size_t length;
} ln_string;

ln_string ln_get_string(const ln_tensor *tensor, size_t index);
/* The size of a tensor of `count` strings with `characters` in all; SIZE_MAX if its offsets would overflow. */
size_t ln_string_bytes(size_t count, size_t characters);
/* Begin with ln_start_strings, which leaves every element empty, then set each element in order. */
void ln_start_strings(ln_tensor *tensor);
void ln_set_string(ln_tensor *tensor, size_t index, ln_string value);
/* For strings from outside: checks the count and every offset. */
linnet_status ln_check_strings(const ln_tensor *tensor, linnet_error *err);

/* Fills with what stands for zero: the zero point, or empty strings. */
void ln_clear_tensor(ln_tensor *tensor);
/* Gives `data`, and clears it first if it is still `uncleared`. */
void *ln_touch_tensor(ln_tensor *tensor);

#endif
