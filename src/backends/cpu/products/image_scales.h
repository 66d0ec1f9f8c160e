/* Finds the scales of large images for a hybrid convolution, on all threads. */
#ifndef LN_BACKENDS_CPU_PRODUCTS_IMAGE_SCALES_H
#define LN_BACKENDS_CPU_PRODUCTS_IMAGE_SCALES_H

#include "backends/cpu/lower.h"
#include "ops/product.h"

/* `scales` gets an ln_dynamic_scale for each image. */
linnet_status ln_add_image_scales(ln_lowering *l, const ln_value *floats, size_t image_pixels, bool symmetric,
                                  ln_value *scales);

/* Some pixels of one image, whose floats lie together. Start with a zeroed one. */
typedef struct ln_image_piece {
    ln_span pixels;
    const float *floats;
} ln_image_piece;

/* The most floats in a piece, unless a pixel has more. */
enum { LN_PIECE_FLOATS = 4096 };

static inline size_t ln_piece_floats(const ln_value *floats) { return ln_max(LN_PIECE_FLOATS, floats->channels); }

/* Moves on through a tile of input 0. Pixels with gaps are copied to the start of the scratch memory. False when none
 * are left. */
bool ln_next_image_piece(const ln_step *step, const ln_tile *tile, size_t image_pixels, ln_image_piece *piece);

#endif
