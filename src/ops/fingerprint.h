/* FarmHash's Fingerprint64, a hash whose value never changes and on which trained models therefore depend. */
#ifndef LN_OPS_FINGERPRINT_H
#define LN_OPS_FINGERPRINT_H

#include "base/base.h"

/* For at least 4 bytes. */
uint64_t ln_fingerprint(const uint8_t *bytes, size_t count);

#endif
