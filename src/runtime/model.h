/* What the runtime's other parts see of a model. */
#ifndef LN_RUNTIME_MODEL_H
#define LN_RUNTIME_MODEL_H

#include "formats/container.h"
#include "formats/tflite.h"

struct linnet_model {
    ln_heap heap; /* First, for ln_alloc_owner. */
    atomic_size_t references;
    ln_arena arena;
    ln_file file;
    ln_container container;
    ln_file model_part, weights_part; /* Slices of `file`, if that is a container. */
    ln_graph graph;
    linnet_signature main_entry;
    ln_extras extras;
    linnet_node **public_nodes; /* By subgraph. */
    bool has_denormal_scale;    /* Flushing denormals would make it 0. */
};

/* A model with no graph yet. NULL for lack of memory. */
linnet_model *ln_create_model(const linnet_options *options, linnet_error *err);
/* Checks the graph, apart from its signatures, and makes what the public functions show of it. */
linnet_status ln_finish_model(linnet_model *model, ln_arena *scratch, linnet_error *err);

/* Adds a reference, which linnet_model_close takes away. */
linnet_model *ln_retain_model(const linnet_model *model);

#endif
