/* Chooses the stages: each run of up to LN_STAGE_STEPS steps gets a rough cost for each way of cutting it, and dynamic
 * programming finds the cheapest division of the whole list. Costs are in cycles. */
#include "backends/cpu/schedule.h"

/* Cycles for a byte that is written and later read: within a core's cache, between cores, in the cache that they
 * share, which is taken to be eight times as large, and beyond that. */
#define NEAR_BYTE (1.0 / 48)
#define SHARED_BYTE (1.0 / 16)
#define FAR_BYTE (1.0 / 8)
#define MAIN_MEMORY_BYTE (1.0 / 3)
/* Weights that fit the cache are read once, in order, and mostly arrive while the multiplies run. */
#define WEIGHT_BYTE (1.0 / 64)
/* An input that every thread reads whole was just written by all of them, and each has to wait for it. */
#define SPREAD_FACTOR 3

enum {
    MEETING_CYCLES = 3000, /* Threads starting and ending a stage together. */
    CALL_CYCLES = 150,     /* One step on one tile. */
    FIRST_LEVEL_BYTES = 24 * 1024,
    LONGEST_TILE_CYCLES = 250000000, /* A run can be stopped only between tiles. */
    TILES_PER_THREAD = 4             /* Enough for a fast thread to relieve a slow one. */
};

/* A run of steps being tried as a stage. */
typedef struct trial {
    ln_stage stage;
    ln_member members[LN_STAGE_STEPS];
    bool bands, blocks; /* Whether its pixels, and its channels, can be cut. */
    bool reaching;      /* Whether any member is not aligned. */

    double cycles, weight_bytes, local_bytes, largest_local, kept_bytes, spread_bytes;
} trial;

/* Finds the member that computes an input. False if the input depends on the stage in a way that tiles cannot follow.
 */
static bool link_input(trial *t, size_t consumer, size_t i) {
    const ln_operand *input = &t->members[consumer].step->in[i];
    t->members[consumer].producers[i] = -1;
    for (size_t m = 0; input->value.storage && m < consumer; m++) {
        const ln_value *output = &t->members[m].step->out;
        if (output->storage != input->value.storage)
            continue;
        if (output->storage->writer_count > 1 || !ln_same_value(output, &input->value))
            return false;
        t->members[consumer].producers[i] = (int)m;
        t->bands &= input->reach != LN_ALL_PIXELS;
        t->blocks &= input->same_channels;
    }
    return true;
}

static bool link_members(trial *t, ln_step *const *steps, size_t count) {
    t->stage = (ln_stage){.member_count = count, .members = t->members};
    t->bands = t->blocks = true;
    for (size_t m = 0; m < count; m++) {
        t->members[m] = (ln_member){.step = steps[m], .aligned = true};
        t->blocks &= steps[m]->channel_granule && steps[m]->channels == steps[0]->channels;
        if (steps[m]->opaque && count > 1)
            return false;
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (!link_input(t, m, i))
                return false;
        /* A variable may be overwritten by a step that follows its reader. */
        for (size_t earlier = 0; earlier < m; earlier++)
            for (size_t i = 0; i < LN_STEP_INPUTS; i++)
                if (steps[earlier]->in[i].value.storage == steps[m]->out.storage)
                    return false;
    }
    return t->bands || t->blocks;
}

