/* Gives a chosen stage its memory: buffers in each thread's own for the local outputs, and the plan's for the rest. */
#include "backends/cpu/schedule/candidate.h"

/* How many inputs of the members from `first` on are the output of `producer`. */
static size_t count_readers(const ln_stage *stage, size_t producer, size_t first) {
    size_t readers = 0;
    for (size_t m = first; m < stage->member_count; m++)
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            readers += stage->members[m].producers[i] == (int)producer;
    return readers;
}

/* Whether a member's only reader can follow a ring buffer. */
static bool suits_a_ring(const ln_stage *stage, size_t producer) {
    for (size_t m = producer + 1; m < stage->member_count; m++)
        if (stage->members[m].producers[0] == (int)producer && stage->members[m].step->takes_ring)
            return count_readers(stage, producer, producer + 1) == 1;
    return false;
}

/* An earlier member whose buffer member `m` can take over; `m` if there is none. A buffer with a halo is never shared,
 * because the next band needs it. */
static size_t find_spent_buffer(const ln_stage *stage, const size_t *buffer_bytes, size_t m) {
    if (stage->members[m].has_halo)
        return m;
    for (size_t earlier = 0; earlier < m; earlier++) {
        const ln_member *owner = &stage->members[earlier];
        if (owner->local && !owner->has_halo && buffer_bytes[earlier] >= buffer_bytes[m] &&
            !count_readers(stage, earlier, m))
            return earlier;
    }
    return m;
}

/* For each member, the most pixels that any band needs. `most_pixels` starts as zeros. */
static void find_most_pixels(const ln_stage *stage, size_t *most_pixels) {
    for (size_t band = 0; band < stage->bands.count; band++) {
        ln_trace trace;
        ln_trace_band(stage, band, NULL, &trace);
        for (size_t m = 0; m < stage->member_count; m++)
            most_pixels[m] = ln_max(most_pixels[m], ln_length(trace.needed[m]));
    }
}

static size_t most_channels(const ln_stage *stage, const ln_step *step) {
    ln_cut blocks = stage->blocks;
    if (blocks.count <= 1)
        return step->channels;
    return ln_div_up(ln_div_up(blocks.extent, blocks.granule), blocks.count) * blocks.granule;
}

/* Gives the bytes that the buffers take together. */
static size_t place_local_outputs(ln_stage *stage) {
    size_t most_pixels[LN_STAGE_STEPS] = {0}, buffer_bytes[LN_STAGE_STEPS] = {0}, used = 0;
    find_most_pixels(stage, most_pixels);
    for (size_t m = 0; m < stage->member_count; m++) {
        ln_member *member = &stage->members[m];
        if (!member->local)
            continue;
        member->pitch = most_channels(stage, member->step) * member->step->out.size;
        member->ring_pixels = suits_a_ring(stage, m) ? most_pixels[m] : 0;
        buffer_bytes[m] = ln_round_up(most_pixels[m] * member->pitch, LN_ALIGNMENT);
        size_t spent = find_spent_buffer(stage, buffer_bytes, m);
        if (spent == m) {
            member->offset = used;
            used = ln_size_add(used, buffer_bytes[m]);
        } else {
            member->offset = stage->members[spent].offset;
            buffer_bytes[m] = buffer_bytes[spent];
            buffer_bytes[spent] = 0;
        }
    }
    return used;
}

/* Members run one after another, so they share it. */
static size_t scratch_bytes(const ln_stage *stage) {
    size_t most = 0;
    for (size_t m = 0; m < stage->member_count; m++)
        most = ln_max(most, stage->members[m].step->scratch_bytes);
    return ln_round_up(ln_min(most, SIZE_MAX / 2), LN_ALIGNMENT); /* A size that has overflowed must stay huge. */
}

static linnet_status use_storage(ln_storage *storage, ln_plan *plan) {
    if (!storage)
        return LINNET_OK;
    if (!storage->planned)
        return ln_plan_use(plan, storage->tensor);
    if (!storage->entry)
        storage->entry = ln_plan_memory(plan, &storage->data, storage->bytes);
    if (!storage->entry)
        return LINNET_OUT_OF_MEMORY;
    ln_plan_keep(plan, storage->entry);
    return LINNET_OK;
}

/* Tells the plan what a member reads and writes outside the threads' memory. */
static linnet_status use_storages(const ln_member *member, ln_plan *plan) {
    for (size_t i = 0; i < LN_STEP_INPUTS; i++)
        if (member->producers[i] == LN_FROM_OUTSIDE)
            LN_TRY(use_storage(member->step->in[i].value.storage, plan));
    return member->local ? LINNET_OK : use_storage(member->step->out.storage, plan);
}

linnet_status ln_lay_out_stage(ln_stage *stage, const ln_candidate *candidate, const ln_machine *machine,
                               ln_plan *plan) {
    *stage = candidate->stage;
    LN_NEW(stage->members, plan->arena, stage->member_count, plan->err);
    ln_copy(stage->members, candidate->members, stage->member_count * sizeof(ln_member));

    size_t threads = stage->parallel ? machine->threads : 1;
    stage->scratch_offset = place_local_outputs(stage);
    stage->thread_bytes = ln_size_add(stage->scratch_offset, scratch_bytes(stage));
    if (!ln_plan_memory(plan, &stage->memory, ln_size_mul(threads, stage->thread_bytes)))
        return LINNET_OUT_OF_MEMORY;
    if (candidate->has_halo && stage->bands.count > 1) {
        stage->held = ln_arena_alloc_bulk(plan->arena, threads * sizeof(ln_held), plan->err);
        if (!stage->held)
            return LINNET_OUT_OF_MEMORY;
        memset(stage->held, 0, threads * sizeof(ln_held));
    }

    for (size_t m = 0; m < stage->member_count; m++) {
        stage->members[m].step->listing->stage = plan->moment;
        LN_TRY(use_storages(&stage->members[m], plan));
    }
    ln_plan_advance(plan);
    return LINNET_OK;
}
