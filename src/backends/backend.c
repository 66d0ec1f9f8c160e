#include "backends/backend.h"

ln_plan_entry *ln_plan_memory(ln_plan *plan, void **address, size_t bytes) {
    ln_plan_entry *entry = ln_arena_alloc(plan->arena, 1, sizeof *entry, plan->err);
    if (entry) {
        *entry = (ln_plan_entry){{bytes, plan->moment, plan->moment, 0}, plan->entries, address};
        plan->entries = entry;
        plan->entry_count++;
    }
    return entry;
}

linnet_status ln_plan_use(ln_plan *plan, ln_tensor *tensor) {
    if (!tensor || !tensor->transient)
        return LINNET_OK;
    tensor = ln_memory_owner(tensor);
    ln_plan_entry **entry = &plan->by_tensor[tensor->index];
    if (!*entry)
        *entry = ln_plan_memory(plan, &tensor->data, tensor->bytes);
    if (!*entry)
        return LINNET_OUT_OF_MEMORY;
    ln_plan_keep(plan, *entry);
    return LINNET_OK;
}

linnet_step *ln_plan_step(ln_plan *plan, const char *kernel, ln_node *const *nodes, size_t count) {
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += nodes[i]->absorbed.count;
    ln_step_link *link = ln_arena_alloc(plan->arena, 1, sizeof *link, plan->err);
    int32_t *indices = ln_arena_alloc(plan->arena, total, sizeof *indices, plan->err);
    if (!link || !indices)
        return NULL;
    *link =
        (ln_step_link){plan->steps, {.kernel = kernel, .node_count = total, .nodes = indices, .stage = plan->moment}};
    for (size_t i = 0; i < count; i++) {
        const ln_node *node = nodes[i];
        *indices++ = node->index;
        ln_copy(indices, node->absorbed.items, node->absorbed.count * sizeof *indices);
        indices += node->absorbed.count;
        if (node->op->multiply_adds) {
            link->step.multiply_adds += node->op->multiply_adds(node);
            const ln_tensor *weights = ln_input(node, 1);
            link->step.integer = weights && ln_is_quantized(weights);
        }
    }
    plan->steps = link;
    plan->step_count++;
    return &link->step;
}

uint64_t ln_node_traffic(const ln_node *node) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < node->in_count; i++)
        if (ln_is_table(node, i))
            bytes += (uint64_t)ln_count(node->out[0]) * linnet_type_bits(node->in[i]->type) / 8;
        else if (node->in[i])
            bytes += node->in[i]->bytes;
    for (size_t i = 0; i < node->out_count; i++)
        bytes += node->out[i]->bytes;
    return bytes;
}
