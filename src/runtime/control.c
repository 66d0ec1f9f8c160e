/* The operators that the runtime runs itself. */
#include "runtime/runner.h"

linnet_status ln_run_control(ln_frame *frame, ln_node *node, const ln_run *run) {
    (void)frame;
    return ln_fail(run->err, LINNET_UNSUPPORTED, "the runtime does not run %s", node->name);
}
