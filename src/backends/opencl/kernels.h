/* The kernels in kernels/, as the host sees them: their texts, their grids, and the tiles that they can have. */
#ifndef LN_BACKENDS_OPENCL_KERNELS_H
#define LN_BACKENDS_OPENCL_KERNELS_H

#include "backends/opencl/kernels/params.h"
#include "base/base.h"

/* How a launch's work is cut. See kernels/common.cl. The cache on disk stores it as it is. */
typedef struct ln_cl_tile {
    uint32_t lanes, columns, rows, depth, group_x, group_y, split;
} ln_cl_tile;

/* What a launch's three extents mean. */
typedef enum ln_cl_grid {
    LN_CL_FLAT,   /* Channels, rows and a repeat count. Items are numbered through. */
    LN_CL_SHARED, /* Outputs, and the items that may share each. Items are numbered through. */
    LN_CL_TILED   /* Channels, rows and slices, along the grid's three axes. */
} ln_cl_grid;

typedef struct ln_cl_kernel {
    const char *name, *text;
    bool has_functions, has_epilogue; /* Which other texts come before its own. */
    bool typeless;                    /* It only moves bytes. */
    ln_cl_grid grid;
    size_t params_size;
    /* For devices with scalar or short lanes, and for those with wide vectors. Each list ends with a zeroed tile. */
    const ln_cl_tile *tiles[2];
} ln_cl_kernel;

extern const ln_cl_kernel ln_cl_product_kernel, ln_cl_depthwise_kernel, ln_cl_pack_kernel, ln_cl_lstm_kernel,
    ln_cl_pool_kernel, ln_cl_elementwise_kernel, ln_cl_reduce_kernel, ln_cl_normalize_kernel, ln_cl_resize_kernel,
    ln_cl_copy_kernel, ln_cl_gather_kernel;

/* The first of the product's tiles are its defaults. */
enum { LN_CL_TILE_USUAL, LN_CL_TILE_ONE_ROW, LN_CL_TILE_FEW_OUTPUTS };

/* The build makes these from the files of the same names. */
extern const char ln_cl_text_params[], ln_cl_text_common[], ln_cl_text_functions[], ln_cl_text_epilogue[];

typedef union ln_cl_params {
    ln_cl_product product;
    ln_cl_window window;
    ln_cl_packing packing;
    ln_cl_lstm lstm;
    ln_cl_elementwise elementwise;
    ln_cl_reduce reduce;
    ln_cl_normalize normalize;
    ln_cl_resize resize;
    ln_cl_copy copy;
    ln_cl_gather gather;
} ln_cl_params;

/* A kernel's buffers, in the order of its parameters. The two numbers and its own struct follow. */
enum { LN_CL_Y, LN_CL_A, LN_CL_B, LN_CL_C, LN_CL_D, LN_CL_TABLES, LN_CL_OPERANDS };
enum { LN_CL_COUNT_ARGUMENT = LN_CL_OPERANDS, LN_CL_TURN_ARGUMENT, LN_CL_PARAMS_ARGUMENT };

/* All that is compiled into a program. Sizes are not, so one program serves many layers and any input shape. */
typedef struct ln_cl_variant {
    const ln_cl_kernel *kernel;
    const char *function; /* A name from kernels/functions.cl; NULL for none. */
    uint8_t a, b, d, y, mode, taps, stride;
    ln_cl_tile tile;
} ln_cl_variant;

#endif
