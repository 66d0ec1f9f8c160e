/* The one strided copy: it writes any view of a dense value in row-major order. Its inner dims make a block, which is
 * moved by the transpose kernel, by a shuffle, or element by element. The step's pixels are the rows of all blocks. */
#include "backends/cpu/steps/copy.h"
#include "backends/cpu/steps/moves.h"
#include "ops/view_algebra.h"

/* The transpose kernels move elements of up to 4 bytes, in squares whose sides have this many bytes. For narrower
 * elements they have squares of half that side too. */
enum { TRANSPOSE_SIDE_BYTES = 16 };
enum { LINE_BYTES = 64 };

/* For the cost estimates. */
enum { BYTES_PER_CYCLE = 16 };
static const double element_cycles = 1.5, shuffle_load_cycles = 0.75;

typedef struct axis {
    size_t extent;
    ptrdiff_t from, to; /* Strides in bytes. */
} axis;

enum { MOST_AXES = 2 * LINNET_MAX_RANK };

typedef struct strided_copy {
    ln_step step;
    void (*move_block)(const struct strided_copy *copy, char *to, const char *from, ln_span rows);
    size_t offset, size;
    int outer_count;
    axis outer[MOST_AXES], rows, columns;
    void (*transpose)(ln_target to, ln_source from, size_t rows, size_t columns);
    /* A row is one repeat of a shuffle. What is left behind the last is covered by another, which overlaps it. */
    ln_shuffle shuffle;
    ptrdiff_t last_from, last_to; /* Where that one starts in the block; 0 if there is none. */
} strided_copy;

/* ---- Running. A block's pointers are those of its first row that the tile has. ---- */

static void transpose_block(const strided_copy *copy, char *to, const char *from, ln_span rows) {
    copy->transpose((ln_target){to, (size_t)copy->rows.to}, (ln_source){from, (size_t)copy->columns.from},
                    copy->columns.extent, ln_length(rows));
}

static void shuffle_block(const strided_copy *copy, char *to, const char *from, ln_span rows) {
    copy->step.kernels->shuffle(&copy->shuffle, to, from, ln_length(rows));
    if (rows.end == copy->rows.extent && copy->last_to)
        copy->step.kernels->shuffle(&copy->shuffle, to + (copy->last_to - (ptrdiff_t)rows.first * copy->rows.to),
                                    from + (copy->last_from - (ptrdiff_t)rows.first * copy->rows.from), 1);
}

/* The inner loop goes along `along`, a band at a time, so that the lines which it touches in part stay in cache. */
static void copy_in_bands(char *to, const char *from, axis along, axis across, size_t band, size_t size) {
    for (ptrdiff_t first = 0; first < (ptrdiff_t)along.extent; first += (ptrdiff_t)band)
        for (ptrdiff_t i = 0; i < (ptrdiff_t)across.extent; i++)
            ln_copy_elements(to + first * along.to + i * across.to, along.to,
                             from + first * along.from + i * across.from, along.from,
                             ln_min(band, along.extent - (size_t)first), size);
}

static void copy_block(const strided_copy *copy, char *to, const char *from, ln_span span) {
    enum { FEW_COLUMNS = 8, SHORT_ROW_BYTES = 1024, BAND_BYTES = 4096, BAND_COLUMNS = 128 };
    const axis rows = {ln_length(span), copy->rows.from, copy->rows.to}, columns = copy->columns;
    size_t row_bytes = columns.extent * copy->size;
    bool turns = copy->size < LINE_BYTES && rows.from == (ptrdiff_t)copy->size && columns.from;
    if (columns.extent < FEW_COLUMNS && row_bytes <= SHORT_ROW_BYTES && rows.extent > columns.extent)
        copy_in_bands(to, from, rows, columns, columns.extent > 1 ? BAND_BYTES / row_bytes : rows.extent, copy->size);
    else
        copy_in_bands(to, from, columns, rows, turns ? BAND_COLUMNS : columns.extent, copy->size);
}

static void run(const ln_step *step, const ln_tile *tile) {
    const strided_copy *copy = (const strided_copy *)step;
    size_t indices[MOST_AXES], first = tile->pixels.first % copy->rows.extent;
    ptrdiff_t from = (ptrdiff_t)copy->offset, to = 0;
    size_t rest = tile->pixels.first / copy->rows.extent;
    for (int d = copy->outer_count; d-- > 0; rest /= copy->outer[d].extent) {
        indices[d] = rest % copy->outer[d].extent;
        from += (ptrdiff_t)indices[d] * copy->outer[d].from;
        to += (ptrdiff_t)indices[d] * copy->outer[d].to;
    }
    for (size_t left = ln_length(tile->pixels); left; first = 0) {
        ln_span rows = {first, ln_min(copy->rows.extent, first + left)};
        copy->move_block(copy, tile->out.data + (to + (ptrdiff_t)first * copy->rows.to),
                         tile->in[0].data + (from + (ptrdiff_t)first * copy->rows.from), rows);
        left -= ln_length(rows);
        for (int d = copy->outer_count; d-- > 0; indices[d] = 0) {
            const axis *outer = &copy->outer[d];
            bool wraps = ++indices[d] == outer->extent;
            ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)outer->extent : 1;
            from += steps * outer->from;
            to += steps * outer->to;
            if (!wraps)
                break;
        }
    }
}

