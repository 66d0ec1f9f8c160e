#include "ops/fingerprint.h"

static const uint64_t prime0 = 0xc3a5c85c97cb3127, prime1 = 0xb492b66fbe98f273, prime2 = 0x9ae16a3b2f90404f;

typedef struct pair {
    uint64_t first, second;
} pair;

static uint64_t little_endian(const uint8_t *bytes, size_t count) {
    uint64_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

static uint64_t word(const uint8_t *bytes) { return little_endian(bytes, 8); }
static uint64_t turn(uint64_t x, int bits) { return x >> bits | x << (64 - bits); }
static uint64_t fold(uint64_t x) { return x ^ x >> 47; }
static uint64_t merge(uint64_t u, uint64_t v, uint64_t factor) {
    return fold((v ^ fold((u ^ v) * factor)) * factor) * factor;
}

static uint64_t hash_short(const uint8_t *bytes, size_t count) {
    const uint8_t *end = bytes + count;
    uint64_t factor = prime2 + 2 * (uint64_t)count;
    if (count < 8)
        return merge(count + (little_endian(bytes, 4) << 3), little_endian(end - 4, 4), factor);
    if (count <= 16) {
        uint64_t head = word(bytes) + prime2, tail = word(end - 8);
        return merge(turn(tail, 37) * factor + head, (turn(head, 25) + tail) * factor, factor);
    }
    uint64_t head = word(bytes) * (count <= 32 ? prime1 : prime2), next = word(bytes + 8),
             tail = word(end - 8) * factor;
    uint64_t mixed = turn(head + next, 43) + turn(tail, 30) + word(end - 16) * prime2;
    uint64_t hash = merge(mixed, head + turn(next + prime2, 18) + tail, factor);
    if (count <= 32)
        return hash;
    uint64_t third = word(bytes + 16) * factor, fourth = word(bytes + 24), late = (mixed + word(end - 32)) * factor;
    return merge(turn(third + fourth, 43) + turn(late, 30) + (hash + word(end - 24)) * factor,
                 third + turn(fourth + head, 18) + late, factor);
}

static pair absorb_32(const uint8_t *bytes, uint64_t a, uint64_t b) {
    uint64_t start = a + word(bytes), sum = start + word(bytes + 8) + word(bytes + 16), last = word(bytes + 24);
    return (pair){sum + last, turn(b + start + last, 21) + turn(sum, 44) + start};
}

typedef struct state {
    uint64_t x, y, z;
    pair v, w;
} state;

static state absorb_64(state s, const uint8_t *bytes, uint64_t factor, uint64_t weight) {
    uint64_t x = turn(s.x + s.y + s.v.first + word(bytes + 8), 37) * factor ^ s.w.second * weight;
    uint64_t y = turn(s.y + s.v.second + word(bytes + 48), 42) * factor + s.v.first * weight + word(bytes + 40);
    uint64_t z = turn(s.z + s.w.first, 33) * factor;
    return (state){z, y, x, absorb_32(bytes, s.v.second * factor, x + s.w.first),
                   absorb_32(bytes + 32, z + s.w.second, y + word(bytes + 16))};
}

uint64_t ln_fingerprint(const uint8_t *bytes, size_t count) {
    if (count <= 64)
        return hash_short(bytes, count);
    const uint64_t seed = 81;
    state s = {.x = seed * prime2 + word(bytes), .y = seed * prime1 + 113};
    s.z = fold(s.y * prime2 + 113) * prime2;
    for (size_t at = 0; at + 64 < count; at += 64)
        s = absorb_64(s, bytes + at, prime1, 1);
    uint64_t factor = prime1 + 2 * (s.z & 0xff);
    s.w.first += (count - 1) % 64;
    s.v.first += s.w.first;
    s.w.first += s.v.first;
    s = absorb_64(s, bytes + count - 64, factor, 9);
    return merge(merge(s.v.first, s.w.first, factor) + fold(s.y) * prime0 + s.z,
                 merge(s.v.second, s.w.second, factor) + s.x, factor);
}
