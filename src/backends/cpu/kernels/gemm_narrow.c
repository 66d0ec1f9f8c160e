/* The matrix kernel for 8-bit inputs and narrow weights, which are taken apart in registers.
 *
 * A word of a column holds its weights in order, so one field of its four bytes holds every second or fourth of them.
 * The inputs are packed to match, and the weights need only a shift and a mask. Since these are small and not negative,
 * a whole slice can be summed in 16 bits where there are no byte dot products. 8-bit weights are two such nibbles. */
#include "backends/cpu/kernels/narrow.h"
#if defined(LN_SIMD_NEON) && LN_HAS_DOT4
#include "backends/cpu/kernels/arm/instructions.h"
#endif

#ifdef LN_SIMD_PORTABLE
enum { TILE_ROWS = 1 };
#else
enum { TILE_ROWS = 4 };
#endif
enum { TILE_VECTORS = LN_REGISTERS / 8, GROUP = 4, PART_TERMS = 16 };

/* ---- Partial sums, which can take the eight groups of a slice ----
 *
 * `inputs` are those of half a slice, of which `group` picks four. Each lane of `weights` has four for its column. */

#if defined(LN_SIMD_NEON) && LN_HAS_DOT4
typedef ln_vi input_part;
LN_INLINE input_part load_inputs(const char *from) { return ln_vloadi(from); }
LN_INLINE ln_vi add_group(ln_vi partial, ln_vi weights, input_part inputs, int group) {
    return ln_dot_by_lane(partial, weights, inputs, group);
}
#else
typedef const char *input_part;
LN_INLINE input_part load_inputs(const char *from) { return from; }
LN_INLINE ln_vi add_group(ln_vi partial, ln_vi weights, input_part inputs, int group) {
    const char *four = inputs + (size_t)group * GROUP;
#if LN_HAS_DOT4
    return ln_vdot4(partial, ln_vsplat_word(four), weights);
#elif defined(LN_SIMD_NEON)
    int16x8_t sums = LN_S16(partial);
    LN_UNROLLED(half, 2)
        sums =
            vmlal_s8(sums, ln_vhalf8(weights, half), vreinterpret_s8_s16(vld1_dup_s16((const int16_t *)four + half)));
    return (ln_vi)sums;
#elif defined(LN_X86)
    ln_vi products; /* As in ln_vdot2, GCC would copy the sums around the intrinsics. */
    __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
            : "+v"(partial), "=&v"(products)
            : "v"(ln_vsplat_word(four)), "v"(weights));
    return partial;
#else
    typedef uint16_t wrapping __attribute__((vector_size(LN_BYTES)));
    const wrapping a = (wrapping)ln_vsplat_word(four), w = (wrapping)weights;
    const wrapping even = LN_Q8_MIN ? (wrapping)((ln_vh)(a << 8) >> 8) : a & 255,
                   odd = LN_Q8_MIN ? (wrapping)((ln_vh)a >> 8) : a >> 8;
    return (ln_vi)((wrapping)partial + even * (w & 255) + odd * (w >> 8));
#endif
}
#endif

/* NEON's long multiply wants the first two bytes of each word in one half of the vector, and the others in the other.
 */
LN_INLINE ln_vi load_words(const char *from) {
#if defined(LN_SIMD_NEON) && !LN_HAS_DOT4
    const int16x4x2_t halves = vld2_s16((const int16_t *)from);
    return (ln_vi)vcombine_s16(halves.val[0], halves.val[1]);
#else
    return ln_vloadi(from);
#endif
}

LN_INLINE ln_vi field_of(ln_vi words, int shift, int width) {
#ifdef LN_SIMD_NEON
    return (ln_vi)((ln_vb)words >> (uint8_t)shift & (uint8_t)((1 << width) - 1));
#else
    return (ln_vi)((ln_vu)words >> shift) & ln_vsplat8((1 << width) - 1);
#endif
}

/* With unsigned inputs, a 16-bit partial sum reaches 61200. It starts at the lowest int16, and so ends within range.
 * Each lane of the result then lacks twice that. */
enum { PARTIAL_START = !LN_HAS_DOT4 && LN_Q8_MIN == 0 ? INT16_MIN : 0, SLICE_DEFICIT = -2 * PARTIAL_START };

LN_INLINE ln_vi begin_partial(ln_vi sums) { return LN_HAS_DOT4 ? sums : ln_vsplat16(PARTIAL_START); }

