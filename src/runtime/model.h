/* What the runtime's other parts see of a model. */
#ifndef LN_RUNTIME_MODEL_H
#define LN_RUNTIME_MODEL_H

#include "base/file.h"
#include "graph/graph.h"

struct linnet_model {
    ln_heap heap; /* First, for ln_alloc_owner. */
    atomic_size_t references;
    ln_arena arena;
    ln_file file;
    ln_graph graph;
    linnet_signature main_entry;
};

/* Adds a reference, which linnet_model_close takes away. */
linnet_model *ln_retain_model(const linnet_model *model);

#endif
