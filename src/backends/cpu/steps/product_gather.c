/* Points a product at the runs of taps of each pixel. */
#include "backends/cpu/steps/product_step.h"

typedef struct gatherer {
    const ln_product_step *p;
    const char **table;
    const char *zeros;
    char *patches;
    ln_source in;
    ln_window window; /* Moved along x to where a group of pixels starts. */
} gatherer;

static void fill_with_zero(const ln_product_step *p, char *to, int32_t zero) {
    if (p->element_size == 2 && zero)
        for (size_t i = 0; i < p->padded_run_bytes / 2; i++)
            ((int16_t *)to)[i] = (int16_t)zero;
    else
        memset(to, zero, p->padded_run_bytes);
}

/* A run that is not wholly inside its row: zeros, or a copy with zeros around it. */
static const char *border_run(gatherer *g, const char *row, size_t x, size_t first_tap) {
    const ln_product_step *p = g->p;
    int64_t start = ln_tap_position(&g->window.x, x, first_tap);
    int64_t first = ln_clamp(start, 0, p->window.x.in),
            end = ln_clamp(start + (int64_t)p->taps_per_run, 0, p->window.x.in);
    if (first == end)
        return g->zeros;
    char *patch = g->patches;
    g->patches += p->padded_run_bytes;
    memcpy(patch, g->zeros, p->padded_run_bytes);
    memcpy(patch + (size_t)(first - start) * p->tap_bytes, row + (size_t)first * g->in.pitch,
           (size_t)(end - first) * p->tap_bytes);
    return patch;
}

static void gather_piece(gatherer *g, const ln_row_piece *piece, size_t at) {
    const ln_product_step *p = g->p;
    const ln_window *w = &g->window;
    size_t row_pitch = (size_t)w->x.in * g->in.pitch, step = (size_t)w->x.stride * g->in.pitch;
    size_t batch_pitch = p->in_batch_pitch ? p->in_batch_pitch : (size_t)w->y.in * row_pitch;
    size_t runs_x = (size_t)w->x.filter / p->taps_per_run;
    for (size_t run_x = 0; run_x < runs_x; run_x++) {
        ln_span inner = ln_intersect(piece->x, ln_inner_outputs(&w->x, run_x, run_x + p->taps_per_run - 1));
        for (size_t tap_y = 0; tap_y < (size_t)w->y.filter; tap_y++) {
            const char **entry = g->table + (tap_y * runs_x + run_x) * p->table_pitch + at;
            int64_t y = ln_tap_position(&w->y, piece->y, tap_y);
            if (y < 0 || y >= w->y.in) {
                for (size_t x = piece->x.first; x < piece->x.end; x++)
                    *entry++ = g->zeros;
                continue;
            }
            const char *row =
                (const char *)((uintptr_t)g->in.data + piece->batch * batch_pitch + (size_t)y * row_pitch);
            for (size_t x = piece->x.first; x < inner.first; x++)
                *entry++ = border_run(g, row, x, run_x);
            uintptr_t next = (uintptr_t)row + (size_t)ln_tap_position(&w->x, inner.first, run_x) * g->in.pitch;
            for (size_t x = inner.first; x < inner.end; x++, next += step)
                *entry++ = (const char *)next;
            for (size_t x = inner.end; x < piece->x.end; x++)
                *entry++ = border_run(g, row, x, run_x);
        }
    }
}

/* The kernel reads whole groups, so a run that ends within a group of the input's end is read from a copy. */
static void protect_end(gatherer *g, size_t rows, uintptr_t end) {
    const ln_product_step *p = g->p;
    for (size_t run = 0; run < p->runs; run++)
        for (const char **entry = g->table + run * p->table_pitch, **last = entry + rows; entry < last; entry++) {
            size_t room = end - (uintptr_t)*entry;
            if (room >= p->run_bytes && room < p->padded_run_bytes) {
                *entry = memcpy(g->patches, *entry, p->run_bytes);
                g->patches += p->padded_run_bytes;
            }
        }
}

ln_span ln_product_reach(const ln_step *step, ln_span pixels) {
    const ln_product_step *p = (const ln_product_step *)step;
    ln_window window = p->window;
    window.x.out = (int32_t)p->width;
    return ln_window_reach(&window, pixels);
}

size_t ln_gather_rows(const ln_product_step *p, const ln_tile *tile, ln_span pixels, int32_t zero) {
    ln_source in = {(const char *)((uintptr_t)tile->in[0].data + p->in_offset),
                    p->in_pitch ? p->in_pitch : tile->in[0].pitch};
    gatherer g = {
        p, (const char **)tile->scratch, tile->scratch + p->zeros_at, tile->scratch + p->patches_at, in, p->window};
    size_t rows = 0;
    if (p->pointwise) {
        for (; rows < ln_length(pixels); rows++)
            g.table[rows] = ln_source_at(in, pixels.first + rows);
    } else {
        fill_with_zero(p, tile->scratch + p->zeros_at, zero);
        ln_row_piece piece;
        for (ln_span rest = pixels; ln_next_piece(&rest, (size_t)p->window.y.out, p->width, &piece);) {
            if (p->copies > 1) {
                size_t group = piece.x.first / p->copies;
                g.window.x.pad =
                    p->window.x.pad - (int32_t)(piece.x.first % p->copies) * (p->window.x.stride / (int32_t)p->copies);
                piece.x = (ln_span){group, group + ln_div_up(ln_length(piece.x), p->copies)};
            }
            gather_piece(&g, &piece, rows);
            rows += ln_length(piece.x);
        }
    }
    /* A hybrid product's input has room behind each row. */
    if (p->run_bytes != p->padded_run_bytes && p->kind != LN_PRODUCT_HYBRID) {
        size_t last = (p->pointwise ? tile->pixels.end : ln_product_reach(&p->step, tile->pixels).end) - 1;
        protect_end(&g, rows, (uintptr_t)ln_source_at(in, last) + p->tap_bytes);
    }
    for (size_t run = 0; run < p->runs; run++)
        for (size_t i = 0; i < LN_GEMM_OVERRUN; i++)
            g.table[run * p->table_pitch + rows + i] = g.table[run * p->table_pitch];
    return rows;
}
