/* Programs may add operations in any order. This sorts them by a depth-first walk, which keeps an order that works. */
#include "api/objects.h"
#include "translate/operations.h"

/* An operand's source is one of these, or else FIRST_OPERATION plus the number of the one that writes it. */
enum { NOWHERE, GIVEN, FIRST_OPERATION };

typedef struct visit {
    enum { UNSEEN, WAITING, PLACED } state;
    uint32_t next_input;
    size_t reader; /* The operation that waits for this one. */
} visit;

typedef struct sorter {
    const nn_model *model;
    size_t *sources;
    visit *visits;
    operation *sorted;
    size_t sorted_count;
} sorter;

static int find_sources(const sorter *s) {
    const nn_model *model = s->model;
    for (size_t i = 0; i < model->operand_count; i++)
        if (model->operands[i].constant.state != VALUE_UNKNOWN || model->operands[i].callee)
            s->sources[i] = GIVEN;
    for (uint32_t i = 0; i < model->inputs.count; i++)
        s->sources[model->inputs.items[i]] = GIVEN;
    for (size_t n = 0; n < model->operation_count; n++)
        for (uint32_t i = 0; i < model->operations[n].outputs.count; i++) {
            uint32_t index = model->operations[n].outputs.items[i];
            if (s->sources[index] != NOWHERE)
                return REFUSE(NN_BAD_DATA, "operation %zu (%s) writes operand %u, which already has a value", n,
                              model->operations[n].kind->name, index);
            s->sources[index] = FIRST_OPERATION + n;
        }
    for (uint32_t i = 0; i < model->outputs.count; i++)
        if (s->sources[model->outputs.items[i]] == NOWHERE)
            return REFUSE(NN_BAD_DATA, "no operation writes output %u of the model", i);
    return NN_NO_ERROR;
}

/* Places an operation behind all that it depends on. Chains can be long, so it does not recurse. */
static int place(sorter *s, size_t goal) {
    for (size_t n = goal; s->visits[goal].state != PLACED;) {
        const operation *op = &s->model->operations[n];
        visit *v = &s->visits[n];
        v->state = WAITING;
        if (v->next_input == op->inputs.count) {
            v->state = PLACED;
            s->sorted[s->sorted_count++] = *op;
            n = v->reader;
            continue;
        }
        uint32_t index = op->inputs.items[v->next_input++];
        size_t source = s->sources[index];
        if (source == NOWHERE)
            return REFUSE(NN_BAD_DATA, "operation %zu (%s) reads operand %u, which never gets a value", n,
                          op->kind->name, index);
        visit *writer = source == GIVEN ? NULL : &s->visits[source - FIRST_OPERATION];
        if (writer && writer->state == WAITING)
            return REFUSE(NN_BAD_DATA, "operation %zu (%s) depends on its own result", n, op->kind->name);
        if (writer && writer->state == UNSEEN) {
            writer->reader = n;
            n = source - FIRST_OPERATION;
        }
    }
    return NN_NO_ERROR;
}

static void find_lifetimes(nn_model *model) {
    for (size_t n = 0; n < model->operation_count; n++)
        for (uint32_t i = 0; i < model->operations[n].inputs.count; i++)
            model->operands[model->operations[n].inputs.items[i]].needed_until = n + 1;
    for (uint32_t i = 0; i < model->outputs.count; i++)
        model->operands[model->outputs.items[i]].needed_until = SIZE_MAX;
}

int order_operations(nn_model *model) {
    size_t count = model->operation_count;
    sorter s = {.model = model,
                .sources = new_array(model->operand_count, sizeof *s.sources),
                .visits = new_array(count, sizeof *s.visits),
                .sorted = new_array(count, sizeof *s.sorted)};
    int result = s.sources && s.visits && s.sorted ? find_sources(&s) : NO_MEMORY();
    for (size_t n = 0; result == NN_NO_ERROR && n < count; n++)
        result = place(&s, n);
    if (result == NN_NO_ERROR) {
        memcpy(model->operations, s.sorted, count * sizeof *s.sorted);
        find_lifetimes(model);
    }
    free(s.sources);
    free(s.visits);
    free(s.sorted);
    return result;
}
