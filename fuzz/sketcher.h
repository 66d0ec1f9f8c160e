/* Turns a fuzzer's bytes into a graph that is often valid. */
#ifndef LINNET_FUZZ_SKETCHER_H
#define LINNET_FUZZ_SKETCHER_H

#include "fuzz.h"

typedef struct choices {
    const uint8_t *next, *end;
} choices;

/* Below `limit`, which is at most 256. It is 0 once the bytes have run out. */
static inline uint32_t choose(choices *from, size_t limit) {
    return from->next < from->end ? (uint32_t)(*from->next++ % limit) : 0;
}

/* NULL if the builder refuses it. */
linnet_model *sketch_model(choices *from, const linnet_options *options);

#endif
