/* A plan is a segment made ready for one set of shapes: its nodes, where each runs, the compiled partitions, and the
 * place of each tensor in the frame's workspace. prepare.c makes plans, plans.c finds them again, and budget.c
 * decides how many may stay. */
#ifndef LN_RUNTIME_PLAN_H
#define LN_RUNTIME_PLAN_H

#include "runtime/frame.h"

/* Where a node runs. */
typedef struct ln_place {
    const ln_backend_instance *owner; /* NULL for an early node. */
    const char *fallback;             /* Why the preferred backend did not take it. */
    const char *kept_off_device;      /* A reason against the device that the node alone does not show. */
} ln_place;

typedef struct ln_placed_partition {
    ln_partition partition;
    ln_place *places; /* Of its nodes, which all have the same owner. */
} ln_placed_partition;

struct ln_segment_plan {
    ln_segment_plan *older;
    uint64_t serial;                   /* Its number in the frame. */
    bool compiled;                     /* Until then it has only shapes and settled values. */
    struct ln_assumption *assumptions; /* By the segment's `watched`. NULL if it is not to be used again. */
    struct ln_inferred *inferred;      /* For each output of the segment's nodes, in order. */
    ln_arena arena;                    /* Holds this struct too. */
    ln_arena attempt; /* For what backends compile. Rewound when nodes move off a device and all is compiled again. */
    size_t node_count, node_capacity; /* There is room for all fused nodes to be split again. */
    ln_node **nodes;  /* In the order in which they run. Early nodes are listed only if they are observed. */
    ln_place *places; /* By position among `nodes`. */
    size_t partition_count, step_count;
    ln_placed_partition *partitions;
    linnet_step **steps;
    ln_plan needs; /* What the backends asked for. */
    size_t workspace_bytes;
    /* An eager node on a device stays compiled while the segment has this stamp, and its inputs these values. */
    uint64_t offered_stamp;
    void **offered_values;
};

static inline bool ln_is_early(const ln_frame *frame, const ln_node *node) {
    return node->out_count && frame->settled[node->out[0]->index];
}

/* Gives the segment a plan for its current shapes: one that it has kept, or a new one that is not compiled yet. */
linnet_status ln_choose_plan(ln_frame *frame, ln_segment *segment, linnet_error *err);
/* Gives the segment an empty plan. Older ones stay at least until it is finished, so that weights which both use are
 * packed once. They also outlast a failure, since their weights may be beyond reading from the file again. */
linnet_status ln_start_plan(ln_frame *frame, ln_segment *segment, linnet_error *err);
void ln_finish_plan(ln_frame *frame, ln_segment *segment);
/* Leaves the segment without a plan in use. One that was never compiled is dropped. */
void ln_abandon_plan(ln_segment *segment);
/* Drops all but the `spared` plans that were used last, and tells whether there were any more. */
bool ln_drop_plans(ln_segment *segment, size_t spared);
/* Frees what the plan's partitions hold on a device, and leaves it with none. */
void ln_release_partitions(ln_segment_plan *plan);

/* The two stages of making the segment's plan. An eager node skips the first, and is left to its reference code. */
linnet_status ln_infer_segment(ln_frame *frame, const ln_segment *segment, linnet_error *err);
linnet_status ln_compile_segment(ln_frame *frame, ln_segment *segment, linnet_error *err);
/* For an eager node that has been inferred: gives the segment a plan with one partition if the device is the place for
 * it, and else one with none. */
linnet_status ln_offer_to_device(ln_frame *frame, ln_segment *segment, linnet_error *err);

/* Fills the plan's `places`, heeding their `kept_off_device`, and the frame's `last_reader`. A fused node may give way
 * to its parts. */
void ln_place_nodes(ln_frame *frame, const ln_segment *segment, ln_segment_plan *plan);
/* Updates the frame's hints for a plan that has been placed. */
void ln_note_sites(ln_frame *frame, const ln_segment *segment, const ln_segment_plan *plan);
/* Why a backend does not take a node that has this place, or is a part of one that has; NULL if it would. */
const char *ln_refusal(const ln_node *node, const ln_place *place, const ln_backend_instance *instance);
/* Keeps the nodes that a device's compiled partition gets wrong off it, and adds their steps to `wrong`. */
linnet_status ln_verify(ln_frame *frame, const ln_placed_partition *placed, size_t *wrong, linnet_error *err);

#endif