LN_INLINE ln_vi end_partial(ln_vi partial, ln_vi sums) {
#if LN_HAS_DOT4
    return (void)sums, partial;
#elif defined(LN_SIMD_NEON)
    return (ln_vi)vpadalq_s16(LN_S32(sums), LN_S16(partial));
#else
    return ln_vdot2(sums, partial, ln_vsplat16(1));
#endif
}

/* ---- Packed inputs: for each row and block, its slices and then their sum as an int32 ---- */

typedef uint8_t part_bytes __attribute__((vector_size(PART_TERMS)));

static size_t block_input_bytes(const ln_narrow_layout *n) {
    return n->block_slices * LN_SLICE_TERMS + sizeof(int32_t);
}
static size_t packed_input_bytes(const ln_gemm *g) {
    return ln_size_mul(g->m, g->narrow->blocks * block_input_bytes(g->narrow));
}

LN_INLINE part_bytes by_field(part_bytes v, size_t bits) {
    if (bits == 4)
        return (part_bytes){v[0], v[2],  v[4],  v[6],  v[1], v[3],  v[5],  v[7],
                            v[8], v[10], v[12], v[14], v[9], v[11], v[13], v[15]};
    if (bits == 2)
        return (part_bytes){v[0], v[4], v[8],  v[12], v[1], v[5], v[9],  v[13],
                            v[2], v[6], v[10], v[14], v[3], v[7], v[11], v[15]};
    return v;
}

/* `from` has whole slices, and may be `to`. */
static void pack_block(const ln_narrow_layout *n, char *to, const char *from) {
    typedef uint16_t part_pairs __attribute__((vector_size(PART_TERMS)));
    const size_t bytes = n->block_slices * LN_SLICE_TERMS;
    int32_t sum = LN_Q8_MIN * (int32_t)bytes;
    for (size_t at = 0; at < bytes; at += LN_SLICE_TERMS) {
        part_pairs pairs = {0};
        LN_UNROLLED(half, 2) {
            part_bytes part;
            memcpy(&part, from + at + (size_t)half * PART_TERMS, sizeof part);
            const part_pairs above_lowest = (part_pairs)(part - (uint8_t)LN_Q8_MIN);
            pairs += (above_lowest & 255) + (above_lowest >> 8);
            part = by_field(part, n->bits);
            memcpy(to + at + (size_t)half * PART_TERMS, &part, sizeof part);
        }
        uint64_t fours[2];
        memcpy(fours, &pairs, sizeof fours);
        sum += (int32_t)((fours[0] + fours[1]) * UINT64_C(0x0001000100010001) >> 48);
    }
    memcpy(to + bytes, &sum, sizeof sum);
}

/* A block that is ragged, or lies in several strips. */
static void collect_block(const ln_gemm *g, size_t row, size_t first_term, char *to) {
    const ln_narrow_layout *n = g->narrow;
    for (size_t done = 0, count; done < n->block_terms; done += count) {
        size_t strip = (first_term + done) / g->groups, within = (first_term + done) % g->groups;
        count = ln_min(g->groups - within, n->block_terms - done);
        memcpy(to + done, g->rows[strip * g->table_pitch + row] + within, count);
    }
    memset(to + n->block_terms, 0, n->block_slices * LN_SLICE_TERMS - n->block_terms);
}

static void pack_inputs(const ln_gemm *g, void *packed) {
    const ln_narrow_layout n = *g->narrow;
    const bool in_place = g->strips == 1 && n.block_terms % LN_SLICE_TERMS == 0;
    char *to = packed;
    for (size_t row = 0; row < g->m; row++)
        for (size_t block = 0; block < n.blocks; block++, to += block_input_bytes(&n)) {
            if (!in_place)
                collect_block(g, row, block * n.block_terms, to);
            pack_block(&n, to, in_place ? g->rows[row] + block * n.block_terms : to);
        }
}

/* ---- Tiles ---- */

typedef ln_vi tile_sums[TILE_ROWS][LN_NARROW_VECTORS];

typedef struct tile_shape {
    int rows, vectors, bits;
} tile_shape;

#define EACH_SUM(i, j)                                                                                                 \
    LN_UNROLLED(i, t.rows)                                                                                             \
        LN_UNROLLED(j, t.vectors)

