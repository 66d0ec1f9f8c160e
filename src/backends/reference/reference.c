/* The reference backend: each node's own plain code, one node after another, on one thread. */
#include "backends/backend.h"

static linnet_status create(const ln_host *host, void **state, linnet_error *err) {
    (void)host, (void)err;
    *state = NULL;
    return LINNET_OK;
}

static void destroy(void *state) { (void)state; }

static const char *declines(const void *state, const ln_node *node) {
    (void)state, (void)node;
    return NULL;
}

/* A node that works in place touches only what it changes. */
static uint64_t traffic(const ln_node *node, bool in_place) {
    return ln_node_traffic(node) - (in_place ? 2 * (uint64_t)node->out[0]->bytes : 0);
}

static linnet_status compile(void *state, ln_partition *partition, ln_plan *plan) {
    (void)state;
    linnet_step **steps;
    LN_NEW(steps, plan->arena, partition->node_count, plan->err);
    partition->compiled = steps;
    for (size_t n = 0; n < partition->node_count; n++) {
        ln_node *node = partition->nodes[n];
        LN_TRY(ln_keep_inputs(node, plan->err));
        for (size_t i = 0; i < node->in_count; i++)
            LN_TRY(ln_plan_use(plan, node->in[i]));
        for (size_t i = 0; i < node->out_count; i++)
            LN_TRY(ln_plan_use(plan, node->out[i]));
        steps[n] = ln_plan_step(plan, "reference", &node, 1);
        if (!steps[n] || (node->scratch_bytes && !ln_plan_memory(plan, &node->scratch, node->scratch_bytes)))
            return LINNET_OUT_OF_MEMORY;
        steps[n]->bytes = traffic(node, node->out_count && node->out[0]->replaces);
        ln_plan_advance(plan);
    }
    return LINNET_OK;
}

static linnet_status run(void *state, const ln_partition *partition, const ln_run *run) {
    (void)state;
    linnet_step *const *steps = partition->compiled;
    for (size_t n = 0; n < partition->node_count; n++) {
        LN_TRY(ln_poll(run));
        const ln_node *node = partition->nodes[n];
        uint64_t start = run->profile ? ln_now() : 0;
        if (ln_run_reference(node, run->err) != LINNET_OK)
            return ln_blame_node(node, run->err);
        if (run->profile)
            steps[n]->nanoseconds += ln_now() - start;
        /* If the input is the caller's, that depends on what is bound. */
        if (node->out_count && node->out[0]->replaces)
            steps[n]->bytes = traffic(node, node->out[0]->data == node->in[0]->data);
    }
    return LINNET_OK;
}

const ln_backend ln_reference_backend = {"reference", create, destroy, declines, compile, run, NULL};
