/* Runs stages, tile by tile. */
#include "backends/cpu/schedule/stage.h"

/* ---- Which pixels a band needs ---- */

/* The smallest span that covers both. */
static ln_span hull(ln_span a, ln_span b) {
    if (!ln_length(a) || !ln_length(b))
        return ln_length(a) ? a : b;
    return (ln_span){ln_min(a.first, b.first), ln_max(a.end, b.end)};
}

/* The pixels of an input from which a step computes `pixels` of its output. */
static ln_span pixels_read(const ln_step *step, const ln_operand *input, ln_span pixels) {
    switch (input->reach) {
    case LN_SAME_PIXELS: return pixels;
    case LN_SOME_PIXELS: return step->reach(step, pixels);
    default: return (ln_span){0, input->value.pixels};
    }
}

/* What is left of `needed` if its start is held. */
static ln_span not_held(ln_span needed, ln_span held) {
    if (held.first <= needed.first && needed.first < held.end)
        needed.first = ln_min(held.end, needed.end);
    return needed;
}

void ln_trace_band(const ln_stage *stage, size_t band, const ln_held *held, ln_trace *trace) {
    ln_span pixels = ln_cut_part(stage->bands, band);
    for (size_t m = 0; m < stage->member_count; m++)
        trace->needed[m] = stage->members[m].has_halo ? (ln_span){0, 0} : pixels;
    /* From the last member back, each asks its producers for the inputs of what it must compute. */
    for (size_t m = stage->member_count; m-- > 0;) {
        const ln_member *member = &stage->members[m];
        ln_span missing = held && member->has_halo ? not_held(trace->needed[m], held->pixels[m]) : trace->needed[m];
        trace->missing[m] = missing;
        for (size_t i = 0; ln_length(missing) && i < LN_STEP_INPUTS; i++) {
            int producer = member->producers[i];
            if (producer != LN_FROM_OUTSIDE)
                trace->needed[producer] =
                    hull(trace->needed[producer], pixels_read(member->step, &member->step->in[i], missing));
        }
    }
}

/* ---- Where the pixels are. Steps are given the address that pixel 0 would have. ---- */

static ln_target locate_in_storage(const ln_value *value, size_t channel) {
    char *base = value->storage->tensor ? value->storage->tensor->data : value->storage->data;
    return (ln_target){base + value->offset + channel * value->size, value->pitch};
}

/* The pixel at the front of a local buffer that holds `needed`. */
static size_t front_pixel(const ln_member *member, ln_span needed) {
    return member->ring_pixels ? needed.first / member->ring_pixels * member->ring_pixels : needed.first;
}

/* The first pixel that wraps around to the front of a ring buffer. */
static size_t ring_end(const ln_member *member, ln_span needed) {
    return member->ring_pixels ? front_pixel(member, needed) + member->ring_pixels : SIZE_MAX;
}

/* The address may lie outside the buffer, where pointer arithmetic is undefined. */
static ln_target locate_in_buffer(const ln_member *member, char *buffer, ln_span needed) {
    return (ln_target){(char *)((uintptr_t)buffer - front_pixel(member, needed) * member->pitch), member->pitch};
}

/* Moves the pixels that are held and still needed to the front of a local buffer. */
static void keep_halo(const ln_member *member, char *buffer, ln_span held, ln_span needed, ln_span missing) {
    if (!member->ring_pixels && missing.first > needed.first && needed.first > held.first)
        memmove(buffer, buffer + (needed.first - held.first) * member->pitch,
                (missing.first - needed.first) * member->pitch);
}

/* `outputs` says where the earlier members' are. */
static void locate_inputs(const ln_stage *stage, const ln_member *member, const ln_trace *trace,
                          const ln_target *outputs, ln_tile *tile) {
    for (size_t i = 0; i < LN_STEP_INPUTS; i++) {
        const ln_operand *input = &member->step->in[i];
        ln_target place = {0};
        if (member->producers[i] != LN_FROM_OUTSIDE)
            place = outputs[member->producers[i]];
        else if (input->value.storage)
            place = locate_in_storage(&input->value, input->same_channels ? tile->channels.first : 0);
        tile->in[i] = (ln_source){place.data, place.pitch};
    }
    tile->ring_end = SIZE_MAX;
    tile->ring_bytes = 0;
    if (member->producers[0] != LN_FROM_OUTSIDE) {
        const ln_member *producer = &stage->members[member->producers[0]];
        tile->ring_end = ring_end(producer, trace->needed[member->producers[0]]);
        tile->ring_bytes = producer->ring_pixels * producer->pitch;
    }
}

/* ---- Running ---- */

