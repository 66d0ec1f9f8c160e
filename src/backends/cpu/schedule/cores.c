/* One row for each kind of core. To add one, run `make bench-costs` on that core, paste the row that it prints, and
 * compare `make bench` before and after. */
#include "backends/cpu/schedule/cores.h"

const ln_core_costs ln_costs_by_core[LN_CORE_KINDS] = {
    /* Every core uses this row. All of it was tuned by trial on x86-64, also the values that the benchmark can
     * measure. None of it has been checked on Arm hardware. */
    [LN_GENERIC_CORE] =
        {
            .cycles_per_byte =
                {
                    [LN_OWN_CACHE] = 1.0 / 48,
                    [LN_OTHER_CORE] = 1.0 / 16,
                    [LN_SHARED_CACHE] = 1.0 / 8,
                    [LN_MAIN_MEMORY] = 1.0 / 3,
                },
            .barrier_cycles = 3000,
            .call_cycles = 150,
            .cached_weight_cycles = 1.0 / 64,
            .streamed_weight_cycles = 1.0 / 16,
            .local_byte_cycles = 1.0 / 96,
            .broadcast_factor = 3,
            .halos_with_two_threads = 0.7,
            .halos_with_more_threads = 1.2,
            .first_level_bytes = 24 * 1024,
            .shared_cache_ratio = 8,
        },
};