/* Of 8-bit weights it takes the nibble at `shift`. */
LN_INLINE void add_slice(tile_sums sums, const char *w, ln_source a, tile_shape t, int shift) {
    const int words = t.bits / 2, fields = 8 / t.bits, width = t.bits < 8 ? t.bits : 4;
    tile_sums partial;
    EACH_SUM(i, j) { partial[i][j] = begin_partial(sums[i][j]); }
    /* One row has few enough instructions to take both halves in one turn. */
    const int together = t.rows == 1 ? 2 : 1;
    for (const char *end = a.data + LN_SLICE_TERMS; a.data != end;)
        LN_UNROLLED(half, together) {
            input_part inputs[TILE_ROWS];
            LN_UNROLLED(i, t.rows)
                inputs[i] = load_inputs(a.data + (size_t)i * a.pitch);
            LN_UNROLLED(group, words * fields) {
                ln_vi weights[LN_NARROW_VECTORS];
                LN_UNROLLED(j, t.vectors)
                    weights[j] = field_of(load_words(w + (size_t)(group / fields * LN_NARROW_VECTORS + j) * LN_BYTES),
                                          shift + group % fields * width, width);
                EACH_SUM(i, j) { partial[i][j] = add_group(partial[i][j], weights[j], inputs[i], group); }
            }
            a.data += PART_TERMS;
            w += (size_t)words * LN_NARROW_PITCH;
        }
    EACH_SUM(i, j) { sums[i][j] = end_partial(partial[i][j], sums[i][j]); }
}

/* The sums of stored inputs times stored weights. */
LN_INLINE void sum_block(tile_sums sums, const char *w, ln_source a, size_t slices, tile_shape t) {
    enum { AHEAD_BYTES = 4096 };
    const ln_vi deficit = ln_vsplati((int32_t)((uint32_t)slices * SLICE_DEFICIT));
    EACH_SUM(i, j) { sums[i][j] = deficit; }
    for (int shift = t.bits == 8 ? 4 : 0;; shift = 0) {
        for (size_t slice = 0; slice < slices; slice++) {
            const char *words = w + slice * (size_t)t.bits * LN_NARROW_PITCH;
            /* The core follows the stream by itself, but not into the next page. Asking for every line slows it. */
            if (t.rows == 1)
                ln_prefetch_line(words, AHEAD_BYTES);
            add_slice(sums, words, (ln_source){a.data + slice * LN_SLICE_TERMS, a.pitch}, t, shift);
        }
        if (!shift)
            return;
        EACH_SUM(i, j) { sums[i][j] = ln_vaddi((ln_vi)((ln_vu)sums[i][j] << 4), deficit); }
    }
}

LN_INLINE int32_t input_sum(const char *behind_slices) {
    int32_t sum;
    memcpy(&sum, behind_slices, sizeof sum);
    return sum;
}

/* Leaves the sums of a * (w - zw) in `results`: as int32 for quantized results, which have one block, and else as
 * floats with the weights' scales applied. */
LN_INLINE void tile(const ln_gemm *g, size_t first_row, size_t first_vector, tile_sums results, tile_shape t) {
    const ln_narrow_layout n = *g->narrow;
    const size_t input_bytes = block_input_bytes(&n);
    const char *block = g->panel;
    ln_source a = {(const char *)g->packed_inputs + first_row * n.blocks * input_bytes, n.blocks * input_bytes};
    EACH_SUM(i, j) { results[i][first_vector + (size_t)j] = (ln_vi){0}; }
    for (size_t b = 0; b < n.blocks;
         b++, block += LN_NARROW_COLUMNS * ln_narrow_block_bytes(&n), a.data += input_bytes) {
        tile_sums sums;
        sum_block(sums, block + first_vector * LN_BYTES, a, n.block_slices, t);
        const ln_source input_sums = {a.data + input_bytes - sizeof(int32_t), a.pitch};
        if (g->result == LN_STORE_QUANTIZED) {
            EACH_SUM(i, j) {
                uint32_t term = (uint32_t)-n.zero * (uint32_t)input_sum(ln_source_at(input_sums, (size_t)i));
                results[i][first_vector + (size_t)j] = ln_vaddi(sums[i][j], ln_vsplati((int32_t)term));
            }
            return;
        }
        LN_UNROLLED(j, t.vectors) {
            const size_t vector = first_vector + (size_t)j;
            const ln_vf scales = ln_block_scales(&n, block, vector), zeros = ln_block_zeros(&n, block, vector);
            LN_UNROLLED(i, t.rows) {
                const ln_vf inputs = ln_vfloat(ln_vsplat_word(ln_source_at(input_sums, (size_t)i)));
                const ln_vf centred = ln_vsub(ln_vfloat(sums[i][j]), ln_vmul(zeros, inputs));
                results[i][vector] = (ln_vi)ln_vfma((ln_vf)results[i][vector], centred, scales);
            }
        }
    }
}

