/* A model as a program built it. Once it is finished, only `references` and `passed_checks` change. */
#ifndef LINNET_NNAPI_MODEL_H
#define LINNET_NNAPI_MODEL_H

#include "operand.h"

typedef struct operand {
    operand_type type;
    value constant;    /* Unknown unless the model sets or omits it. */
    nn_memory *memory; /* Where the constant lies, if in a memory object. */
    nn_model *callee;  /* The value of a MODEL operand. */
    float *channel_scales;
    uint32_t channel_axis;
    /* Once the model is finished: the operations from this place on do not read it. SIZE_MAX for an output. */
    size_t needed_until;
} operand;

typedef struct operand_list {
    uint32_t count;
    uint32_t *items;
} operand_list;

typedef struct operation {
    const struct operation_kind *kind;
    int32_t code;
    size_t number; /* In the order in which they were added. */
    size_t form;   /* Which of its kind's lists of inputs it has. */
    operand_list inputs, outputs;
} operation;

struct nn_model {
    reference_count references;
    enum { MODEL_OPEN, MODEL_FINISHED, MODEL_INVALID } state;
    bool relaxed;
    uint32_t nesting;          /* The longest chain of models below it. */
    atomic_uint passed_checks; /* A bit for each check_depth. */
    size_t operand_count, operation_count;
    operand *operands;
    operation *operations; /* Finishing puts each behind those whose results it reads. */
    operand_list inputs, outputs;
};

static inline const operand *operand_in(const nn_model *model, operand_list list, size_t position) {
    return &model->operands[list.items[position]];
}

static inline bool is_control_flow(const operation *op) { return op->code == NN_IF || op->code == NN_WHILE; }

#endif
