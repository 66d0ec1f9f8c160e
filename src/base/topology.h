/* Which cores to run on, and how much cache each has, from Linux's /sys and /proc. It serves system_linux.c. */
#ifndef LN_BASE_TOPOLOGY_H
#define LN_BASE_TOPOLOGY_H

#include "base/system.h"

/* `root` goes before each path, so that a test can make up a machine. With `clock_tells`, cores that Linux rates alike
 * are told apart by their highest frequency. */
ln_cores ln_find_cores(const char *root, const ln_core_set *allowed, bool clock_tells);
/* The share of the second-level cache that falls to the first of the fast cores, or a cautious guess. */
size_t ln_find_cache_bytes(const char *root, const ln_cores *cores);

#endif
