#include "base/float_mode.h"

#if defined(__x86_64__)
/* MXCSR */
enum { DENORMALS_ARE_ZERO = 1 << 6, NO_TRAPS = 0x3f << 7, FLUSH_TO_ZERO = 1 << 15 };
enum { PLAIN_MODE = NO_TRAPS, FLUSH = DENORMALS_ARE_ZERO | FLUSH_TO_ZERO };

static uintptr_t get_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_mode(uintptr_t bits) { __builtin_ia32_ldmxcsr((unsigned)bits); }
#elif defined(__aarch64__)
/* FPCR. Denormals of float16 have a bit of their own, and stay: in that format they are ordinary values. */
enum { PLAIN_MODE = 0, FLUSH = 1 << 24 };

static uintptr_t get_mode(void) {
    uintptr_t bits;
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
}

static void set_mode(uintptr_t bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#elif defined(__arm__) && defined(__ARM_FP)
/* FPSCR */
enum { PLAIN_MODE = 0, FLUSH = 1 << 24 };

static uintptr_t get_mode(void) {
    uintptr_t bits;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(bits));
    return bits;
}

static void set_mode(uintptr_t bits) { __asm__ volatile("vmsr fpscr, %0" : : "r"(bits) : "memory", "cc"); }
#else
/* Standard C can set the rounding alone. */
#include <fenv.h>

#ifdef FE_TONEAREST
enum { PLAIN_MODE = FE_TONEAREST, FLUSH = 0 };
#else
enum { PLAIN_MODE = 0, FLUSH = 0 };
#endif

static uintptr_t get_mode(void) { return (uintptr_t)fegetround(); }
static void set_mode(uintptr_t bits) { fesetround((int)bits); }
#endif

ln_float_mode ln_enter_float_mode(bool keep_denormals) {
    ln_float_mode before = ln_get_float_mode();
    set_mode(keep_denormals ? PLAIN_MODE : PLAIN_MODE | FLUSH);
    return before;
}

ln_float_mode ln_get_float_mode(void) { return (ln_float_mode){get_mode()}; }

void ln_set_float_mode(ln_float_mode mode) { set_mode(mode.bits); }
