/* Tells whether many bytes are the same as before, at about the speed of reading them. It guards against accidents, and
 * not against someone who builds a collision on purpose. */
#ifndef LN_BASE_DIGEST_H
#define LN_BASE_DIGEST_H

#include "base/base.h"

uint64_t ln_digest(const void *bytes, size_t count);
/* Stands for both, in this order. */
uint64_t ln_join_digests(uint64_t first, uint64_t second);

#endif
