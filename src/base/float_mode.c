#include "base/float_mode.h"

#if defined(__x86_64__)
/* MXCSR */
enum { DENORMALS_ARE_ZERO = 1 << 6, NO_TRAPS = 0x3f << 7, FLUSH_TO_ZERO = 1 << 15 };
enum { OWN_MODE = DENORMALS_ARE_ZERO | NO_TRAPS | FLUSH_TO_ZERO };

static uintptr_t get_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_mode(uintptr_t bits) { __builtin_ia32_ldmxcsr((unsigned)bits); }
#elif defined(__aarch64__)
/* FPCR. Denormals of float16 have a bit of their own, and stay: in that format they are ordinary values. */
enum { OWN_MODE = 1 << 24 };

static uintptr_t get_mode(void) {
    uintptr_t bits;
    __asm__ volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
}

static void set_mode(uintptr_t bits) { __asm__ volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#elif defined(__arm__) && defined(__ARM_FP)
/* FPSCR */
enum { OWN_MODE = 1 << 24 };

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
enum { OWN_MODE = FE_TONEAREST };
#else
enum { OWN_MODE = 0 };
#endif

static uintptr_t get_mode(void) { return (uintptr_t)fegetround(); }
static void set_mode(uintptr_t bits) { fesetround((int)bits); }
#endif

ln_float_mode ln_enter_float_mode(void) {
    ln_float_mode before = {get_mode()};
    set_mode(OWN_MODE);
    return before;
}

void ln_restore_float_mode(ln_float_mode mode) { set_mode(mode.bits); }
