/* The loops that move elements of any size one by one. Steps and pitches count bytes. */
#ifndef LN_BACKENDS_CPU_STEPS_MOVES_H
#define LN_BACKENDS_CPU_STEPS_MOVES_H

#include "backends/cpu/operands.h"

/* to[i] = from[i]. A `from_step` of 0 repeats one element. */
void ln_copy_elements(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, size_t count, size_t size);
/* to[i] = from[positions[i]]. */
void ln_pick_elements(ln_target to, ln_source from, const uint32_t *positions, size_t count, size_t size);

#endif
