/* How a thread rounds floats and treats denormal ones. Every thread computes in one mode, whatever the host has set, or
 * a result would depend on which of them took a tile: round to nearest, no traps, and denormals as zero. LiteRT flushes
 * them too, since on many cores each takes a hundred times as long as a normal number. */
#ifndef LN_BASE_FLOAT_MODE_H
#define LN_BASE_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ln_float_mode {
    uintptr_t bits;
} ln_float_mode;

/* Sets Linnet's mode on this thread, and gives the one that it had. */
ln_float_mode ln_enter_float_mode(bool keep_denormals);
ln_float_mode ln_get_float_mode(void);
void ln_set_float_mode(ln_float_mode mode);

#endif
