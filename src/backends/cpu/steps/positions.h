/* The step in front of every gather and scatter. It vets the indices, and turns them into positions. */
#ifndef LN_BACKENDS_CPU_STEPS_POSITIONS_H
#define LN_BACKENDS_CPU_STEPS_POSITIONS_H

#include "backends/cpu/lower.h"

/* Each `depth` indices name an item of the indexed tensor, which is [batches, rows, extent, item_elements]. Every batch
 * has `picks` positions of its own, and they apply to each of its rows. */
typedef struct ln_indexing {
    const ln_tensor *indices, *indexed;
    int axis, depth;
    size_t batches, rows, extent, item_elements, picks;
    bool drops_negatives; /* A negative index gives LN_DROPPED instead of an error. */
} ln_indexing;

#define LN_DROPPED UINT32_MAX

ln_indexing ln_indexing_of(const ln_node *node);
/* NULL if the step takes the node's indices, else the reason. */
const char *ln_declines_indices(const ln_node *node);
/* The positions are uint32_t. If the indexed tensor stays in the file, the step also reads the items that they name. */
linnet_status ln_add_positions(ln_lowering *l, const ln_node *node, ln_value *positions);

#endif
