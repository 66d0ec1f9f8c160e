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
} ln_file_buffer;

typedef struct ln_reader {
    ln_fb fb;
    ln_arena *arena, *scratch;
    linnet_error *err;
    ln_file_buffer *buffers;
    size_t buffer_count;
    const int32_t *zeros; /* The zero points of all symmetric tensors. */
    size_t zero_count;
} ln_reader;

/* Needs the subgraph's inputs. */
linnet_status ln_read_tensors(ln_reader *reader, ln_fb_vector tables, ln_subgraph *subgraph);

/* Replaces the stored values in a sparse constant's `data` with all its values. */
linnet_status ln_read_sparse_tensor(ln_reader *reader, ln_fb_table sparsity, ln_tensor *tensor);

#endif
