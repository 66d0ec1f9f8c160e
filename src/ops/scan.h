/* CUMSUM. */
#ifndef LN_OPS_SCAN_H
#define LN_OPS_SCAN_H

#include <stdbool.h>

typedef struct ln_cumsum_attrs {
    bool exclusive, reverse;
} ln_cumsum_attrs;

#endif
