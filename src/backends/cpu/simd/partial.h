/* Partial loads and stores for 128-bit targets, which have no masks. */
#ifndef LN_BACKENDS_CPU_SIMD_PARTIAL_H
#define LN_BACKENDS_CPU_SIMD_PARTIAL_H

/* Fewer than 16 bytes. It is rare enough to stay out of line. */
static __attribute__((noinline, unused)) void ln_copy_few(char *to, const char *from, size_t count) {
    LN_UNROLLED(bit, 4) {
        size_t piece = 8u >> bit;
        if (count & piece) {
            memcpy(to, from, piece);
            to += piece, from += piece;
        }
    }
}

LN_INLINE ln_vi ln_vload_bytes(const void *from, size_t count) {
    if (__builtin_expect(count == LN_BYTES, 1))
        return ln_vloadi(from);
    ln_vi v = {0};
    ln_copy_few((char *)&v, from, count);
    return v;
}

LN_INLINE void ln_vstore_quarters(void *to, ln_vi v, size_t first, size_t quarters, size_t count) {
    if (__builtin_expect(count == 4 * quarters, 1)) {
        memcpy(to, (const char *)&v + 4 * first, 4 * quarters);
    } else {
        ln_vi spilled = v;
        ln_copy_few(to, (const char *)&spilled + 4 * first, count);
    }
}

LN_INLINE void ln_vstore_bytes(void *to, ln_vi v, size_t count) { ln_vstore_quarters(to, v, 0, 4, count); }
LN_INLINE ln_vf ln_vload_some(const void *from, size_t count) { return (ln_vf)ln_vload_bytes(from, 4 * count); }
LN_INLINE void ln_vstore_some(void *to, ln_vf v, size_t count) { ln_vstore_bytes(to, (ln_vi)v, 4 * count); }

/* With a single 128 bits, there is only one order. */
LN_INLINE ln_vi ln_vgather_words(ln_vi v) { return v; }
LN_INLINE ln_vi ln_vscatter_words(ln_vi v) { return v; }

LN_INLINE ln_vi ln_vload_quads(const char *from, size_t pitch) {
    (void)pitch;
    return ln_vloadi(from);
}

#endif