/* `end` is the number of the stage's last step. */
static bool classify_members(trial *t, size_t end) {
    size_t count = t->stage.member_count, pixels = t->members[count - 1].step->pixels;
    t->reaching = false;

    t->cycles = t->weight_bytes = t->local_bytes = t->largest_local = t->kept_bytes = t->spread_bytes = 0;
    for (size_t m = count; m-- > 0;) {
        ln_member *member = &t->members[m];
        const ln_step *step = member->step;
        const ln_storage *output = step->out.storage;
        member->local = output->planned && output->writer_count == 1 && output->last_reader > output->last_writer &&
                        output->last_reader <= end;
        if (member->aligned && step->pixels != pixels)
            return false;
        /* What is reached for is computed only in part, and by several threads, so it cannot also be an output. */
        if (!member->aligned && !member->local)
            return false;
        t->reaching |= !member->aligned;
        for (size_t i = 0; i < LN_STEP_INPUTS; i++) {
            if (member->producers[i] >= 0)
                t->members[member->producers[i]].aligned &= member->aligned && step->in[i].reach == LN_SAME_PIXELS;
            else if (i == 0 && !step->in[i].same_channels)
                t->spread_bytes += (double)ln_value_bytes(&step->in[i].value);
        }
        t->largest_local = fmax(t->largest_local, member->local ? (double)ln_value_bytes(&step->out) : 0);
        t->cycles += step->cycles;
        t->weight_bytes += (double)step->weight_bytes;
        *(member->local ? &t->local_bytes : &t->kept_bytes) += (double)ln_value_bytes(&step->out);
    }
    return true;
}

static ln_cut deal(size_t extent, size_t granule, double wanted, size_t threads) {
    size_t granules = ln_div_up(extent, granule), count = (size_t)fmin(fmax(ceil(wanted), 1), (double)granules);
    return (ln_cut){extent, granule, ln_min(ln_round_up(count, threads), granules)};
}

static size_t pixel_granule(const trial *t, size_t threads) {
    size_t pixels = t->members[t->stage.member_count - 1].step->pixels, row = 0;
    for (size_t m = 0; m < t->stage.member_count; m++)
        if (t->members[m].aligned)
            row = ln_max(row, t->members[m].step->row_pixels);

    if (row && (t->reaching || pixels / row >= 4 * threads))
        return row;
    return !t->weight_bytes ? 1 : pixels >= (size_t)16 * LN_GEMM_ROWS ? LN_GEMM_ROWS : 6;
}

static double least_tiles(const trial *t) {
    return t->cycles / (double)t->members[0].step->rounds / LONGEST_TILE_CYCLES;
}

static void cut_into_bands(trial *t, const ln_machine *machine, size_t threads) {
    const ln_step *last = t->members[t->stage.member_count - 1].step;
    double cache = (double)machine->cache_bytes, pixels = (double)last->pixels;
    /* Without windows, local buffers are used again, and about two are alive at a time. */
    double for_cache =
        t->reaching ? t->local_bytes / (cache / 4) : fmin(t->local_bytes, 2 * t->largest_local) / FIRST_LEVEL_BYTES;
    double wanted = fmax(for_cache, threads > 1 ? fmin((double)(threads * TILES_PER_THREAD), t->cycles / 10000) : 1);
    /* Weights are read once for each band, so a band needs enough pixels to pay for that. */
    if (t->weight_bytes > FIRST_LEVEL_BYTES)
        wanted = fmin(wanted, pixels / (t->weight_bytes > cache / 2 ? 96 : 48));
    t->stage.pixels = deal(last->pixels, pixel_granule(t, threads), fmax(wanted, least_tiles(t)), threads);
    t->stage.channels = (ln_cut){last->channels, 1, 1};
}

static void cut_into_blocks(trial *t, const ln_machine *machine, size_t threads) {
    const ln_step *last = t->members[t->stage.member_count - 1].step;
    size_t granule = 1;
    for (size_t m = 0; m < t->stage.member_count; m++)
        granule = ln_max(granule, t->members[m].step->channel_granule);
    double wanted = fmax(t->local_bytes / ((double)machine->cache_bytes / 4), least_tiles(t));
    if (threads > 1 && last->rounds == 1)
        wanted = fmax(wanted, fmin((double)(2 * threads), t->cycles / 20000));
    ln_cut blocks = t->stage.channels = deal(last->channels, granule, wanted, threads);
    bool uneven = blocks.count < threads || (blocks.count % threads && blocks.count < 4 * threads);
    /* A picture may be so large that even the narrowest blocks need bands. */
    double bands = wanted / (double)blocks.count;
    if (t->bands && bands > 2)
        t->stage.pixels = deal(last->pixels, pixel_granule(t, threads), bands, threads);
    else if (t->bands && !t->reaching && uneven)
        t->stage.pixels = deal(last->pixels, pixel_granule(t, threads), 1, threads);
    else
        t->stage.pixels = (ln_cut){last->pixels, 1, 1};
}

