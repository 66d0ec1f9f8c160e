/* The user's own operators. */
#ifndef LN_RUNTIME_CUSTOM_H
#define LN_RUNTIME_CUSTOM_H

#include "graph/graph.h"

/* The list that options hold, latest first. */
typedef struct ln_registration ln_registration;

void ln_free_registrations(ln_registration *list);
/* Gives each node that a registration names an operator in `arena`. The list is not needed afterwards. */
linnet_status ln_bind_custom_ops(ln_graph *graph, const ln_registration *list, ln_arena *arena, linnet_error *err);

#endif
