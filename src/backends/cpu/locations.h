/* Where the tensors of a partition are while it is lowered. Only lower.c and the files that it calls use this. */
#ifndef LN_BACKENDS_CPU_LOCATIONS_H
#define LN_BACKENDS_CPU_LOCATIONS_H

#include "backends/cpu/lower.h"

/* A value without a storage is not there yet. */
typedef struct ln_location {
    ln_tensor *tensor;
    ln_value value;                 /* Where it is, once computed or first read. */
    ln_value converted;             /* The same in the other precision or signedness, once a reader has needed that. */
    ln_value destination;           /* Where computing it would save a copy. */
    ln_value converted_destination; /* The same for flipping it. */
    ln_storage *own;                /* The tensor's own memory. */
    bool computed_here;
    bool in_half;   /* The node that computes it runs in float16. */
    bool as_stored; /* It computes bytes in the tensor's own signedness, which is not that of ln_q8. */
} ln_location;

/* Whether `value` is, or will be, bytes that are not ln_q8. */
static inline bool ln_is_as_stored(const ln_location *location) {
    return location->computed_here ? location->as_stored : ln_is_flipped(location->tensor);
}

/* Makes room for the tensors of the partition's nodes and of their parts. */
linnet_status ln_start_locations(ln_lowering *l);
ln_location *ln_location_of(const ln_lowering *l, const ln_tensor *tensor);

/* A dense value with the tensor's last dim as its channels, in the current precision. */
ln_value ln_value_like(const ln_lowering *l, const ln_tensor *tensor, ln_storage *storage);
/* The same in new memory. */
linnet_status ln_new_value_like(ln_lowering *l, const ln_tensor *tensor, ln_value *value);
/* The tensor's own memory, in its own signedness and precision. */
linnet_status ln_own_value(ln_lowering *l, const ln_tensor *tensor, ln_value *value);
/* Brings a computed tensor there, unless that is where it was computed. */
linnet_status ln_deliver(ln_lowering *l, const ln_tensor *tensor);

static inline void ln_set_precision(ln_lowering *l, bool half) {
    l->kernels = half ? &l->cpu->half_kernels : &l->cpu->kernels;
}

/* Takes on the precision and the signedness that were chosen for a node. */
static inline void ln_enter_node(ln_lowering *l, const ln_node *node) {
    const ln_location *output = ln_location_of(l, node->out[0]);
    ln_set_precision(l, output->in_half);
    l->as_stored = output->as_stored;
}

/* signedness.c: sets `as_stored` for the outputs of a node, whose inputs have theirs. */
void ln_choose_signedness(const ln_lowering *l, const ln_node *node);
/* precision.c: sets `in_half` for the outputs of a node, whose inputs have theirs. A fused node is `divided` if its
 * parts differ, and must then be lowered as those. */
linnet_status ln_choose_precision(ln_lowering *l, const ln_node *node, bool *divided);
/* destinations.c: sets `destination` for the outputs of the nodes. */
linnet_status ln_choose_destinations(ln_lowering *l, ln_node *const *nodes, size_t count);

#endif