/* Computes the missing pixels, in two calls if they wrap around the end of a ring buffer. */
static void run_member(const ln_member *member, ln_span needed, ln_span missing, ln_tile *tile) {
    const ln_step *step = member->step;
    size_t wrap = ln_max(ln_min(ring_end(member, needed), missing.end), missing.first);
    tile->pixels = (ln_span){missing.first, wrap};
    if (ln_length(tile->pixels))
        step->run(step, tile);
    tile->pixels = (ln_span){wrap, missing.end};
    tile->out.data = (char *)((uintptr_t)tile->out.data - member->ring_pixels * member->pitch);
    if (ln_length(tile->pixels))
        step->run(step, tile);
}

/* Tasks go through all bands of one block, and then on to the next block. */
static void run_tile(void *context, size_t task, size_t thread) {
    const ln_stage *stage = context;
    if (ln_must_stop(stage->run->watch))
        return;
    size_t band = task % stage->bands.count;
    ln_span block = ln_cut_part(stage->blocks, task / stage->bands.count);
    char *memory = (char *)stage->memory + thread * stage->thread_bytes;
    bool timed = stage->run->profile && thread == 0;

    ln_held *held = stage->held ? &stage->held[thread] : NULL;
    bool holds_band_before = held && band > 0 && held->serial == stage->serial && held->next_task == task;
    ln_trace trace;
    ln_trace_band(stage, band, holds_band_before ? held : NULL, &trace);

    ln_target outputs[LN_STAGE_STEPS];
    ln_tile tile = {.round = stage->round, .scratch = memory + stage->scratch_offset, .profiled = stage->run->profile};
    for (size_t m = 0; m < stage->member_count; m++) {
        const ln_member *member = &stage->members[m];
        ln_step *step = member->step;
        ln_span needed = trace.needed[m], missing = trace.missing[m];
        tile.channels = stage->blocks.count > 1 ? block : (ln_span){0, step->channels};
        if (member->local) {
            if (holds_band_before)
                keep_halo(member, memory + member->offset, held->pixels[m], needed, missing);
            outputs[m] = locate_in_buffer(member, memory + member->offset, needed);
        } else {
            outputs[m] = locate_in_storage(&step->out, step->opaque ? 0 : tile.channels.first);
        }
        if (held)
            held->pixels[m] = needed;
        if (!ln_length(missing))
            continue;

        locate_inputs(stage, member, &trace, outputs, &tile);
        tile.out = outputs[m];
        uint64_t start = timed ? ln_now() : 0;
        run_member(member, needed, missing, &tile);
        if (timed)
            step->sampled_ns += ln_now() - start;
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
        if (step->list_work)
            step->list_work(step);
    }
}

/* The stage has just this step, since it is opaque. */
static linnet_status run_alone(const ln_stage *stage, const ln_run *run) {
    const ln_step *step = stage->members[0].step;
    ln_tile tile = {.pixels = {0, step->pixels}, .out = locate_in_storage(&step->out, 0)};
    for (size_t i = 0; i < LN_STEP_INPUTS; i++)
        if (step->in[i].value.storage)
            tile.in[i] = (ln_source){locate_in_storage(&step->in[i].value, 0).data, step->in[i].value.pitch};
    return step->run_alone(step, &tile, run->err);
}

static linnet_status run_stage(ln_stage *stage, linnet_pool *workers, const ln_run *run) {
    if (stage->calls && !run->profile) {
        ln_make_calls(stage);
        return ln_poll(run);
    }
    uint64_t start = run->profile ? ln_now() : 0;
    stage->serial++;
    stage->run = run;
    for (stage->round = 0; stage->round < ln_round_count(stage); stage->round++) {
        if (stage->members[0].step->run_alone)
            LN_TRY(run_alone(stage, run));
        else
            ln_parallel(stage->parallel ? workers : NULL, stage->bands.count * stage->blocks.count, run_tile, stage);
        LN_TRY(ln_poll(run)); /* Tiles were skipped if this fails. */
    }
    if (run->profile)
        share_time(stage, ln_now() - start);
    return LINNET_OK;
}

linnet_status ln_run_schedule(const ln_schedule *schedule, linnet_pool *pool, const ln_run *run) {
    enum { CYCLES_PER_NANOSECOND = 3 };
    uint64_t work_ns = (uint64_t)fmin(schedule->cycles / CYCLES_PER_NANOSECOND, UINT32_MAX);
    bool shared = schedule->parallel && ln_pool_is_worth_waking(pool, ln_now(), work_ns);
    linnet_pool *workers = shared ? ln_pool_acquire(pool) : NULL;
    linnet_status status = LINNET_OK;
    for (size_t i = 0; status == LINNET_OK && i < schedule->stage_count; i++)
        status = run_stage(&schedule->stages[i], workers, run);
    ln_pool_release(workers);
    if (schedule->parallel)
        ln_pool_note_busy(pool, ln_now());
    return status;
}
