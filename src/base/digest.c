#include "base/digest.h"

/* Each lane multiplies two words at a time and folds the halves of the product, so every bit of both reaches all of its
 * state. The lanes do not wait for each other. */
enum { LANES = 4, STRIPE_BYTES = LANES * 2 * sizeof(uint64_t) };

static uint64_t fold_product(uint64_t a, uint64_t b) {
#ifdef __SIZEOF_INT128__
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    uint64_t first = (a & UINT32_MAX) * (b >> 32), second = (a >> 32) * (b & UINT32_MAX);
    return first ^ (second << 32 | second >> 32);
#endif
}

/* The words are added too, since a factor that happens to be zero would hide the other one. */
static uint64_t absorb(uint64_t state, const char *pair) {
    uint64_t first, second;
    memcpy(&first, pair, sizeof first);
    memcpy(&second, pair + sizeof first, sizeof second);
    first ^= state;
    return fold_product(first, second ^ UINT64_C(0x9e3779b97f4a7c15)) + first + second;
}

uint64_t ln_join_digests(uint64_t first, uint64_t second) {
    /* The second round spreads what the first only added. */
    const uint64_t pairs[] = {first, second, 0, UINT64_C(0x510e527fade682d1)};
    return absorb(absorb(UINT64_C(0x9b05688c2b3e6c1f), (const char *)pairs), (const char *)(pairs + 2));
}

uint64_t ln_digest(const void *bytes, size_t count) {
    /* The fractions of the square roots of 2, 3, 5 and 7. */
    uint64_t lanes[LANES] = {UINT64_C(0x6a09e667f3bcc908), UINT64_C(0xbb67ae8584caa73b), UINT64_C(0x3c6ef372fe94f82b),
                             UINT64_C(0xa54ff53a5f1d36f1)};
    const char *next = bytes;
    for (size_t stripes = count / STRIPE_BYTES; stripes; stripes--, next += STRIPE_BYTES) {
        lanes[0] = absorb(lanes[0], next);
        lanes[1] = absorb(lanes[1], next + 16);
        lanes[2] = absorb(lanes[2], next + 32);
        lanes[3] = absorb(lanes[3], next + 48);
    }
    char rest[STRIPE_BYTES] = {0};
    ln_copy(rest, next, count % STRIPE_BYTES);
    uint64_t digest = count;
    for (size_t i = 0; i < LANES; i++)
        digest = ln_join_digests(digest, absorb(lanes[i], rest + 16 * i));
    return digest;
}
