/* Brings a recurrent layer's constant vectors and scales into the form that the kernels of its cells read. */
#ifndef LN_BACKENDS_CPU_RECURRENT_CELLS_H
#define LN_BACKENDS_CPU_RECURRENT_CELLS_H

#include "backends/cpu/lower.h"

/* `hidden` describes what the cells give: the layer's output, or what its projection reads. */
linnet_status ln_describe_cells(ln_lowering *l, const ln_recurrent_layer *layer, ln_cells *cells, ln_tensor *hidden);
/* For an integer LSTM with a projection. */
linnet_status ln_describe_projection(ln_lowering *l, const ln_recurrent_layer *layer, const ln_cells *cells,
                                     ln_projected *projected);

#endif
