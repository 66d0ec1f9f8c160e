#include "backends/opencl/kernels.h"

extern const char ln_cl_text_product[], ln_cl_text_depthwise[], ln_cl_text_pack[], ln_cl_text_lstm[], ln_cl_text_pool[],
    ln_cl_text_elementwise[], ln_cl_text_reduce[], ln_cl_text_normalize[], ln_cl_text_resize[], ln_cl_text_copy[],
    ln_cl_text_gather[];

/* The defaults have groups of 64, which fill a wave on AMD and Adreno and which Mali allows at any use of registers.
 * Their 16 sums and 20 operands stay below the 64 registers that a Mali thread can have.
 *
 * lanes, columns, rows, depth, group_x, group_y, split */
static const ln_cl_tile narrow_products[] = {
    [LN_CL_TILE_USUAL] = {4, 1, 4, 4, 8, 8, 0},
    [LN_CL_TILE_ONE_ROW] = {4, 1, 1, 4, 4, 16, 1},
    [LN_CL_TILE_FEW_OUTPUTS] = {4, 1, 4, 4, 8, 8, 1},
    {4, 1, 4, 4, 4, 16, 0},
    {4, 1, 4, 4, 16, 8, 0},
    {4, 1, 4, 4, 4, 4, 0},
    {4, 1, 2, 4, 8, 8, 0},
    {4, 1, 8, 4, 8, 8, 0},
    {4, 1, 8, 4, 32, 4, 0},
    {8, 1, 4, 4, 4, 16, 0},
    {8, 1, 4, 4, 16, 8, 0},
    {8, 1, 8, 4, 8, 8, 0},
    {8, 1, 8, 4, 16, 16, 0},
    {4, 1, 1, 4, 16, 4, 0},
    {4, 1, 1, 4, 16, 16, 1},
    {4, 1, 8, 4, 16, 4, 1},
    {0},
};

/* Here one core runs a whole group, item by item, so a group's shape decides only what stays in its cache. */
static const ln_cl_tile wide_products[] = {
    [LN_CL_TILE_USUAL] = {16, 2, 6, 1, 1, 8, 0},
    [LN_CL_TILE_ONE_ROW] = {16, 4, 1, 1, 2, 1, 0},
    [LN_CL_TILE_FEW_OUTPUTS] = {16, 2, 6, 1, 1, 8, 0},
    {16, 1, 8, 1, 1, 8, 0},
    {16, 2, 8, 1, 4, 4, 0},
    {16, 3, 6, 1, 1, 8, 0},
    {16, 4, 5, 1, 1, 16, 0},
    {16, 4, 4, 1, 4, 2, 0},
    {16, 1, 6, 1, 4, 4, 0},
    {0},
};

static const ln_cl_tile narrow_depthwise[] = {{4, 1, 2, 1, 64, 1, 0},  {4, 1, 1, 1, 64, 1, 0}, {4, 1, 4, 1, 64, 1, 0},
                                              {4, 1, 4, 1, 256, 1, 0}, {8, 1, 2, 1, 64, 1, 0}, {0}};
static const ln_cl_tile wide_depthwise[] = {
    {16, 1, 4, 1, 64, 1, 0}, {16, 1, 2, 1, 64, 1, 0}, {16, 1, 8, 1, 64, 1, 0}, {0}};

static const ln_cl_tile narrow_lstm[] = {{4, 1, 1, 1, 4, 16, 1}, {0}}, wide_lstm[] = {{16, 1, 1, 1, 2, 1, 1}, {0}};
static const ln_cl_tile vectors[] = {{4, 1, 1, 1, 64, 1, 0}, {0}}, scalars[] = {{1, 1, 1, 1, 64, 1, 0}, {0}};
static const ln_cl_tile units[] = {{16, 1, 1, 1, 64, 1, 0}, {0}};

#define KERNEL(file, params, ...)                                                                                      \
    const ln_cl_kernel ln_cl_##file##_kernel = {#file, ln_cl_text_##file, .params_size = sizeof(params), __VA_ARGS__}
#define WITH_EPILOGUE .has_functions = true, .has_epilogue = true

KERNEL(product, ln_cl_product, WITH_EPILOGUE, .grid = LN_CL_TILED, .tiles = {narrow_products, wide_products});
KERNEL(depthwise, ln_cl_window, WITH_EPILOGUE, .tiles = {narrow_depthwise, wide_depthwise});
KERNEL(pack, ln_cl_packing, .tiles = {scalars, scalars});
KERNEL(lstm, ln_cl_lstm, .grid = LN_CL_TILED, .tiles = {narrow_lstm, wide_lstm});
KERNEL(pool, ln_cl_window, .tiles = {vectors, vectors});
KERNEL(elementwise, ln_cl_elementwise, .has_functions = true, .tiles = {vectors, vectors});
KERNEL(reduce, ln_cl_reduce, .grid = LN_CL_SHARED, .tiles = {scalars, scalars});
KERNEL(normalize, ln_cl_normalize, .grid = LN_CL_SHARED, .tiles = {scalars, scalars});
KERNEL(resize, ln_cl_resize, .tiles = {vectors, vectors});
KERNEL(copy, ln_cl_copy, .typeless = true, .tiles = {units, units});
KERNEL(gather, ln_cl_gather, .typeless = true, .tiles = {units, units});
