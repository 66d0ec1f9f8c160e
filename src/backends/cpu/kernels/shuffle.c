/* Moves bytes by a pattern that repeats; see shuffle.h. */
#include "backends/cpu/simd/quad.h"

enum { MOST_KEPT_LOADS = 4 };

/* Makes one store of each repeat. The lanes of its first `kept` loads stay in registers. */
LN_INLINE void store_repeats(const ln_shuffle *s, const ln_shuffle_load *loads, int kept, size_t total, char *to,
                             const char *from, size_t repeats) {
    const size_t to_step = s->bytes;
    const ptrdiff_t from_step = s->from_step;
    ln_quad lanes[MOST_KEPT_LOADS];
    ptrdiff_t offsets[MOST_KEPT_LOADS];
    LN_UNROLLED(i, kept) {
        lanes[i] = ln_load_quad(loads[i].lanes);
        offsets[i] = loads[i].offset;
    }
    _Pragma("GCC unroll 2") for (size_t repeat = 0; repeat < repeats; repeat++) {
        const char *source = from + (ptrdiff_t)repeat * from_step;
        ln_quad result = {0};
        LN_UNROLLED(i, kept)
            result |= ln_lookup_quad(ln_load_quad(source + offsets[i]), lanes[i]);
        for (size_t i = (size_t)kept; i < total; i++)
            result |= ln_lookup_quad(ln_load_quad(source + loads[i].offset), ln_load_quad(loads[i].lanes));
        ln_store_quad(to + repeat * to_step, result);
    }
}

LN_INLINE ln_quad combine(const ln_shuffle_load *loads, int total, const char *source) {
    ln_quad result = {0};
    LN_UNROLLED(i, total)
        result |= ln_lookup_quad(ln_load_quad(source + loads[i].offset), ln_load_quad(loads[i].lanes));
    return result;
}

LN_INLINE void store_in_order(const ln_shuffle *s, int total, char *to, const char *from, size_t repeats) {
    const ln_shuffle pattern = *s;
    const size_t last = ln_shuffle_stores(&pattern) - 1;
    for (size_t repeat = 0; repeat < repeats; repeat++, to += pattern.bytes) {
        const char *source = from + (ptrdiff_t)repeat * pattern.from_step;
        const ln_shuffle_load *loads = pattern.loads;
        _Pragma("GCC unroll 4") for (size_t store = 0; store < last; store++, loads += total)
            ln_store_quad(to + store * LN_SHUFFLE_BYTES, combine(loads, total, source));
        ln_store_quad(to + pattern.bytes - LN_SHUFFLE_BYTES, combine(loads, total, source));
    }
}

/* Each store of the pattern makes a pass over a band of repeats, which stays in cache meanwhile. */
static void store_in_bands(const ln_shuffle *s, char *to, const char *from, size_t repeats) {
    enum { BAND_BYTES = 2048, FEWEST_REPEATS = 8 };
    const size_t band = ln_max(BAND_BYTES / s->bytes, FEWEST_REPEATS), total = s->loads_per_store;
    for (size_t first = 0; first < repeats; first += band)
        for (size_t store = 0; store < ln_shuffle_stores(s); store++) {
            const ln_shuffle_load *loads = s->loads + store * total;
            const char *source = from + (ptrdiff_t)first * s->from_step;
            char *target = to + first * s->bytes + ln_store_offset(s, store);
            size_t count = ln_min(band, repeats - first);
            switch (total) {
            case 1: store_repeats(s, loads, 1, 1, target, source, count); break;
            case 2: store_repeats(s, loads, 2, 2, target, source, count); break;
            case 3: store_repeats(s, loads, 3, 3, target, source, count); break;
            default: store_repeats(s, loads, MOST_KEPT_LOADS, total, target, source, count);
            }
        }
}

#ifdef LN_X86
/* Where a repeat is a single store, a wider vector takes several. Gives the number of those done. */
LN_INLINE size_t store_side_by_side(const ln_shuffle *s, int total, char *to, const char *from, size_t repeats) {
    enum { TOGETHER = LN_BYTES / LN_SHUFFLE_BYTES };
    const size_t step = (size_t)s->from_step;
    ln_vi lanes[MOST_KEPT_LOADS];
    const char *sources[MOST_KEPT_LOADS];
    LN_UNROLLED(i, total) {
        lanes[i] = ln_vload_quads((const char *)s->loads[i].lanes, 0);
        sources[i] = from + s->loads[i].offset;
    }
    size_t done = 0;
    for (; done + TOGETHER <= repeats; done += TOGETHER) {
        ln_vi result = {0};
        LN_UNROLLED(i, total)
            result |= ln_vlookup16(ln_vload_quads(sources[i] + done * step, step), lanes[i]);
        ln_vstorei(to + done * LN_SHUFFLE_BYTES, result);
    }
    return done;
}
#endif

/* Passes over a long pattern would skip whole cache lines, which prefetchers do not follow. */
static void shuffle(const ln_shuffle *s, char *to, const char *from, size_t repeats) {
    enum { LONG_PATTERN_BYTES = 128 };
#ifdef LN_X86
    if (s->bytes == LN_SHUFFLE_BYTES && s->from_step > 0 && (s->loads_per_store == 2 || s->loads_per_store == 3)) {
        size_t done = s->loads_per_store == 2 ? store_side_by_side(s, 2, to, from, repeats)
                                              : store_side_by_side(s, 3, to, from, repeats);
        if (done == repeats)
            return;
        to += done * LN_SHUFFLE_BYTES;
        from += (ptrdiff_t)done * s->from_step;
        repeats -= done;
    }
#endif
    if (s->bytes >= LONG_PATTERN_BYTES && s->loads_per_store == 1)
        store_in_order(s, 1, to, from, repeats);
    else if (s->bytes >= LONG_PATTERN_BYTES && s->loads_per_store == 2)
        store_in_order(s, 2, to, from, repeats);
    else
        store_in_bands(s, to, from, repeats);
}

LN_INSTALL(shuffle) { kernels->shuffle = shuffle; }