/* The share of the work that falls to the busiest thread. */
static double busiest_share(const ln_stage *stage, size_t threads) {
    ln_cut cut = stage->channels.count > 1 ? stage->channels : stage->pixels;
    if (stage->channels.count > 1 && stage->pixels.count > 1)
        return 1.05 / (double)ln_min(threads, stage->channels.count * stage->pixels.count);
    size_t granules = ln_div_up(ln_div_up(cut.extent, cut.granule), ln_min(threads, cut.count));
    return fmin(1, (double)(granules * cut.granule) / (double)cut.extent);
}

/* The cycles that a thread spends on pixels that its neighbour also computes, and the bytes that bands share. */
static double overlap_cycles(const trial *t, size_t threads, double *shared_bytes) {
    ln_span needed[2][LN_STAGE_STEPS], missing[LN_STAGE_STEPS];
    size_t middle = t->stage.pixels.count / 2;
    ln_trace_tile(&t->stage, ln_cut_part(t->stage.pixels, middle - 1), NULL, needed[0], missing);
    ln_trace_tile(&t->stage, ln_cut_part(t->stage.pixels, middle), NULL, needed[1], missing);
    double cycles = 0;
    for (size_t m = 0; m < t->stage.member_count; m++) {
        const ln_step *step = t->members[m].step;
        double shared = fmax(0, (double)needed[0][m].end - (double)needed[1][m].first) / (double)step->pixels;
        cycles += shared * step->cycles * (threads > 2 ? 1.2 : threads == 2 ? 0.7 : 0);
        *shared_bytes += shared * (double)ln_value_bytes(&step->out);
    }
    return cycles;
}

static double estimate(const trial *t, const ln_machine *machine, size_t threads) {
    const ln_stage *stage = &t->stage;
    double cache = (double)machine->cache_bytes, share = busiest_share(stage, threads), shared_bytes = 0;
    double bands = (double)stage->pixels.count, blocks = (double)stage->channels.count;
    double overlap = t->reaching && bands > 1 ? overlap_cycles(t, threads, &shared_bytes) : 0;
    double footprint = t->local_bytes / (bands * blocks) + shared_bytes / blocks;
    double usual_byte = threads > 1 ? SHARED_BYTE : NEAR_BYTE;

    double moved = t->kept_bytes * (t->kept_bytes > 8 * cache           ? MAIN_MEMORY_BYTE
                                    : t->kept_bytes * share > cache / 2 ? FAR_BYTE
                                                                        : usual_byte) +
                   t->local_bytes * (footprint > cache / 2               ? FAR_BYTE
                                     : footprint > 2 * FIRST_LEVEL_BYTES ? NEAR_BYTE / 2
                                                                         : 0) +
                   shared_bytes * bands * NEAR_BYTE;
    /* Each thread fetches the weights of its channels, and again for each band if they do not stay in its cache. */
    double block_weights = t->weight_bytes / blocks;
    double weights =
        block_weights * (block_weights + footprint > cache * 0.6 ? bands * blocks * share : ceil(blocks * share));
    /* With blocks, each thread reads all of an input that has other channels. */
    double spread = blocks > 1 ? t->spread_bytes * (t->spread_bytes > cache / 2 ? blocks * share * FAR_BYTE
                                                                                : usual_byte * (1 - share))
                               : 0;
    double calls = bands * blocks * (double)stage->member_count * CALL_CYCLES;
    double rounds = (double)stage->members[0].step->rounds;
    return (t->cycles + moved + calls * rounds) * share + overlap +
           weights * (t->weight_bytes > cache * 0.6 ? SHARED_BYTE : WEIGHT_BYTE) + spread * SPREAD_FACTOR +
           (threads > 1 ? MEETING_CYCLES * rounds : 0);
}

