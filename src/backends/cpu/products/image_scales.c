/* The first step can share the tiles of the one that computes the image, while they are in cache. It notes the range of
 * each piece at the piece's first pixel, and zeros at the others. The second takes the range of those notes. Every
 * range is extended to include 0 anyway, so the cut into pieces changes nothing. */
#include "backends/cpu/products/image_scales.h"

typedef struct image_step {
    ln_step step;
    size_t image_pixels;
    bool symmetric;
} image_step;

bool ln_next_image_piece(const ln_step *step, const ln_tile *tile, size_t image_pixels, ln_image_piece *piece) {
    size_t first = ln_max(piece->pixels.end, tile->pixels.first), channels = step->in[0].value.channels;
    if (first == tile->pixels.end)
        return false;
    size_t count = ln_min(ln_min(tile->pixels.end - first, image_pixels - first % image_pixels),
                          ln_piece_floats(&step->in[0].value) / channels);
    *piece = (ln_image_piece){{first, first + count}, (const float *)ln_source_at(tile->in[0], first)};
    size_t bytes = channels * sizeof(float);
    if (tile->in[0].pitch != bytes) {
        for (size_t i = 0; i < count; i++)
            memcpy(tile->scratch + i * bytes, ln_source_at(tile->in[0], first + i), bytes);
        piece->floats = (const float *)tile->scratch;
    }
    return true;
}

static void run_ranges(const ln_step *step, const ln_tile *tile) {
    assert(tile->out.pitch == sizeof(ln_range));
    for (ln_image_piece piece = {0};
         ln_next_image_piece(step, tile, ((const image_step *)step)->image_pixels, &piece);) {
        ln_range *notes = (ln_range *)ln_target_from(tile->out, piece.pixels.first).data;
        size_t pixels = ln_length(piece.pixels);
        memset(notes, 0, pixels * sizeof *notes);
        notes[0] = step->kernels->extremes(piece.floats, pixels * step->in[0].value.channels);
    }
}

static void run_scales(const ln_step *step, const ln_tile *tile) {
    const image_step *scales = (const image_step *)step;
    for (size_t image = tile->pixels.first; image < tile->pixels.end; image++) {
        ln_range range =
            step->kernels->extremes((const float *)ln_source_at(tile->in[0], image), step->in[0].value.channels);
        *(ln_dynamic_scale *)ln_target_from(tile->out, image).data =
            ln_dynamic_scale_for(range.low, range.high, scales->symmetric);
    }
}

linnet_status ln_add_image_scales(ln_lowering *l, const ln_value *floats, size_t image_pixels, bool symmetric,
                                  ln_value *scales) {
    enum { VECTOR_OPERATIONS = 4 };
    ln_value notes;
    LN_TRY(ln_new_value(l, floats->pixels, 2, sizeof(float), &notes));
    image_step *added;
    LN_ADD_STEP(added, l, "range of image", run_ranges, &notes);
    added->image_pixels = image_pixels;
    added->step.in[0] = (ln_operand){*floats, LN_SAME_PIXELS, false};
    added->step.scratch_bytes = ln_piece_floats(floats) * sizeof(float);
    added->step.cycles = ln_vector_cycles(l, floats, VECTOR_OPERATIONS);

    notes = ln_with_channels(notes, 2 * image_pixels);
    LN_TRY(ln_new_value(l, notes.pixels, sizeof(ln_dynamic_scale), 1, scales));
    LN_ADD_STEP(added, l, "scale of image", run_scales, scales);
    added->symmetric = symmetric;
    added->step.in[0] = (ln_operand){notes, LN_SAME_PIXELS, false};
    added->step.cycles = ln_vector_cycles(l, &notes, VECTOR_OPERATIONS);
    return LINNET_OK;
}
