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

/* For elements that share the scale of `group`. */
static linnet_status dequantize(float *y, const ln_tensor *table, size_t first, size_t count, size_t group,
                                linnet_error *err) {
    if (!table->file || !table->late_scales) {
        ln_dequantize_run(y, table, first, count, table->quant.scales[group], table->quant.zero_points[group]);
        return LINNET_OK;
    }
    LN_TRY(keep_elements(ln_stored_scales(table), group, 1, err));
    ln_dequantize_run(y, table, first, count, ln_scale_at(table, group), 0);
    return LINNET_OK;
}

static linnet_status read_reals(float *y, const ln_tensor *table, size_t first, size_t count, linnet_error *err) {
    if (table->type == LINNET_FLOAT16) {
        for (size_t i = 0; i < count; i++)
            y[i] = ln_from_float16(((const uint16_t *)table->data)[first + i]);
        return LINNET_OK;
    }
    if (!ln_is_quantized(table)) {
        for (size_t i = 0; i < count; i++)
            y[i] = (float)ln_get_real(table, first + i);
        return LINNET_OK;
    }
    ln_scale_groups groups = ln_scale_groups_of(table);
    for (size_t done = 0, length; done < count; done += length) {
        size_t at = first + done;
        length = ln_min(count - done, groups.inner - at % groups.inner);
        LN_TRY(dequantize(y + done, table, at, length, at / groups.inner % groups.count, err));
    }
    return LINNET_OK;
}

linnet_status ln_look_up(ln_output_writer *writer, const ln_tensor *table, size_t first, size_t count,
                         linnet_error *err) {
    ln_tensor *output = writer->to;
    LN_TRY(keep_elements(table, first, count, err));
    if (output->type == table->type) {
        ln_write_run(writer, table, first, 1, count);
        return LINNET_OK;
    }
    size_t at = writer->written;
    writer->written += count;
    if (output->type == LINNET_FLOAT32)
        return read_reals((float *)output->data + at, table, first, count, err);
    for (size_t done = 0; done < count; done += PIECE_ELEMENTS) {
        float piece[PIECE_ELEMENTS];
        size_t length = ln_min(count - done, PIECE_ELEMENTS);
        LN_TRY(read_reals(piece, table, first + done, length, err));
        for (size_t i = 0; i < length; i++)
            ln_set_real(output, at + done + i, piece[i]);
    }
    return LINNET_OK;
}
