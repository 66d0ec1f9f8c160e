/* Cuts a stage into tiles: small enough for the caches, and many enough for the threads. These rules only propose a
 * cut, and the cost model chooses among the proposals. Their numbers were tuned by trial. */
#include "backends/cpu/schedule/candidate.h"

enum {
    /* With several tiles for each thread, a fast thread can relieve a slow one. */
    BANDS_PER_THREAD = 4,
    BLOCKS_PER_THREAD = 2,
    /* From this many tiles for each thread on, it hardly matters if one thread gets a tile more. */
    AMPLE_TILES_PER_THREAD = 4,
    /* Less work than this is not worth a tile for the threads' sake. */
    SHORTEST_BAND_CYCLES = 10000,
    SHORTEST_BLOCK_CYCLES = 20000,
    /* A run can be stopped only between tiles. */
    LONGEST_TILE_CYCLES = 250000000,
    /* Each band reads all weights, so it needs enough pixels to pay for that. */
    FEWEST_PIXELS_FOR_CACHED_WEIGHTS = 48,
    FEWEST_PIXELS_FOR_STREAMED_WEIGHTS = 96
};

/* About `wanted` parts: a multiple of the threads, if there are enough granules. */
static ln_cut divide(size_t extent, size_t granule, double wanted, size_t threads) {
    size_t granules = ln_div_up(extent, granule);
    size_t count = (size_t)fmin(fmax(ceil(wanted), 1), (double)granules);
    return (ln_cut){extent, granule, ln_min(ln_round_up(count, threads), granules)};
}

static ln_cut uncut(size_t extent) { return (ln_cut){extent, 1, 1}; }

/* Bands are whole rows of the picture where a step prefers that, and else whole register tiles of a product. */
static size_t pixel_granule(const ln_candidate *candidate, size_t threads) {
    size_t pixels = ln_last_step(&candidate->stage)->pixels, row_pixels = 0;
    for (size_t m = 0; m < candidate->stage.member_count; m++)
        if (!candidate->members[m].has_halo)
            row_pixels = ln_max(row_pixels, candidate->members[m].step->row_pixels);
    if (row_pixels && (candidate->has_halo || pixels / row_pixels >= AMPLE_TILES_PER_THREAD * threads))
        return row_pixels;
    size_t tile_rows = 0;
    for (size_t m = 0; m < candidate->stage.member_count; m++)
        tile_rows = ln_max(tile_rows, candidate->members[m].step->tile_rows);
    if (!tile_rows)
        return 1;
    enum { MANY_GRANULES = 16 }; /* With fewer, the coarser granule would leave the threads unequal shares. */
    return pixels >= MANY_GRANULES * ln_block_granule(tile_rows) ? ln_block_granule(tile_rows) : tile_rows;
}

static size_t channel_granule(const ln_stage *stage) {
    size_t granule = 1;
    for (size_t m = 0; m < stage->member_count; m++)
        granule = ln_max(granule, stage->members[m].step->channel_granule);
    return granule;
}

static ln_cut divide_pixels(const ln_candidate *candidate, double wanted, size_t threads) {
    return divide(ln_last_step(&candidate->stage)->pixels, pixel_granule(candidate, threads), wanted, threads);
}

/* ---- How many tiles each concern asks for ---- */

static double tiles_for_stopping(const ln_candidate *candidate) {
    return candidate->totals.cycles / (double)ln_round_count(&candidate->stage) / LONGEST_TILE_CYCLES;
}

/* A tile's local outputs get a quarter of the core's own cache. The rest is for weights, inputs and outputs. */
static double tiles_for_own_cache(const ln_totals *totals, const ln_machine *machine) {
    return totals->local_bytes / ((double)machine->cache_bytes / 4);
}

/* Without halos, members take over each other's buffers, and about two are in use at a time. */
static double tiles_for_first_level_cache(const ln_totals *totals, const ln_machine *machine) {
    return fmin(totals->local_bytes, 2 * totals->largest_local_bytes) / machine->core->first_level_bytes;
}

static double most_bands_for_weights(const ln_candidate *candidate, const ln_machine *machine) {
    double weight_bytes = candidate->totals.weight_bytes, pixels = (double)ln_last_step(&candidate->stage)->pixels;
    if (weight_bytes <= machine->core->first_level_bytes)
        return INFINITY;
    bool cached = weight_bytes <= (double)machine->cache_bytes / 2;
    return pixels / (cached ? FEWEST_PIXELS_FOR_CACHED_WEIGHTS : FEWEST_PIXELS_FOR_STREAMED_WEIGHTS);
}

/* ---- The two proposals ---- */

void ln_cut_into_bands(ln_candidate *candidate, const ln_machine *machine, size_t threads) {
    const ln_totals *totals = &candidate->totals;
    double wanted =
        candidate->has_halo ? tiles_for_own_cache(totals, machine) : tiles_for_first_level_cache(totals, machine);
    if (threads > 1)
        wanted = fmax(wanted, fmin((double)(BANDS_PER_THREAD * threads), totals->cycles / SHORTEST_BAND_CYCLES));
    wanted = fmin(wanted, most_bands_for_weights(candidate, machine));
    wanted = fmax(wanted, tiles_for_stopping(candidate));
    candidate->stage.bands = divide_pixels(candidate, wanted, threads);
    candidate->stage.blocks = uncut(ln_last_step(&candidate->stage)->channels);
}

void ln_cut_into_blocks(ln_candidate *candidate, const ln_machine *machine, size_t threads) {
    ln_stage *stage = &candidate->stage;
    const ln_totals *totals = &candidate->totals;
    double wanted = fmax(tiles_for_own_cache(totals, machine), tiles_for_stopping(candidate));
    if (threads > 1 && ln_round_count(stage) == 1)
        wanted = fmax(wanted, fmin((double)(BLOCKS_PER_THREAD * threads), totals->cycles / SHORTEST_BLOCK_CYCLES));
    stage->blocks = divide(ln_last_step(stage)->channels, channel_granule(stage), wanted, threads);

    /* There may be too few channels for the blocks that were wanted. Bands then make up for it. */
    size_t blocks = stage->blocks.count;
    double bands_wanted = wanted / (double)blocks;
    bool uneven = blocks < threads || (blocks % threads && blocks < AMPLE_TILES_PER_THREAD * threads);
    if (candidate->allows_bands && bands_wanted > 2)
        stage->bands = divide_pixels(candidate, bands_wanted, threads);
    else if (candidate->allows_bands && uneven && !candidate->has_halo)
        stage->bands = divide_pixels(candidate, (double)threads, threads);
    else
        stage->bands = uncut(ln_last_step(stage)->pixels);
}

bool ln_has_overlong_tiles(const ln_candidate *candidate) {
    double tiles = (double)candidate->stage.bands.count * (double)candidate->stage.blocks.count;
    return tiles_for_stopping(candidate) > 4 * tiles;
}