/* Gives the stage the best cut, and its cost. */
static double choose_cut(trial *t, const ln_machine *machine) {
    double best = INFINITY;
    ln_stage chosen = t->stage;
    for (size_t threads = machine->threads;; threads = 1) {
        for (int blocks = 0; blocks < 2; blocks++) {
            if (!(blocks ? t->blocks : t->bands))
                continue;
            (blocks ? cut_into_blocks : cut_into_bands)(t, machine, threads);
            t->stage.parallel = threads > 1 && t->stage.pixels.count * t->stage.channels.count > 1;
            double cost = estimate(t, machine, threads);
            if (cost < best) {
                best = cost;
                chosen = t->stage;
            }
        }
        if (threads == 1 || best < t->cycles)
            break;
    }
    t->stage = chosen;
    return best;
}

static double try_stage(trial *t, ln_step *const *steps, size_t first, size_t end, const ln_machine *machine) {
    if (!link_members(t, steps + first, end - first) || !classify_members(t, end))
        return INFINITY;
    double cost = choose_cut(t, machine), tiles = (double)t->stage.pixels.count * (double)t->stage.channels.count;
    /* A step by itself can be cut finer than whole rows. */
    return end > first + 1 && least_tiles(t) > 4 * tiles ? INFINITY : cost;
}

/* Whether a member's local output is of no more use from member `now` on, in this tile or the next. */
static bool is_spent(const ln_stage *stage, size_t member, size_t now) {
    for (size_t m = now; m < stage->member_count; m++)
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (stage->members[m].producers[i] == (int)member)
                return false;
    return stage->members[member].local && stage->members[member].aligned;
}

static bool suits_a_ring(const ln_stage *stage, size_t member) {
    size_t readers = 0;
    bool taken = false;
    for (size_t m = member + 1; m < stage->member_count; m++)
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (stage->members[m].producers[i] == (int)member) {
                readers++;
                taken = i == 0 && stage->members[m].step->takes_ring;
            }
    return readers == 1 && taken;
}

static void lay_out_thread_memory(ln_stage *stage) {
    size_t most_pixels[LN_STAGE_STEPS] = {0}, room[LN_STAGE_STEPS] = {0}, scratch = 0, used = 0;
    for (size_t i = 0; i < stage->pixels.count; i++) {
        ln_span needed[LN_STAGE_STEPS], missing[LN_STAGE_STEPS];
        ln_trace_tile(stage, ln_cut_part(stage->pixels, i), NULL, needed, missing);
        for (size_t m = 0; m < stage->member_count; m++)
            most_pixels[m] = ln_max(most_pixels[m], ln_length(needed[m]));
    }
    ln_cut blocks = stage->channels;
    size_t widest = ln_div_up(ln_div_up(blocks.extent, blocks.granule), blocks.count) * blocks.granule;
    for (size_t m = 0; m < stage->member_count; m++) {
        ln_member *member = &stage->members[m];
        scratch = ln_max(scratch, member->step->scratch_bytes);
        stage->sliding |= !member->aligned && stage->pixels.count > 1;
        if (!member->local)
            continue;

        member->pitch = (blocks.count > 1 ? widest : member->step->channels) * member->step->out.size;
        member->ring = suits_a_ring(stage, m) ? most_pixels[m] : 0;
        room[m] = ln_round_up(most_pixels[m] * member->pitch, LN_ALIGNMENT);
        size_t donor = 0;
        while (donor < m && !(member->aligned && room[donor] >= room[m] && is_spent(stage, donor, m)))
            donor++;
        member->offset = donor < m ? stage->members[donor].offset : used;
        if (donor == m) {
            used = ln_size_add(used, room[m]);
        } else {
            room[m] = room[donor];
            room[donor] = 0;
        }
    }
    stage->scratch_offset = used;
    stage->thread_bytes = ln_size_add(used, ln_round_up(ln_min(scratch, SIZE_MAX / 2), LN_ALIGNMENT));
}