typedef void tile_fn(const ln_gemm *g, size_t first_row, size_t first_vector, tile_sums results);

#define DEFINE_TILES(bits)                                                                                             \
    static void one_row_##bits(const ln_gemm *g, size_t row, size_t vector, tile_sums results) {                       \
        (void)vector, tile(g, row, 0, results, (tile_shape){1, LN_NARROW_VECTORS, bits});                              \
    }                                                                                                                  \
    static void many_rows_##bits(const ln_gemm *g, size_t row, size_t vector, tile_sums results) {                     \
        if (TILE_ROWS > 1)                                                                                             \
            tile(g, row, vector, results, (tile_shape){TILE_ROWS, TILE_VECTORS, bits});                                \
    }
DEFINE_TILES(2)
DEFINE_TILES(4)
DEFINE_TILES(8)

static void store_quantized(const ln_gemm *g, size_t row, const ln_vi sums[LN_NARROW_VECTORS]) {
    ln_vi steps[LN_NARROW_VECTORS];
    LN_UNROLLED(j, LN_NARROW_VECTORS) {
        const ln_vi sum = ln_vaddi(sums[j], ln_vloadi((const int32_t *)g->bias + (size_t)j * LN_LANES));
        steps[j] = ln_vround_even(ln_vmul(ln_vfloat(sum), ln_vload(g->scales + (size_t)j * LN_LANES)), g->rounding);
    }
    ln_vstore_bytes(ln_target_from(g->out, row).data, ln_vgather_words(ln_vjoin(steps, g->rounding)), g->n);
}

static void store_floats(const ln_gemm *g, size_t row, const ln_vi sums[LN_NARROW_VECTORS]) {
    const ln_row_scale *input = (const ln_row_scale *)ln_source_at(g->row_scales, row);
    for (size_t at = 0; at < g->n; at += LN_LANES) {
        const ln_vf weight_sums = ln_vload((const float *)g->weight_sums + at);
        const ln_vf centred = ln_vfma((ln_vf)sums[at / LN_LANES], weight_sums, ln_vsplat((float)-input->zero));
        ln_finish_floats(g, row, at, ln_vfma(ln_vload(g->float_bias + at), centred, ln_vsplat(input->scale)));
    }
}

static void gemm_narrow(const ln_gemm *g) {
    const size_t bits = g->narrow->bits;
    tile_fn *one_row = bits == 2 ? one_row_2 : bits == 4 ? one_row_4 : one_row_8;
    tile_fn *many_rows = bits == 2 ? many_rows_2 : bits == 4 ? many_rows_4 : many_rows_8;
    tile_sums results = {{{0}}};
    for (size_t first = 0, rows; first < g->m; first += rows) {
        rows = g->m - first >= TILE_ROWS ? TILE_ROWS : 1;
        if (rows == 1)
            one_row(g, first, 0, results);
        else
            for (size_t vector = 0; vector * LN_LANES < g->n; vector += TILE_VECTORS)
                many_rows(g, first, vector, results);
        for (size_t i = 0; i < rows; i++)
            (g->result == LN_STORE_QUANTIZED ? store_quantized : store_floats)(g, first + i, results[i]);
    }
}

LN_INSTALL(gemm_narrow) {
    const float term_cycles = (LN_HAS_DOT4 ? 2.5f : 2.8f) / GROUP;
    kernels->gemm_narrow = (ln_gemm_kernel){.run = gemm_narrow,
                                            .variant = "narrow weights",
                                            .tile_rows = 4,
                                            .panel = LN_NARROW_COLUMNS,
                                            .column_granule = LN_NARROW_COLUMNS,
                                            .group = 1,
                                            .input_size = 1,
                                            .pack_inputs = pack_inputs,
                                            .packed_input_bytes = packed_input_bytes,
                                            .cycles = {term_cycles, 2 * term_cycles, term_cycles}};
}
