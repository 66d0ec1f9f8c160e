#include "passes/rewrite.h"

const ln_pass ln_passes[] = {
    {"inline_composites", true, ln_inline_composites},     {"dead_nodes", true, ln_remove_dead_nodes},
    {"float16_weights", true, ln_bypass_float16_weights},  {"fold_constants", true, ln_fold_constants},
    {"dilate_convolutions", true, ln_dilate_convolutions}, {"fuse_padding", true, ln_fuse_padding},
    {"fuse_activations", true, ln_fuse_activations},       {0},
};
