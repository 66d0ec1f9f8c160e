/* What the parts of the .tflite reader share. */
#ifndef LN_FORMATS_TFLITE_READER_H
#define LN_FORMATS_TFLITE_READER_H

#include "formats/flatbuffer.h"
#include "graph/graph.h"

/* Tensors may share a buffer, and then also share what is made from it. */
typedef struct ln_file_buffer {
    const uint8_t *data;
    size_t size;
    void *aligned_copy;
    /* Blockwise scales as float32. Each signature of a language model has its own tensors for the same weights. */
    const float *widened;
    size_t widened_count;
    linnet_type widened_from;
} ln_file_buffer;

typedef struct ln_reader {
    ln_fb fb;
    bool circle; /* ONE's dialect, which gives a few fields other meanings. */
    ln_arena *arena, *scratch;
    linnet_error *err;
    ln_file_buffer *buffers;
    size_t buffer_count;
    ln_file_buffer **buffer_of; /* By index, for the constants of the subgraph that is being read. */
    const int32_t *zeros;       /* The zero points of all symmetric tensors. */
    size_t zero_count;
} ln_reader;

/* For bytes that are walked or copied although they were not read as a vector; see ln_fb. */
static inline linnet_status ln_spend_budget(ln_reader *reader, size_t bytes) {
    if (bytes > reader->fb.budget)
        return ln_fail(reader->err, LINNET_BAD_MODEL, "the file uses the same bytes over and over");
    reader->fb.budget -= bytes;
    return LINNET_OK;
}

/* Needs the subgraph's inputs. */
linnet_status ln_read_tensors(ln_reader *reader, ln_fb_vector tables, ln_subgraph *subgraph);

/* Replaces the stored values in a sparse constant's `data` with all its values. */
linnet_status ln_read_sparse_tensor(ln_reader *reader, ln_fb_table sparsity, ln_tensor *tensor);

#endif
