#include "ops/lookup.h"

#include "base/half.h"
#include "graph/late_scales.h"
#include "ops/quantize.h"

enum { PIECE_ELEMENTS = 256 };

static linnet_status keep_elements(const ln_tensor *tensor, size_t first, size_t count, linnet_error *err) {
    if (!tensor->file)
        return LINNET_OK;
    uint64_t bits = linnet_type_bits(tensor->type), begin = first * bits / 8, end = ((first + count) * bits + 7) / 8;
    return ln_keep_bytes(tensor->file, (const char *)tensor->data + begin, (size_t)(end - begin), err);
}

static bool reads_stored_scales(const ln_tensor *table) { return table->file && table->late_scales; }

linnet_status ln_keep_table_run(const ln_tensor *table, size_t first, size_t count, linnet_error *err) {
    LN_TRY(keep_elements(table, first, count, err));
    if (!reads_stored_scales(table) || !count)
        return LINNET_OK;
    size_t block = (size_t)table->quant.block_size, first_block = first / block;
    return keep_elements(ln_stored_scales(table), first_block, (first + count - 1) / block + 1 - first_block, err);
}

ln_group_scale ln_table_scale(const ln_tensor *table, size_t group) {
    return reads_stored_scales(table) ? (ln_group_scale){ln_scale_at(table, group), 0}
                                      : (ln_group_scale){table->quant.scales[group], table->quant.zero_points[group]};
}

static void read_reals(float *y, const ln_tensor *table, size_t first, size_t count) {
    if (table->type == LINNET_FLOAT16) {
        for (size_t i = 0; i < count; i++)
            y[i] = ln_from_float16(((const uint16_t *)table->data)[first + i]);
        return;
    }
    if (!ln_is_quantized(table)) {
        for (size_t i = 0; i < count; i++)
            y[i] = (float)ln_get_real(table, first + i);
        return;
    }
    ln_scale_groups groups = ln_scale_groups_of(table);
    for (size_t done = 0, length; done < count; done += length) {
        size_t at = first + done;
        length = ln_min(count - done, groups.inner - at % groups.inner);
        ln_group_scale group = ln_table_scale(table, at / groups.inner % groups.count);
        ln_dequantize_run(y + done, table, at, length, group.scale, group.zero);
    }
}

linnet_status ln_look_up(ln_output_writer *writer, const ln_tensor *table, size_t first, size_t count,
                         linnet_error *err) {
    ln_tensor *output = writer->to;
    LN_TRY(ln_keep_table_run(table, first, count, err));
    if (output->type == table->type) {
        ln_write_run(writer, table, first, 1, count);
        return LINNET_OK;
    }
    size_t at = writer->written;
    writer->written += count;
    if (output->type == LINNET_FLOAT32) {
        read_reals((float *)output->data + at, table, first, count);
        return LINNET_OK;
    }
    for (size_t done = 0; done < count; done += PIECE_ELEMENTS) {
        float piece[PIECE_ELEMENTS];
        size_t length = ln_min(count - done, PIECE_ELEMENTS);
        read_reals(piece, table, first + done, length);
        for (size_t i = 0; i < length; i++)
            ln_set_real(output, at + done + i, piece[i]);
    }
    return LINNET_OK;
}
