/* A product with its epilogue. The kernels can add a float residual in front of the clamp. The product's own rule
 * lowers the node, and finds the residual through ln_write_product_output. */
#include "backends/cpu/lower.h"
#include "ops/fused.h"
#include "ops/product.h"

static const char *declines(const ln_node *node) {
    ln_epilogue epilogue = ln_epilogue_of(node);
    const ln_rule *rule = ln_rule_for(epilogue.product);
    bool adds_residuals = (rule == &ln_convolution_rule || rule == &ln_matmul_rule) &&
                          node->out[0]->type == LINNET_FLOAT32 &&
                          ln_product_of(epilogue.product).activation == LN_ACT_NONE;
    const char *reason = rule->declines(epilogue.product);
    return reason || (adds_residuals && !epilogue.function) ? reason : "there is no CPU kernel for this epilogue";
}

static linnet_status lower(ln_lowering *l, const ln_node *node) {
    const ln_node *product = ln_epilogue_of(node).product;
    return ln_rule_for(product)->lower(l, product);
}

static ln_half_use half_use(const ln_kernels *half, const ln_node *node) {
    (void)half;
    (void)node;
    return LN_HALF_AS_ITS_PARTS;
}

const ln_rule ln_epilogue_rule = {declines, lower, half_use};
