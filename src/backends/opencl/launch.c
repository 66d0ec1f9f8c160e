#include "backends/opencl/launch.h"

enum {
    LONGEST_ROW = 32768, /* Of a flat grid. Some drivers have narrow counters, or compile anew for longer ones. */
    ITEMS_TO_FILL_A_UNIT = 256,
    TERMS_WORTH_SHARING = 256
};

const ln_cl_tile *ln_cl_tiles(const ln_cl *cl, const ln_cl_launch *launch) {
    return launch->variant.kernel->tiles[ln_cl_has_wide_vectors(cl)];
}

const ln_cl_tile *ln_cl_default_tile(const ln_cl *cl, const ln_cl_launch *launch) {
    const ln_cl_tile *tiles = ln_cl_tiles(cl, launch), *usual = &tiles[LN_CL_TILE_USUAL];
    const size_t *extents = launch->extents;
    if (launch->variant.kernel != &ln_cl_product_kernel)
        return tiles;
    if (extents[1] == 1)
        return &tiles[LN_CL_TILE_ONE_ROW];
    size_t items =
        ln_div_up(extents[0], (size_t)usual->lanes * usual->columns) * ln_div_up(extents[1], usual->rows) * extents[2];
    bool starves = items < cl->about->compute_units * ITEMS_TO_FILL_A_UNIT && launch->terms >= TERMS_WORTH_SHARING;
    return starves ? &tiles[LN_CL_TILE_FEW_OUTPUTS] : usual;
}

static void shrink_group(ln_cl_tile *tile, size_t largest) {
    while ((size_t)tile->group_x * tile->group_y > ln_max(largest, 1))
        *(tile->group_y >= tile->group_x ? &tile->group_y : &tile->group_x) /= 2;
}

static ln_cl_tile fit(const ln_cl *cl, const ln_cl_launch *launch, ln_cl_tile tile) {
    /* Only the tiled kernels handle part of a vector. Few widths make few programs. */
    while (launch->variant.kernel->grid == LN_CL_FLAT && launch->extents[0] % tile.lanes)
        tile.lanes = tile.lanes > 4 ? 4 : 1;
    while (tile.group_x > ln_max(cl->device->group_sides[0], 1))
        tile.group_x /= 2;
    while (tile.group_y > ln_max(cl->device->group_sides[1], 1))
        tile.group_y /= 2;
    shrink_group(&tile, cl->device->group_size);
    return tile;
}

/* Gives the number of items that have work. */
static size_t lay_out_grid(ln_cl_launch *launch) {
    const ln_cl_tile *tile = &launch->variant.tile;
    const size_t *extents = launch->extents;
    size_t across = ln_div_up(extents[0], (size_t)tile->lanes * tile->columns),
           down = ln_div_up(extents[1], tile->rows), *grid = launch->grid;
    if (launch->variant.kernel->grid == LN_CL_TILED) {
        grid[0] = ln_round_up(across, tile->group_x);
        grid[1] = tile->split ? down * tile->group_y : ln_round_up(down, tile->group_y);
        grid[2] = extents[2];
        return 1;
    }
    size_t items =
        across * (launch->variant.kernel->grid == LN_CL_SHARED ? ln_min(down, tile->group_x) : down * extents[2]);
    grid[1] = ln_div_up(items, LONGEST_ROW);
    grid[0] = ln_round_up(ln_div_up(items, grid[1]), tile->group_x);
    grid[2] = 1;
    return items;
}

static linnet_status set(const ln_cl *cl, const ln_cl_launch *launch, cl_uint index, size_t size, const void *value,
                         linnet_error *err) {
    return LN_CL(&cl->api, err, clSetKernelArg, launch->kernel, index, size, value);
}

linnet_status ln_cl_bind(ln_cl *cl, ln_cl_launch *launch, const ln_cl_tile *tile, linnet_error *err) {
    ln_cl_variant *variant = &launch->variant;
    const ln_cl_program *program;
    variant->tile = fit(cl, launch, *tile);
    do {
        LN_TRY(ln_cl_program_for(cl, variant, &program, err));
        shrink_group(&variant->tile, program->largest_group);
    } while (!ln_cl_same_variant(variant, &program->variant));

    cl_int code, count = (cl_int)lay_out_grid(launch), turn = 0;
    cl_kernel kernel = cl->api.clCreateKernel(program->program, "run", &code);
    LN_TRY(ln_cl_status(code, "clCreateKernel", err));
    launch->kernel = kernel;
    for (cl_uint i = 0; i < LN_CL_OPERANDS; i++) {
        cl_mem memory = ln_cl_memory(launch->operands[i] ? launch->operands[i] : &cl->nothing);
        LN_TRY(set(cl, launch, i, sizeof(cl_mem), &memory, err));
    }
    LN_TRY(set(cl, launch, LN_CL_COUNT_ARGUMENT, sizeof count, &count, err));
    LN_TRY(set(cl, launch, LN_CL_TURN_ARGUMENT, sizeof turn, &turn, err));
    return set(cl, launch, LN_CL_PARAMS_ARGUMENT, variant->kernel->params_size, &launch->params, err);
}

void ln_cl_unbind(const ln_cl *cl, ln_cl_launch *launch) {
    if (launch->kernel)
        cl->api.clReleaseKernel(launch->kernel);
    launch->kernel = NULL;
}

linnet_status ln_cl_enqueue(ln_cl_commands *commands, const ln_cl_launch *launch, linnet_error *err) {
    const size_t group[3] = {launch->variant.tile.group_x, launch->variant.tile.group_y, 1};
    for (cl_int turn = 0; (size_t)turn < ln_max(launch->turns, 1); turn++) {
        if (launch->turns)
            LN_TRY(set(commands->cl, launch, LN_CL_TURN_ARGUMENT, sizeof turn, &turn, err));
        LN_TRY(LN_CL_ENQUEUE(commands, err, clEnqueueNDRangeKernel, launch->kernel, 3, NULL, launch->grid, group));
    }
    return LINNET_OK;
}
