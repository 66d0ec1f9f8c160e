/* Runs stages, tile by tile. */
#include "backends/cpu/schedule.h"

static ln_span hull(ln_span a, ln_span b) {
    return !ln_length(a) ? b : !ln_length(b) ? a : (ln_span){ln_min(a.first, b.first), ln_max(a.end, b.end)};
}

void ln_trace_tile(const ln_stage *stage, ln_span tile, const ln_span *held, ln_span *needed, ln_span *missing) {
    for (size_t m = 0; m < stage->member_count; m++)
        needed[m] = stage->members[m].aligned ? tile : (ln_span){0, 0};
    for (size_t m = stage->member_count; m-- > 0;) {
        const ln_member *member = &stage->members[m];
        ln_span work = needed[m];
        if (held && !member->aligned && held[m].first <= work.first && work.first < held[m].end)
            work.first = ln_min(held[m].end, work.end);
        missing[m] = work;
        for (size_t i = 0; ln_length(work) && i < LN_STEP_INPUTS; i++) {
            int producer = member->producers[i];
            if (producer < 0)
                continue;
            const ln_operand *input = &member->step->in[i];
            ln_span reached = input->reach == LN_SAME_PIXELS   ? work
                              : input->reach == LN_SOME_PIXELS ? member->step->reach(member->step, work)
                                                               : (ln_span){0, input->value.pixels};
            needed[producer] = hull(needed[producer], reached);
        }
    }
}

static ln_target locate(const ln_value *value, size_t channel) {
    char *base = value->storage->tensor ? value->storage->tensor->data : value->storage->data;
    return (ln_target){base + value->offset + channel * value->size, value->pitch};
}

/* Moves what is still needed to the front of a local buffer, and gives the address that pixel 0 would have. */
static ln_target slide(const ln_member *member, char *memory, ln_span held, ln_span needed, ln_span missing) {
    char *buffer = memory + member->offset;
    if (member->ring)
        return (ln_target){(char *)((uintptr_t)buffer - needed.first / member->ring * member->ring * member->pitch),
                           member->pitch};
    if (missing.first > needed.first && needed.first > held.first)
        memmove(buffer, buffer + (needed.first - held.first) * member->pitch,
                (missing.first - needed.first) * member->pitch);
    return (ln_target){(char *)((uintptr_t)buffer - needed.first * member->pitch), member->pitch};
}

/* The first pixel of a span that is back at the start of the ring. */
static size_t ring_end(const ln_member *member, ln_span needed) {
    return member->ring ? (needed.first / member->ring + 1) * member->ring : SIZE_MAX;
}

static void run_member(const ln_stage *stage, size_t m, const ln_target *outputs, const ln_span *needed, ln_tile *tile,
                       bool timed) {
    const ln_member *member = &stage->members[m];
    ln_step *step = member->step;
    for (size_t i = 0; i < LN_STEP_INPUTS; i++) {
        const ln_operand *input = &step->in[i];
        ln_target place = member->producers[i] >= 0 ? outputs[member->producers[i]]
                          : input->value.storage
                              ? locate(&input->value, input->same_channels ? tile->channels.first : 0)
                              : (ln_target){0};
        tile->in[i] = (ln_source){place.data, place.pitch};
    }
    tile->out = outputs[m];
    uint64_t start = timed ? ln_now() : 0;
    const ln_member *source = member->producers[0] >= 0 ? &stage->members[member->producers[0]] : NULL;
    tile->ring_end = source ? ring_end(source, needed[member->producers[0]]) : SIZE_MAX;
    tile->ring_bytes = source ? source->ring * source->pitch : 0;
    size_t end = tile->pixels.end, turn = ln_max(ln_min(ring_end(member, needed[m]), end), tile->pixels.first);
    tile->pixels.end = turn;
    if (ln_length(tile->pixels))
        step->run(step, tile);
    tile->pixels = (ln_span){turn, end};
    tile->out.data = (char *)((uintptr_t)tile->out.data - member->ring * member->pitch);
    if (ln_length(tile->pixels))
        step->run(step, tile);
    if (timed)
        step->sampled_ns += ln_now() - start;
}

static void run_tile(void *context, size_t task, size_t thread) {
    const ln_stage *stage = context;
    if (ln_must_stop(stage->run->watch))
        return;
    char *memory = (char *)stage->memory + thread * stage->thread_bytes;
    ln_held *held = stage->sliding ? &stage->held[thread] : NULL;
    bool continues = held && held->serial == stage->serial && held->next_task == task && task % stage->pixels.count;
    ln_span needed[LN_STAGE_STEPS], missing[LN_STAGE_STEPS];
    ln_trace_tile(stage, ln_cut_part(stage->pixels, task % stage->pixels.count), continues ? held->pixels : NULL,
                  needed, missing);

    ln_span block = ln_cut_part(stage->channels, task / stage->pixels.count);
    ln_target outputs[LN_STAGE_STEPS];
    ln_tile tile = {.round = stage->round, .scratch = memory + stage->scratch_offset};
    for (size_t m = 0; m < stage->member_count; m++) {
        const ln_member *member = &stage->members[m];
        const ln_step *step = member->step;
        tile.pixels = missing[m];
        tile.channels = stage->channels.count > 1 ? block : (ln_span){0, step->channels};
        outputs[m] = member->local
                         ? slide(member, memory, continues ? held->pixels[m] : needed[m], needed[m], missing[m])
                         : locate(&step->out, step->opaque ? 0 : tile.channels.first);
        if (ln_length(tile.pixels))
            run_member(stage, m, outputs, needed, &tile, stage->run->profile && thread == 0);
        if (held)
            held->pixels[m] = needed[m];
    }
    if (held) {
        held->serial = stage->serial;
        held->next_task = task + 1;
    }
}

/* The stage's time is shared among its steps as the calling thread's was. */
static void share_time(const ln_stage *stage, uint64_t elapsed) {
    double sampled = 0;
    for (size_t m = 0; m < stage->member_count; m++)
        sampled += (double)++stage->members[m].step->sampled_ns;
    for (size_t m = 0; m < stage->member_count; m++) {
        ln_step *step = stage->members[m].step;
        step->listing->nanoseconds += (uint64_t)((double)elapsed * (double)step->sampled_ns / sampled);
        step->sampled_ns = 0;
    }
}

static linnet_status run_stage(ln_stage *stage, linnet_pool *workers, const ln_run *run) {
    uint64_t start = run->profile ? ln_now() : 0;
    stage->serial++;
    stage->run = run;
    for (stage->round = 0; stage->round < stage->members[0].step->rounds; stage->round++) {
        ln_parallel(stage->parallel ? workers : NULL, stage->pixels.count * stage->channels.count, run_tile, stage);
        LN_TRY(ln_poll(run)); /* Tiles were skipped if this fails. */
    }
    if (run->profile)
        share_time(stage, ln_now() - start);
    return LINNET_OK;
}

linnet_status ln_run_schedule(const ln_schedule *schedule, linnet_pool *pool, const ln_run *run) {
    linnet_pool *workers = schedule->parallel ? ln_pool_acquire(pool) : NULL;
    linnet_status status = LINNET_OK;
    for (size_t i = 0; status == LINNET_OK && i < schedule->stage_count; i++)
        status = run_stage(&schedule->stages[i], workers, run);
    ln_pool_release(workers);
    return status;
}
