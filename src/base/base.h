/* Small helpers that every part of the library uses: errors, limits and checked arithmetic. */
#ifndef LN_BASE_BASE_H
#define LN_BASE_BASE_H

#include <assert.h>
#include <string.h>

#include "linnet/linnet.h"

#define LN_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define LN_TRY(call)                                                                                                   \
    do {                                                                                                               \
        linnet_status tried = (call);                                                                                  \
        if (tried != LINNET_OK)                                                                                        \
            return tried;                                                                                              \
    } while (0)

/* Inside the library `err` is never NULL. Messages are lower-case clauses with no full stop. */
void ln_set_error(linnet_error *err, linnet_status status, const char *format, ...) LN_PRINTF(3);
/* Records the error and evaluates to its status. A macro, so that static analysis sees which status comes back. */
#define ln_fail(err, status, ...) (ln_set_error(err, status, __VA_ARGS__), (status))
/* Puts "context: " before the message. */
void ln_prefix_error(linnet_error *err, const char *format, ...) LN_PRINTF(2);
/* Adds to the end of the message. */
void ln_append_error(linnet_error *err, const char *format, ...) LN_PRINTF(2);

/* Opens a public function: gives a caller who passed no error one that is thrown away. */
#define LN_ENSURE_ERROR(err)                                                                                           \
    linnet_error unwanted_error;                                                                                       \
    if (!(err))                                                                                                        \
    (err) = &unwanted_error

typedef struct ln_logger {
    linnet_log_fn *write;
    void *user;
    linnet_log_level level;
} ln_logger;

void ln_log(const ln_logger *logger, linnet_log_level level, const char *format, ...) LN_PRINTF(3);

static inline size_t ln_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t ln_max(size_t a, size_t b) { return a > b ? a : b; }
static inline int64_t ln_clamp(int64_t x, int64_t low, int64_t high) { return x < low ? low : x > high ? high : x; }
static inline size_t ln_div_up(size_t a, size_t b) { return a / b + (a % b != 0); }
static inline size_t ln_common_divisor(size_t a, size_t b) { return b ? ln_common_divisor(b, a % b) : a; }
static inline size_t ln_round_up(size_t a, size_t b) { return ln_div_up(a, b) * b; }

/* Saturating arithmetic for sizes: SIZE_MAX sticks, and no allocation of it succeeds. */
static inline size_t ln_size_mul(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t ln_size_add(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }

/* memcpy that accepts NULL with no bytes, as empty tensors need. */
static inline void ln_copy(void *to, const void *from, size_t bytes) {
    if (bytes)
        memcpy(to, from, bytes);
}

/* Compares texts up to `most` characters. Only ASCII letters have a case, whatever the locale. */
bool ln_same_ignoring_case(const char *a, const char *b, size_t most);

/* For tables in memory. `seed` is 0, or the hash of what came before. */
uint64_t ln_hash(const void *bytes, size_t count, uint64_t seed);

#endif
