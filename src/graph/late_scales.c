#include "graph/late_scales.h"

linnet_status ln_defer_scales(const ln_tensor *stored, ln_arena *arena, ln_late_scales **out, linnet_error *err) {
    size_t count = ln_count(stored);
    ln_late_scales *late;
    LN_NEW(late, arena, 1, err);
    late->stored = *stored;
    late->scales = ln_arena_alloc_bulk(arena, ln_size_mul(count, sizeof(float) + sizeof(int32_t)), err);
    if (!late->scales)
        return LINNET_OUT_OF_MEMORY;
    late->zero_points = (int32_t *)(late->scales + count);
    atomic_flag_clear(&late->busy);
    atomic_init(&late->filled, false);
    *out = late;
    return LINNET_OK;
}

void ln_use_late_scales(ln_tensor *tensor, ln_late_scales *late) {
    tensor->late_scales = late;
    tensor->quant.scales = late->scales;
    tensor->quant.zero_points = late->zero_points;
}

static linnet_status fill(ln_late_scales *late, linnet_error *err) {
    size_t count = ln_count(&late->stored);
    LN_TRY(ln_borrow_values(&late->stored, err));
    for (size_t i = 0; i < count; i++)
        late->scales[i] = (float)ln_get_real(&late->stored, i);
    ln_give_back_values(&late->stored);
    memset(late->zero_points, 0, count * sizeof *late->zero_points);
    atomic_store(&late->filled, true);
    return LINNET_OK;
}

linnet_status ln_fill_scales(const ln_tensor *tensor, linnet_error *err) {
    ln_late_scales *late = tensor->late_scales;
    if (!late || atomic_load(&late->filled))
        return LINNET_OK;
    while (atomic_flag_test_and_set(&late->busy))
        ln_yield();
    linnet_status status = atomic_load(&late->filled) ? LINNET_OK : fill(late, err);
    atomic_flag_clear(&late->busy);
    return status;
}
