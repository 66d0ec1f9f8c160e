#include "backends/cpu/products/formats/narrow_panels.h"

#include "base/half.h"
#include "graph/late_scales.h"

enum { WORD_BITS = 32, WORDS_AT_ONCE = 128 };

/* What is added to each weight and zero point, so that none is negative. */
static int32_t offset_of(const ln_product *product) {
    linnet_type type = product->weights->type;
    bool old_int8 = type == LINNET_UINT8 && product->kind == LN_PRODUCT_HYBRID && !product->offset_weights &&
                    !product->weights->quant.block_size;
    return ln_type_in(type, LN_TYPE(UINT8) | LN_TYPE(UINT4)) && !old_int8 ? 0 : 1 << (linnet_type_bits(type) - 1);
}

static bool zero_points_count(const ln_product *product) {
    return product->kind != LN_PRODUCT_HYBRID || product->offset_weights;
}

/* Which of the weights' scales and zero points a block of a column has. */
static size_t scale_index(const ln_packer *p, size_t column, size_t block) {
    const ln_narrow_layout *layout = p->details;
    return p->product.weights->quant.count > 1 ? ln_filter_channel(&p->filter, column) * layout->blocks + block : 0;
}

static int32_t zero_of(const ln_packer *p, size_t column, size_t block) {
    const ln_narrow_layout *layout = p->details;
    return layout->has_zero_points
               ? p->product.weights->quant.zero_points[scale_index(p, column, block)] + offset_of(&p->product)
               : layout->zero;
}

/* ---- Words ---- */

/* Whether a column's terms lie one behind the other in the weights. */
static bool has_dense_columns(const ln_filter *f) {
    return f->element_stride == 1 && !f->blank && (f->strips_x == 1 || f->x_stride == (ptrdiff_t)f->depth) &&
           (f->strips_y == 1 || f->y_stride == (ptrdiff_t)(f->strips_x * f->depth));
}

/* A word with the same value in each of its fields. */
static uint32_t in_each_field(uint32_t value, size_t bits) { return UINT32_MAX / ((UINT32_C(1) << bits) - 1) * value; }

static uint32_t gather_word(const ln_packer *p, const ln_panel *panel, size_t column, size_t block, size_t word) {
    const ln_narrow_layout *layout = p->details;
    const ln_filter *f = &p->filter;
    size_t per_word = WORD_BITS / layout->bits;
    uint32_t result = 0, mask = (UINT32_C(1) << layout->bits) - 1;
    for (size_t i = 0, at = word * per_word; i < per_word && at + i < layout->block_terms; i++) {
        size_t term = block * layout->block_terms + at + i;
        size_t index = ln_strip_start(f, panel->batch, column, term / f->depth) + term % f->depth * f->element_stride;
        int64_t value =
            f->blank ? zero_of(p, column, block) : ln_get_int(panel->weights, index) + offset_of(&p->product);
        result |= ((uint32_t)value & mask) << i * layout->bits;
    }
    return result;
}

/* Some words of one column, counted through all its blocks. */
static void read_words(const ln_packer *p, const ln_panel *panel, size_t column, ln_span words, uint32_t *to) {
    const ln_narrow_layout *layout = p->details;
    size_t block_words = layout->block_slices * layout->bits, done = 0;
    uint64_t first_bit = (uint64_t)ln_strip_start(&p->filter, panel->batch, column, 0) * layout->bits;
    bool unpadded = layout->blocks == 1 || layout->block_terms % LN_SLICE_TERMS == 0;
    if (has_dense_columns(&p->filter) && first_bit % 8 == 0 && unpadded) {
        /* Adding half the range to a signed field flips its top bit. */
        uint32_t flip = in_each_field((uint32_t)offset_of(&p->product), layout->bits);
        size_t whole_words = ln_filter_terms(&p->filter) / (WORD_BITS / layout->bits);
        done = ln_min(words.end, whole_words) - ln_min(words.first, whole_words);
        ln_copy(to, (const char *)panel->weights->data + (size_t)(first_bit / 8) + words.first * sizeof *to,
                done * sizeof *to);
        for (size_t i = 0; i < done; i++)
            to[i] ^= flip;
    }
    for (size_t word = words.first + done; word < words.end; word++)
        to[word - words.first] = gather_word(p, panel, column, word / block_words, word % block_words);
}

static void pack_words(const ln_packer *p, const ln_panel *panel) {
    const ln_narrow_layout *layout = p->details;
    size_t block_words = layout->block_slices * layout->bits, total = layout->blocks * block_words;
    size_t pitch = panel->width * sizeof(uint32_t), block_bytes = panel->width * ln_narrow_block_bytes(layout);
    _Alignas(LN_ALIGNMENT) uint32_t words[LN_MAX_PANEL][WORDS_AT_ONCE] = {{0}};
    for (size_t first = 0; first < total; first += WORDS_AT_ONCE) {
        ln_span batch = {first, ln_min(first + WORDS_AT_ONCE, total)};
        for (size_t i = 0; i < panel->width && panel->first_column + i < p->filter.columns; i++)
            read_words(p, panel, panel->first_column + i, batch, words[i]);
        for (size_t word = first, count; word < batch.end; word += count) {
            count = ln_min(block_words - word % block_words, batch.end - word);
            p->kernels->transpose(
                (ln_target){panel->data + word / block_words * block_bytes + word % block_words * pitch, pitch},
                (ln_source){(const char *)&words[0][word - first], sizeof words[0]}, panel->width, count);
        }
    }
}

