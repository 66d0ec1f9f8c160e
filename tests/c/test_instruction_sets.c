/* The kernel tests pass over the instruction sets that the CPU lacks. This names them, for scripts/untested. */
#include <stdio.h>
#include <string.h>

#include "backends/cpu/kernels.h"
#include "support/sketch.h"

static void the_last_set_that_the_cpu_has_is_chosen(void **state) {
    (void)state;
    const char *best = NULL;
    for (const ln_isa *isa = ln_isas; isa->name; isa++) {
        if (isa->needs & ~ln_cpu_features())
            printf("This CPU lacks: %s\n", isa->name);
        else
            best = isa->name;
    }
    ln_kernels kernels;
    ln_select_kernels(&kernels, ln_cpu_features());
    assert_string_equal(kernels.isa, best);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_set_that_the_cpu_has_is_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