/* ---- Planning. All axes start as outer ones, and the block takes its own from their end. ---- */

static axis take_axis(strided_copy *copy) {
    return copy->outer_count ? copy->outer[--copy->outer_count] : (axis){1, 0, 0};
}

static void list_axes(strided_copy *copy, const ln_view *whole, size_t size) {
    ln_view view = ln_simplified_view(whole);
    copy->offset = view.offset * size;
    copy->size = size;
    if (view.rank > 1 && view.strides[view.rank - 1] == 1) /* A contiguous run is one large element. */
        copy->size *= view.dims[--view.rank];
    copy->outer_count = view.rank;
    ptrdiff_t stride = (ptrdiff_t)copy->size;
    for (int d = view.rank; d-- > 0; stride *= (ptrdiff_t)view.dims[d])
        copy->outer[d] = (axis){view.dims[d], view.strides[d] * (ptrdiff_t)size, stride};
}

/* The axis that is contiguous in the source becomes the block's rows, so that both sides use whole cache lines. */
static void choose_rows_and_columns(strided_copy *copy) {
    copy->columns = take_axis(copy);
    copy->rows = take_axis(copy);
    for (int d = 0; d < copy->outer_count && copy->size < LINE_BYTES; d++)
        if (copy->outer[d].from == (ptrdiff_t)copy->size) {
            axis contiguous = copy->outer[d];
            copy->outer[d] = copy->rows;
            copy->rows = contiguous;
        }
    if (copy->rows.extent == 1) { /* Only rows can be shared among threads. */
        copy->rows = copy->columns;
        copy->columns = (axis){1, 0, 0};
    }
}

static bool suits_transpose_kernel(const strided_copy *copy) {
    size_t least_side = copy->size == 4 ? TRANSPOSE_SIDE_BYTES : TRANSPOSE_SIDE_BYTES / 2;
    return (copy->size == 1 || copy->size == 2 || copy->size == 4) && copy->rows.from == (ptrdiff_t)copy->size &&
           copy->columns.from > 0 && ln_min(copy->rows.extent, copy->columns.extent) * copy->size >= least_side;
}

/* The inner axes from `first_axis` on, with only `count` indices of that one. */
typedef struct pattern {
    const strided_copy *copy;
    int first_axis;
    size_t count;
} pattern;

static ptrdiff_t source_of_byte(const pattern *p, size_t byte) {
    ptrdiff_t offset = 0, rest = (ptrdiff_t)byte;
    for (const axis *a = p->copy->outer + p->first_axis; a < p->copy->outer + p->copy->outer_count; a++) {
        offset += rest / a->to * a->from;
        rest %= a->to;
    }
    return offset + rest;
}

typedef struct byte_range {
    ptrdiff_t first, end;
} byte_range;

static byte_range source_range(const pattern *p) {
    byte_range range = {0, (ptrdiff_t)p->copy->size};
    for (int d = p->first_axis; d < p->copy->outer_count; d++) {
        const axis *a = &p->copy->outer[d];
        *(a->from < 0 ? &range.first : &range.end) +=
            (ptrdiff_t)((d == p->first_axis ? p->count : a->extent) - 1) * a->from;
    }
    return range;
}

/* Takes enough indices that both sides fill a vector, and that little of a short pattern is stored twice. */
static bool choose_pattern(const strided_copy *copy, pattern *p) {
    enum { MOST_INNER_BYTES = 512, MOST_BYTES = 2048 };
    *p = (pattern){copy, copy->outer_count - 1, 1};
    while (p->first_axis > 0 && copy->outer[p->first_axis - 1].to <= MOST_INNER_BYTES)
        p->first_axis--;
    const axis *repeated = &copy->outer[p->first_axis];
    for (; p->count <= repeated->extent && p->count * (size_t)repeated->to <= MOST_BYTES; p->count *= 2) {
        size_t bytes = p->count * (size_t)repeated->to;
        byte_range range = source_range(p);
        if (range.end - range.first >= LN_SHUFFLE_BYTES && (bytes % LN_SHUFFLE_BYTES == 0 || bytes >= LINE_BYTES))
            return true;
    }
    return false;
}

/* Covers the sources of one store with as few loads as can be, none of which leaves the pattern's range. It gives their
 * number, and writes the first `room` of them. */
