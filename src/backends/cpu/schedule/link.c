/* Links consecutive steps into a stage: who computes each input, which outputs are local, and which have a halo. */
#include "backends/cpu/schedule/candidate.h"

void ln_note_accesses(ln_step *const *steps, size_t count) {
    for (size_t s = 0; s < count; s++) {
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (steps[s]->in[i].value.storage)
                steps[s]->in[i].value.storage->last_reader = s + 1;
        steps[s]->out.storage->writer_count++;
        steps[s]->out.storage->last_writer = s + 1;
    }
}

/* Finds the member that computes input `i` of member `consumer`. False if the stage writes that storage but the input
 * is not simply one member's output, as with a slice or a concatenation: tiles of the two would not correspond. */
static bool link_input(ln_candidate *candidate, size_t consumer, size_t i) {
    ln_member *members = candidate->members;
    const ln_operand *input = &members[consumer].step->in[i];
    members[consumer].producers[i] = LN_FROM_OUTSIDE;
    for (size_t m = 0; input->value.storage && m < consumer; m++) {
        const ln_value *output = &members[m].step->out;
        if (output->storage != input->value.storage)
            continue;
        if (output->storage->writer_count > 1 || !ln_same_value(output, &input->value))
            return false;
        members[consumer].producers[i] = (int)m;
        candidate->allows_bands &= input->reach != LN_ALL_PIXELS;
        candidate->allows_blocks &= input->same_channels;
    }
    return true;
}

/* A step that writes a variable must wait until the steps before it have read all of the old value. */
static bool overwrites_an_earlier_input(const ln_member *members, size_t writer) {
    for (size_t m = 0; m < writer; m++)
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (members[m].step->in[i].value.storage == members[writer].step->out.storage)
                return true;
    return false;
}

/* Whether an output is read, and by no step from `end` on. */
static bool is_local(const ln_storage *output, size_t end) {
    return output->planned && output->writer_count == 1 && output->last_reader > output->last_writer &&
           output->last_reader <= end;
}

static bool add_member(ln_candidate *candidate, ln_step *step, size_t end) {
    size_t m = candidate->stage.member_count++;
    candidate->members[m] = (ln_member){.step = step, .local = is_local(step->out.storage, end)};
    candidate->allows_blocks &= step->channel_granule && step->channels == candidate->members[0].step->channels;
    for (size_t i = 0; i < LN_STEP_INPUTS; i++)
        if (!link_input(candidate, m, i))
            return false;
    return !overwrites_an_earlier_input(candidate->members, m);
}

/* A member has a halo if a later one reads other pixels of it than it writes, or has a halo itself. False if some
 * member cannot follow the last one's tiles. */
static bool find_halos(ln_candidate *candidate) {
    size_t stage_pixels = ln_last_step(&candidate->stage)->pixels;
    for (size_t m = candidate->stage.member_count; m-- > 0;) {
        const ln_member *member = &candidate->members[m];
        /* Two threads may compute the same halo, and some pixels may be in none, so it cannot go to a tensor. */
        if (member->has_halo && !member->local)
            return false;
        if (!member->has_halo && member->step->pixels != stage_pixels)
            return false;
        candidate->has_halo |= member->has_halo;
        for (size_t i = 0; i < LN_STEP_INPUTS; i++)
            if (member->producers[i] != LN_FROM_OUTSIDE)
                candidate->members[member->producers[i]].has_halo |=
                    member->has_halo || member->step->in[i].reach != LN_SAME_PIXELS;
    }
    return true;
}

static ln_totals add_up(const ln_stage *stage) {
    ln_totals totals = {0};
    for (size_t m = stage->member_count; m-- > 0;) {
        const ln_member *member = &stage->members[m];
        const ln_step *step = member->step;
        double bytes = (double)ln_value_bytes(&step->out);
        totals.cycles += step->cycles;
        totals.weight_bytes += (double)step->weight_bytes;
        if (member->local) {
            totals.local_bytes += bytes;
            totals.largest_local_bytes = fmax(totals.largest_local_bytes, bytes);
        } else {
            totals.output_bytes += bytes;
        }
        if (member->producers[0] == LN_FROM_OUTSIDE && !step->in[0].same_channels)
            totals.broadcast_bytes += (double)ln_value_bytes(&step->in[0].value);
    }
    return totals;
}

bool ln_link_stage(ln_candidate *candidate, ln_step *const *steps, size_t first, size_t end) {
    candidate->stage = (ln_stage){.members = candidate->members};
    candidate->allows_bands = candidate->allows_blocks = true;
    candidate->has_halo = false;
    for (size_t s = first; s < end; s++) {
        if (steps[s]->opaque && end - first > 1)
            return false;
        if (!add_member(candidate, steps[s], end))
            return false;
    }
    if (!(candidate->allows_bands || candidate->allows_blocks) || !find_halos(candidate))
        return false;
    candidate->totals = add_up(&candidate->stage);
    return true;
}