static linnet_status use_storage(ln_storage *storage, ln_plan *plan) {
    if (!storage || !storage->planned)
        return storage ? ln_plan_use(plan, storage->tensor) : LINNET_OK;
    if (!storage->entry)
        storage->entry = ln_plan_memory(plan, &storage->data, storage->bytes);
    if (!storage->entry)
        return LINNET_OUT_OF_MEMORY;
    ln_plan_keep(plan, storage->entry);
    return LINNET_OK;
}

static linnet_status commit_stage(ln_stage *stage, const trial *t, const ln_machine *machine, ln_plan *plan) {
    *stage = t->stage;
    LN_NEW(stage->members, plan->arena, stage->member_count, plan->err);
    ln_copy(stage->members, t->members, stage->member_count * sizeof(ln_member));
    lay_out_thread_memory(stage);
    size_t threads = stage->parallel ? machine->threads : 1;
    if (!ln_plan_memory(plan, &stage->memory, ln_size_mul(threads, stage->thread_bytes)))
        return LINNET_OUT_OF_MEMORY;
    if (stage->sliding) {
        stage->held = ln_arena_alloc_bulk(plan->arena, threads * sizeof(ln_held), plan->err);
        if (!stage->held)
            return LINNET_OUT_OF_MEMORY;
        memset(stage->held, 0, threads * sizeof(ln_held));
    }
    for (size_t m = 0; m < stage->member_count; m++) {
        const ln_member *member = &stage->members[m];
        member->step->listing->stage = plan->moment;
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (member->producers[i] < 0)
                LN_TRY(use_storage(member->step->in[i].value.storage, plan));
        if (!member->local)
            LN_TRY(use_storage(member->step->out.storage, plan));
    }
    ln_plan_advance(plan);
    return LINNET_OK;
}

static void trace_storages(ln_step *const *steps, size_t count) {
    for (size_t s = 0; s < count; s++) {
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (steps[s]->in[i].value.storage)
                steps[s]->in[i].value.storage->last_reader = s + 1;
        steps[s]->out.storage->writer_count++;
        steps[s]->out.storage->last_writer = s + 1;
    }
}

linnet_status ln_schedule_steps(ln_schedule *schedule, ln_step *first, const ln_machine *machine, ln_plan *plan) {
    size_t count = 0;
    for (const ln_step *step = first; step; step = step->next)
        count++;
    ln_step **steps;
    struct {
        double cost;        /* Of the steps from here on. */
        size_t end, stages; /* Where the stage that starts here ends, and how many there are with it. */
    } * best;
    LN_NEW(steps, plan->arena, count, plan->err);
    LN_NEW(best, plan->arena, count + 1, plan->err);
    for (size_t s = 0; s < count; s++, first = first->next)
        steps[s] = first;
    trace_storages(steps, count);

    trial t;
    for (size_t s = count; s-- > 0;)
        for (size_t end = s + 1; end <= ln_min(count, s + (machine->chain ? LN_STAGE_STEPS : 1)); end++) {
            double cost = try_stage(&t, steps, s, end, machine) + best[end].cost;
            if (end == s + 1 || cost < best[s].cost) {
                best[s].cost = cost;
                best[s].end = end;
                best[s].stages = best[end].stages + 1;
            }
        }

    LN_NEW(schedule->stages, plan->arena, best[0].stages, plan->err);
    for (size_t s = 0; s < count; s = best[s].end) {
        try_stage(&t, steps, s, best[s].end, machine);
        LN_TRY(commit_stage(&schedule->stages[schedule->stage_count++], &t, machine, plan));
        schedule->parallel |= t.stage.parallel;
    }
    return LINNET_OK;
}
