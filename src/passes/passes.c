#include "passes/rewrite.h"

const ln_pass ln_passes[] = {
    {"inline_composites", ln_inline_composites},
    {"dead_nodes", ln_remove_dead_nodes},
    {"float16_weights", ln_bypass_float16_weights},
    {"fold_constants", ln_fold_constants},
    {"dilate_convolutions", ln_dilate_convolutions},
    {"idle_casts", ln_drop_idle_casts},
    {"fuse_padding", ln_fuse_padding},
    {"fuse_activations", ln_fuse_activations},
    {0},
};