/* ---- Scales, zero points and sums ---- */

/* Adds up the fields of each column's words in a block. Neighbouring fields are added until they are 16 bits wide. */
static void sum_fields(const ln_narrow_layout *layout, const uint32_t *words, size_t width, uint32_t *sums) {
    enum { STRIDE = 4 * LN_NARROW_VECTORS }; /* It divides every width, and lets the compiler use vectors. */
    const uint32_t pairs = layout->bits <= 2 ? 0x33333333 : UINT32_MAX,
                   nibbles = layout->bits <= 4 ? 0x0f0f0f0f : UINT32_MAX;
    memset(sums, 0, width * sizeof *sums);
    for (size_t word = 0; word < layout->block_slices * layout->bits; word++)
        for (uint32_t *restrict sum = sums; sum < sums + width; sum += STRIDE, words += STRIDE) {
            uint32_t fields[STRIDE];
            memcpy(fields, words, sizeof fields);
            for (size_t i = 0; i < STRIDE; i++) {
                uint32_t x = (fields[i] & pairs) + ((fields[i] & ~pairs) >> 2);
                x = (x & nibbles) + ((x & ~nibbles) >> 4);
                x = (x & 0x00ff00ff) + (x >> 8 & 0x00ff00ff);
                sum[i] += (x & 0xffff) + (x >> 16);
            }
        }
}

static void pack_scales_and_sums(const ln_packer *p, const ln_panel *panel) {
    const ln_narrow_layout *layout = p->details;
    size_t columns = ln_min(panel->width, p->filter.columns - panel->first_column);
    double scaled[LN_MAX_PANEL] = {0};
    uint32_t sums[LN_MAX_PANEL] = {0};
    size_t first_scales[LN_MAX_PANEL];
    for (size_t i = 0; i < columns; i++)
        first_scales[i] = scale_index(p, panel->first_column + i, 0);
    for (size_t block = 0; block < layout->blocks; block++) {
        char *words = panel->data + block * panel->width * ln_narrow_block_bytes(layout);
        char *scales = words + panel->width * ln_narrow_word_bytes(layout);
        int16_t *zeros = (int16_t *)(scales + panel->width * layout->scale_size);
        memset(scales, 0, panel->width * (ln_narrow_block_bytes(layout) - ln_narrow_word_bytes(layout)));
        sum_fields(layout, (const uint32_t *)words, panel->width, sums);
        for (size_t i = 0; i < columns; i++) {
            float scale = ln_scale_at(p->product.weights, first_scales[i] + block);
            int32_t zero = zero_of(p, panel->first_column + i, block);
            if (layout->scale_size == sizeof(float))
                ((float *)scales)[i] = scale;
            else
                ((uint16_t *)scales)[i] = ln_to_float16(scale);
            if (layout->has_zero_points)
                zeros[i] = (int16_t)zero;
            sums[i] -= (uint32_t)zero * (uint32_t)layout->block_terms;
            scaled[i] += (double)scale * (int32_t)sums[i];
        }
    }
    ln_narrow_sum *results = ln_narrow_sums(&p->packed, panel->matrix) + panel->first_column;
    for (size_t i = 0; i < panel->width; i++)
        results[i] = p->product.kind == LN_PRODUCT_Q8 ? (ln_narrow_sum){.plain = (int32_t)sums[i]}
                                                      : (ln_narrow_sum){.scaled = (float)scaled[i]};
}

void ln_pack_narrow_panel(const ln_packer *p, const ln_panel *panel) {
    pack_words(p, panel);
    pack_scales_and_sums(p, panel);
}

/* ---- The layout ---- */

linnet_status ln_pack_narrow(ln_lowering *l, ln_packer *packer, const ln_packing *packing, ln_product_step *step) {
    const ln_product *product = &packer->product;
    const ln_tensor *weights = product->weights, *stored_scales = ln_stored_scales(weights);
    size_t terms = ln_filter_terms(&packer->filter),
           block = weights->quant.block_size ? (size_t)weights->quant.block_size : terms;
    ln_narrow_layout *layout;
    LN_NEW(layout, l->arena, 1, l->err);
    *layout = (ln_narrow_layout){.bits = linnet_type_bits(weights->type),
                                 .blocks = terms / block,
                                 .block_terms = block,
                                 .block_slices = ln_div_up(block, LN_SLICE_TERMS),
                                 .scale_size = stored_scales && stored_scales->type == LINNET_FLOAT16 ? sizeof(uint16_t)
                                                                                                      : sizeof(float),
                                 .zero = offset_of(product)};
    if (product->kind == LN_PRODUCT_Q8) /* All its channels have the same one. */
        layout->zero += ln_zero(weights);
    else
        layout->has_zero_points = zero_points_count(product) && ln_has_zero_points(weights);
    packer->packing = packing;
    packer->details = step->gemm.narrow = layout;
    packer->packed.column_bytes = ln_size_mul(layout->blocks, ln_narrow_block_bytes(layout));
    packer->bytes_behind_panels = ln_size_mul(packer->packed.padded_columns, sizeof(ln_narrow_sum));
    return ln_pack(l, packer, &step->packed);
}
