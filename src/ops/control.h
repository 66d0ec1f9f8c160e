/* The attributes of control flow, variables and tables. The runtime runs these operators. */
#ifndef LN_OPS_CONTROL_H
#define LN_OPS_CONTROL_H

#include "ops/op.h"

typedef struct ln_if_attrs {
    int32_t then_subgraph, else_subgraph;
} ln_if_attrs;

typedef struct ln_while_attrs {
    int32_t cond_subgraph, body_subgraph;
} ln_while_attrs;

/* CALL_ONCE and composites. */
typedef struct ln_call_attrs {
    int32_t subgraph;
    ln_list name; /* Of a composite. */
} ln_call_attrs;

typedef struct ln_case_attrs {
    ln_list branches;
} ln_case_attrs;

/* VAR_HANDLE names a variable by two texts, and HASHTABLE a table by its number. */
typedef struct ln_handle_attrs {
    ln_list container, shared_name;
    int32_t table_id, key_type, value_type;
} ln_handle_attrs;

/* The state of those two. */
typedef struct ln_handle_state {
    int32_t handle; /* 0 until it has been looked up. */
} ln_handle_state;

#endif
