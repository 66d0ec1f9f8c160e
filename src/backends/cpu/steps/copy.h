/* The strided copy, for steps that need their data in another order first. */
#ifndef LN_BACKENDS_CPU_STEPS_COPY_H
#define LN_BACKENDS_CPU_STEPS_COPY_H

#include "backends/cpu/lower.h"
#include "ops/movement.h"

/* Makes `output` a view of `source`, with a copy only if that is needed. */
linnet_status ln_add_view(ln_lowering *l, const ln_tensor *source, const ln_view *view, const ln_tensor *output);
/* Writes a view of a dense value, in row-major order, to another dense value. */
linnet_status ln_add_view_copy(ln_lowering *l, const ln_value *in, const ln_view *view, const ln_value *out);
/* The same into a new value with rows of `channels`, which replaces `*value`. */
linnet_status ln_rearrange(ln_lowering *l, ln_value *value, const ln_view *view, size_t channels);

/* `count` elements of padding for `output`, as the node's steps hold them. `value` is a constant, or NULL for zero. */
linnet_status ln_make_padding(ln_lowering *l, const ln_tensor *output, const ln_tensor *value, size_t count,
                              const char **made);

#endif
