/* What the CPU backend makes of a partition: steps that can each compute any tile of their output.
 *
 * A step sees its data as pixels by channels, and says which part of each input a tile needs. Threads and depth-first
 * execution are then only ways of walking over tiles, and cannot change a result. */
#ifndef LN_BACKENDS_CPU_STEP_H
#define LN_BACKENDS_CPU_STEP_H

#include "backends/backend.h"
#include "backends/cpu/kernels.h"

enum { LN_STEP_INPUTS = 5 };

/* A block of memory: a tensor's, one that the plan provides, or packed constants. */
typedef struct ln_storage {
    ln_tensor *tensor;
    void *data; /* If it is no tensor's. */
    size_t bytes;
    bool planned;
    const struct ln_step *quantizer; /* The last step that quantized it for a hybrid product. */
    /* For the scheduler. Steps are counted from 1. */
    size_t writer_count, last_writer, last_reader;
    ln_plan_entry *entry;
} ln_storage;

/* Rows of elements somewhere in a storage. */
typedef struct ln_value {
    ln_storage *storage;        /* NULL for an input that a step lacks. */
    size_t offset, pitch, size; /* In bytes: to the first element, from pixel to pixel, and of an element. */
    size_t pixels, channels;
} ln_value;

static inline bool ln_is_dense(const ln_value *v) { return v->pixels == 1 || v->pitch == v->channels * v->size; }
static inline size_t ln_value_bytes(const ln_value *v) { return v->pixels * v->channels * v->size; }

/* For two values in the same storage. */
static inline bool ln_same_value(const ln_value *a, const ln_value *b) {
    return a->offset == b->offset && a->pixels == b->pixels && a->channels == b->channels && a->pitch == b->pitch;
}

typedef struct ln_span {
    size_t first, end;
} ln_span;

static inline size_t ln_length(ln_span span) { return span.end - span.first; }

typedef enum ln_reach {
    LN_SAME_PIXELS, /* A tile needs the input's pixels of the same numbers. */
    LN_SOME_PIXELS, /* The step's `reach` says which. Only for input 0. */
    LN_ALL_PIXELS
} ln_reach;

typedef struct ln_operand {
    ln_value value;
    ln_reach reach;
    bool same_channels; /* A tile needs only the channels of the same numbers. */
} ln_operand;

/* Each pointer is where pixel 0 would be, though only the pixels that the tile needs may exist. It points at the
 * tile's first channel, except in inputs of which all channels are needed and in an opaque step's output. */
typedef struct ln_tile {
    ln_span pixels, channels;
    size_t round;
    /* If input 0 is in a ring, its pixels from `ring_end` on lie `ring_bytes` before where its pitch would put them. */
    size_t ring_end, ring_bytes;
    ln_source in[LN_STEP_INPUTS];
    ln_target out;
    char *scratch;
    bool profiled;
} ln_tile;

static inline const char *ln_input_row(const ln_tile *tile, size_t pixel) {
    return (const char *)((uintptr_t)ln_source_at(tile->in[0], pixel) -
                          (pixel >= tile->ring_end ? tile->ring_bytes : 0));
}

typedef struct ln_step ln_step;

/* Each kind of step begins its own struct with this one. */
struct ln_step {
    void (*run)(const ln_step *step, const ln_tile *tile);
    /* In place of `run`, for an opaque step that can fail. It gets all its pixels at once, on the calling thread. */
    linnet_status (*run_alone)(const ln_step *step, const ln_tile *tile, linnet_error *err);
    ln_span (*reach)(const ln_step *step, ln_span pixels);
    /* For a step whose work depends on values: after a profiled run, puts what it really did in `listing`. */
    void (*list_work)(ln_step *step);
    const ln_kernels *kernels;
    const char *name;
    ln_operand in[LN_STEP_INPUTS];
    ln_value out;

    /* What is cut into tiles: the output's pixels and channels, unless the step is opaque and has units of its own. */
    size_t pixels, channels;
    bool opaque;
    bool takes_ring;        /* It reaches for whole rows of input 0, and finds each with ln_input_row. */
    size_t channel_granule; /* Tiles start at multiples of it; 0 if channels cannot be cut. */
    size_t tile_rows;       /* If not 0, it multiplies this many pixels at a time. */
    size_t row_pixels;      /* If not 0, tiles of whole rows of this many pixels run best. */
    size_t rounds;          /* An opaque step may be run this many times over, all tiles of one before the next. */

    size_t scratch_bytes; /* For one thread. */
    size_t weight_bytes;  /* Read by every tile that has all channels. */
    double cycles;        /* A rough cost on one core, with the data in cache. */

    ln_node *node;        /* The one whose main step this is; else NULL. */
    ln_step *listed_with; /* The step that stands for this one in what users see, if another does. */
    linnet_step *listing;
    uint64_t sampled_ns;
    ln_step *next;
};

#endif
