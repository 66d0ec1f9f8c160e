#ifndef LINNET_COMMON_RECURRENT_STATE_H
#define LINNET_COMMON_RECURRENT_STATE_H

#include <linnet/linnet.h>
#include <string.h>

/* Zeroes the variable tensors of the selected subgraph, as TFLite does whenever it plans memory for new shapes. Unlike
 * linnet_runner_reset, it leaves resource variables, hash tables and random generators alone. */
static inline void clear_recurrent_state(linnet_runner *runner) {
    const linnet_tensor *tensor;
    for (size_t i = 0; (tensor = linnet_runner_tensor(runner, i)); i++) {
        size_t bits = linnet_type_bits(linnet_tensor_type(tensor));
        if (!linnet_tensor_is_variable(tensor) || !linnet_tensor_data(tensor) || !bits)
            continue;
        const linnet_quantization *quantization = linnet_tensor_quantization(tensor);
        int zero = bits == 8 && quantization->count ? quantization->zero_points[0] : 0;
        memset((void *)linnet_tensor_data(tensor), zero, linnet_tensor_byte_size(tensor));
    }
}

#endif
