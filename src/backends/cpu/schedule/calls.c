/* A stage of one tile is worked out beforehand, down to the calls of its steps. In a model that takes microseconds,
 * finding each tile's place again would cost as much as the steps. */
#include "backends/cpu/schedule/stage.h"

/* What `base` points to may change from run to run. */
typedef struct address {
    void *const *base;
    size_t offset;
} address;

typedef struct ln_call {
    ln_tile tile;
    address in[LN_STEP_INPUTS], out;
    size_t input_count;
} ln_call;

static char *resolve(address a) { return a.base ? (char *)*a.base + a.offset : NULL; }

static address in_storage(const ln_value *value) {
    ln_storage *storage = value->storage;
    return (address){!storage ? NULL : storage->tensor ? &storage->tensor->data : &storage->data, value->offset};
}

static void plan_call(const ln_stage *stage, size_t m, ln_span pixels, ln_call *calls) {
    const ln_member *member = &stage->members[m];
    const ln_step *step = member->step;
    ln_call *call = &calls[m];
    call->tile = (ln_tile){.pixels = pixels, .channels = {0, step->channels}, .ring_end = SIZE_MAX};
    call->out = member->local ? (address){&stage->memory, member->offset} : in_storage(&step->out);
    call->tile.out.pitch = member->local ? member->pitch : step->out.pitch;
    for (size_t i = 0; i < LN_STEP_INPUTS; i++) {
        const ln_call *producer = member->producers[i] == LN_FROM_OUTSIDE ? NULL : &calls[member->producers[i]];
        call->in[i] = producer ? producer->out : in_storage(&step->in[i].value);
        call->tile.in[i].pitch = producer ? producer->tile.out.pitch : step->in[i].value.pitch;
        if (call->in[i].base)
            call->input_count = i + 1;
    }
}

linnet_status ln_plan_calls(ln_stage *stage, ln_plan *plan) {
    if (stage->bands.count * stage->blocks.count * ln_round_count(stage) > 1 || ln_last_step(stage)->run_alone)
        return LINNET_OK;
    ln_trace trace;
    ln_trace_band(stage, 0, NULL, &trace);
    for (size_t m = 0; m < stage->member_count; m++) /* Only then does each local buffer start with pixel 0. */
        if (trace.needed[m].first || !trace.needed[m].end)
            return LINNET_OK;
    LN_NEW(stage->calls, plan->arena, stage->member_count, plan->err);
    for (size_t m = 0; m < stage->member_count; m++)
        plan_call(stage, m, trace.needed[m], stage->calls);
    return LINNET_OK;
}

void ln_make_calls(const ln_stage *stage) {
    for (size_t m = 0; m < stage->member_count; m++) {
        ln_call *call = &stage->calls[m];
        for (size_t i = 0; i < call->input_count; i++)
            call->tile.in[i].data = resolve(call->in[i]);
        call->tile.out.data = resolve(call->out);
        call->tile.scratch = (char *)stage->memory + stage->scratch_offset;
        stage->members[m].step->run(stage->members[m].step, &call->tile);
    }
}
