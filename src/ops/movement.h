/* Copies of elements, by their size and not their type, for the operators that compute nothing. */
#ifndef LN_OPS_MOVEMENT_H
#define LN_OPS_MOVEMENT_H

#include "ops/op.h"

/* What can be copied. Strings can only be written in order, so only through a writer. */
#define LN_SIZED_TYPES (LN_PLAIN_TYPES | LN_PACKED_TYPES)
#define LN_MOVABLE_TYPES (LN_SIZED_TYPES | LN_TYPE(STRING))

/* Some of a tensor's elements, in some order. Strides and the offset count elements; strides may be 0 or negative. */
typedef struct {
    int rank;
    size_t dims[2 * LINNET_MAX_RANK];
    ptrdiff_t strides[2 * LINNET_MAX_RANK];
    size_t offset;
} ln_view;

/* All of a row-major tensor. */
ln_view ln_dense_view(const ln_shape *shape);
/* Keeps `count` indices of an axis: first, first + step, and so on. They must exist. */
void ln_narrow_view(ln_view *view, int axis, int64_t first, int64_t step, int64_t count);

/* For an operator that only selects or reorders one input's elements: the view of `source` whose row-major walk is
 * that output. False for any other operator. The shape rule must have passed, and value inputs still hold their data.
 */
bool ln_view_of(const ln_node *node, size_t output, ln_view *view, const ln_tensor **source);

/* Where a walk over a node's outputs stands. Without it, SPLIT_V would add up the sizes of all parts to find each. */
typedef struct ln_part_cursor {
    bool started;
    size_t output;
    int64_t first, rest; /* Where that part begins, and the size of the one that takes the rest. */
} ln_part_cursor;

/* The same as ln_view_of, for outputs in ascending order. Start with a zeroed cursor. */
bool ln_next_view(const ln_node *node, size_t output, ln_part_cursor *cursor, ln_view *view, const ln_tensor **source);

/* The axis of the output along which CONCATENATION or PACK joins its inputs. */
int ln_join_axis(const ln_node *node);

/* Of CONCATENATION, and of PACK, which has no activation. */
typedef struct ln_join_attrs {
    int32_t axis, activation;
} ln_join_attrs;

enum { LN_MIRROR_REFLECT, LN_MIRROR_SYMMETRIC };

typedef struct ln_mirror_pad_attrs {
    int32_t mode;
} ln_mirror_pad_attrs;

/* The one strided copy, between views with the same dims. */
void ln_copy_view(ln_tensor *to, const ln_view *target, const ln_tensor *from, const ln_view *source);
/* to[at + i] = from[first + i * step]. */
void ln_copy_run(ln_tensor *to, size_t at, const ln_tensor *from, size_t first, size_t step, size_t count);
/* Makes `count` copies, at least one, of the `size` bytes at `start`, which are the first of them. */
void ln_repeat_bytes(void *start, size_t size, size_t count);
/* Sets every element to the first one of `value`, which may be `to`; or to what stands for zero if that is NULL. */
void ln_fill(ln_tensor *to, const ln_tensor *value);

/* Produces an output from first to last. The size of a string output is found by a dry run of the same code. */
typedef struct ln_output_writer {
    ln_tensor *to;
    size_t output;          /* Which of the node's outputs `to` is. */
    size_t written;         /* Elements. */
    ln_part_cursor *cursor; /* Shared by the writers of all outputs. */
    bool measuring;
    size_t characters;
    ln_watch *watch; /* Only for the dry run, whose time no memory limit bounds. */
} ln_output_writer;

void ln_write_run(ln_output_writer *writer, const ln_tensor *from, size_t first, size_t step, size_t count);
void ln_write_view(ln_output_writer *writer, const ln_tensor *from, const ln_view *view);

typedef linnet_status ln_write_fn(const ln_node *node, ln_output_writer *writer, linnet_error *err);
/* Ends a shape rule: sets the size of each string output. */
linnet_status ln_measure_outputs(ln_node *node, ln_write_fn *write, linnet_error *err);
/* Reference code: writes each output that is not empty. */
linnet_status ln_write_outputs(const ln_node *node, ln_write_fn *write, linnet_error *err);

/* A check: the outputs have the type of the main input, and all other inputs hold integers. */
linnet_status ln_check_movement(const ln_node *node, linnet_error *err);
/* Reads a shape from a vector of integers. */
linnet_status ln_read_shape(ln_shape *shape, const ln_tensor *dims, linnet_error *err);
/* Adds dims [first, end) of another shape. */
linnet_status ln_push_dims(ln_shape *shape, const ln_shape *from, int first, int end, linnet_error *err);
/* Reads an axis from a tensor of one integer. */
linnet_status ln_read_axis(const ln_tensor *tensor, int rank, int *axis, linnet_error *err);

/* An integer that is an extent or a position. It saturates far outside any tensor, where sums of a few such values and
 * products with a dim cannot overflow. */
static inline int64_t ln_get_extent(const ln_tensor *tensor, size_t index) {
    return ln_clamp(ln_get_int(tensor, index), INT32_MIN, -(int64_t)INT32_MIN);
}

#endif