static size_t plan_store(const pattern *p, size_t first_byte, ln_shuffle_load *loads, size_t room) {
    const ptrdiff_t covered = PTRDIFF_MAX, last_start = source_range(p).end - LN_SHUFFLE_BYTES;
    ptrdiff_t sources[LN_SHUFFLE_BYTES];
    for (size_t i = 0; i < LN_SHUFFLE_BYTES; i++)
        sources[i] = source_of_byte(p, first_byte + i);
    size_t needed = 0;
    for (size_t n = 0; n == needed || n < room; n++) {
        ln_shuffle_load load = {last_start, {0}};
        for (size_t i = 0; i < LN_SHUFFLE_BYTES; i++)
            load.offset = sources[i] < load.offset ? sources[i] : load.offset;
        for (size_t i = 0; i < LN_SHUFFLE_BYTES; i++) {
            bool inside = sources[i] < load.offset + LN_SHUFFLE_BYTES;
            load.lanes[i] = inside ? (uint8_t)(sources[i] - load.offset) : LN_UNUSED_LANE;
            sources[i] = inside ? covered : sources[i];
            needed = inside ? n + 1 : needed;
        }
        if (n < room)
            loads[n] = load;
    }
    return needed;
}

/* Leaves the copy as it is if a shuffle would not be faster than moving its `elements` one by one. */
static linnet_status try_shuffle(ln_lowering *l, strided_copy *copy, size_t elements) {
    enum { FEWEST_ELEMENTS = 128 }; /* Fewer are not worth the plan's memory. */
    pattern p;
    if (!l->kernels->shuffle || elements < FEWEST_ELEMENTS || copy->size >= LN_SHUFFLE_BYTES ||
        !choose_pattern(copy, &p))
        return LINNET_OK;
    const axis repeated = copy->outer[p.first_axis];
    ln_shuffle s = {.bytes = p.count * (size_t)repeated.to, .from_step = (ptrdiff_t)p.count * repeated.from};
    size_t stores = ln_shuffle_stores(&s);
    for (size_t i = 0; i < stores; i++)
        s.loads_per_store = ln_max(s.loads_per_store, plan_store(&p, ln_store_offset(&s, i), NULL, 0));
    size_t repeats =
        elements * copy->size / (repeated.extent * (size_t)repeated.to) * ln_div_up(repeated.extent, p.count);
    double cycles = shuffle_load_cycles * (double)(repeats * stores) * (double)(s.loads_per_store + 1);
    if (cycles >= element_cycles * (double)elements)
        return LINNET_OK;

    ln_shuffle_load *loads;
    LN_NEW(loads, l->arena, stores * s.loads_per_store, l->err);
    for (size_t i = 0; i < stores; i++)
        plan_store(&p, ln_store_offset(&s, i), loads + i * s.loads_per_store, s.loads_per_store);
    s.loads = loads;
    ptrdiff_t last = repeated.extent % p.count ? (ptrdiff_t)(repeated.extent - p.count) : 0;
    copy->shuffle = s;
    copy->last_from = last * repeated.from;
    copy->last_to = last * repeated.to;
    copy->outer_count = p.first_axis;
    copy->rows = (axis){repeated.extent / p.count, s.from_step, (ptrdiff_t)s.bytes};
    copy->move_block = shuffle_block;
    copy->step.name = "strided copy, shuffled";
    copy->step.cycles += cycles;
    return LINNET_OK;
}

linnet_status ln_add_view_copy(ln_lowering *l, const ln_value *in, const ln_view *view, const ln_value *out) {
    strided_copy *copy;
    LN_ADD_STEP(copy, l, "strided copy", run, out);
    copy->step.in[0] = (ln_operand){*in, LN_ALL_PIXELS, false};
    copy->step.opaque = true;
    copy->step.cycles = (double)ln_value_bytes(out) / BYTES_PER_CYCLE;
    list_axes(copy, view, in->size);
    size_t elements = ln_value_bytes(out) / copy->size;

    strided_copy plain = *copy;
    choose_rows_and_columns(&plain);
    if (suits_transpose_kernel(&plain)) {
        *copy = plain;
        copy->move_block = transpose_block;
        copy->transpose = copy->size == 4 ? l->kernels->transpose : l->kernels->transpose_narrow[copy->size - 1];
        copy->step.name = "transpose";
        copy->step.row_pixels = TRANSPOSE_SIDE_BYTES / copy->size;
    } else {
        LN_TRY(try_shuffle(l, copy, elements));
    }
    if (!copy->move_block) {
        *copy = plain;
        copy->move_block = copy_block;
        copy->step.cycles += element_cycles * (double)elements;
    }
    copy->step.pixels = copy->rows.extent;
    for (int d = 0; d < copy->outer_count; d++)
        copy->step.pixels *= copy->outer[d].extent;
    return LINNET_OK;
}
