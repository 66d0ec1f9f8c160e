/* Chooses kernels for the machine. Each file in kernels/ is compiled once for each instruction set that it serves. */
#include "backends/cpu/cpu.h"
#include "backends/cpu/kernels.h"

/* clang-format off */
#define FAMILIES(X, isa) REAL_FAMILIES(X, isa) X(thin_f32, isa) X(functions_f32, isa) X(reductions_f32, isa) \
    X(winograd_f32, isa) X(fft, isa) X(layout, isa) X(rows_q8, isa) X(pool_int, isa) X(table, isa) X(shorts, isa) \
    DOT_FAMILIES(X, isa)
/* clang-format on */
#define SIMD_FAMILIES(X, isa) FAMILIES(X, isa) X(winograd_q8, isa)
#define REAL_FAMILIES(X, isa) X(gemm_f32, isa) X(window_real, isa) X(arithmetic_real, isa)
#define HALF_FAMILIES(X, isa) REAL_FAMILIES(X, isa) X(halves, isa)
#define DOT_FAMILIES(X, isa) X(gemm_int, isa) X(depthwise_int, isa) X(add_q8, isa)
#define TABLE_FAMILIES(X, isa) X(table, isa)
#define MATRIX_FAMILIES(X, isa) X(gemm_int, isa)
#define DOTPROD_FAMILIES(X, isa) X(gemm_int, isa) X(depthwise_int, isa)

#define DECLARE(family, isa) void ln_install_##family##_##isa(ln_kernels *kernels);
#define CALL(family, isa) ln_install_##family##_##isa(kernels);
#define INSTALLER(isa, families)                                                                                       \
    families(DECLARE, isa) static void install_##isa(ln_kernels *kernels) { families(CALL, isa) }

enum {
    AVX2 = LN_CPU_AVX2,
    AVXVNNI = AVX2 | LN_CPU_AVXVNNI,
    AVX512 = AVX2 | LN_CPU_AVX512,
    AVX512VNNI = AVX512 | LN_CPU_AVX512VNNI,
    AVX512VBMI = AVX512VNNI | LN_CPU_AVX512VBMI,
    DOTPROD = LN_CPU_NEON | LN_CPU_DOTPROD,
    I8MM = DOTPROD | LN_CPU_I8MM
};

INSTALLER(portable, FAMILIES)
#if LN_ARCH_X86
INSTALLER(avx2, SIMD_FAMILIES)
INSTALLER(avxvnni, DOT_FAMILIES)
INSTALLER(avx512, SIMD_FAMILIES)
INSTALLER(avx512vnni, DOT_FAMILIES)
INSTALLER(avx512vbmi, TABLE_FAMILIES)
#elif LN_ARCH_ARM
INSTALLER(neon, SIMD_FAMILIES)
#ifdef __aarch64__
INSTALLER(dotprod, DOTPROD_FAMILIES)
INSTALLER(i8mm, MATRIX_FAMILIES)
INSTALLER(fp16, HALF_FAMILIES)
#endif
#endif

const ln_isa ln_isas[] = {
    {"portable", 0, install_portable},
#if LN_ARCH_X86
    {"avx2", AVX2, install_avx2},
    {"avxvnni", AVXVNNI, install_avxvnni},
    {"avx512", AVX512, install_avx512},
    {"avx512vnni", AVX512VNNI, install_avx512vnni},
    {"avx512vnni", AVX512VBMI, install_avx512vbmi},
#elif LN_ARCH_ARM
    {"neon", LN_CPU_NEON, install_neon},
#ifdef __aarch64__
    {"dotprod", DOTPROD, install_dotprod},
    {"i8mm", I8MM, install_i8mm},
#endif
#endif
    {NULL, 0, NULL},
};

void ln_select_kernels(ln_kernels *kernels, unsigned features) {
    *kernels = (ln_kernels){0};
    for (const ln_isa *isa = ln_isas; isa->name; isa++)
        if ((isa->needs & ~features) == 0) {
            isa->install(kernels);
            kernels->isa = isa->name;
        }
}

bool ln_select_half_kernels(ln_kernels *half, unsigned features) {
    *half = (ln_kernels){0};
#ifdef __aarch64__
    if (features & LN_CPU_NEON && features & LN_CPU_FP16) {
        ln_kernels full;
        ln_select_kernels(&full, features);
        *half = (ln_kernels){.isa = full.isa, .transpose = full.transpose, .mix = full.mix};
        install_fp16(half);
    }
#endif
    return (void)features, half->isa != NULL;
}

bool ln_isa_cap(const char *name, unsigned *features) {
    static const struct {
        const char *name;
        unsigned features;
    } caps[] = {{"portable", 0},
                {"avx2", AVX2},
                {"avxvnni", AVXVNNI},
                {"avx512", AVX512},
                {"avx512vnni", AVX512VBMI},
                {"neon", LN_CPU_NEON},
                {"dotprod", DOTPROD | LN_CPU_FP16},
                {"i8mm", I8MM | LN_CPU_FP16}};
    for (size_t i = 0; i < LN_COUNT(caps); i++)
        if (strcmp(name, caps[i].name) == 0) {
            *features = caps[i].features;
            return true;
        }
    return false;
}

const char *ln_isa_name(unsigned cap) {
    ln_kernels kernels;
    ln_select_kernels(&kernels, ln_cpu_features() & cap);
    return kernels.isa;
}

double ln_measure_peak(unsigned cap, bool integer) {
    enum { DURATION_NS = 30000000 };
    ln_kernels kernels;
    ln_select_kernels(&kernels, ln_cpu_features() & cap);
    assert(kernels.burn_q8 && kernels.burn_f32);
    double best = 0;
    for (uint64_t start = ln_now(), last = start; last - start < DURATION_NS;) {
        uint64_t multiply_adds = integer ? kernels.burn_q8() : kernels.burn_f32(), now = ln_now();
        best = fmax(best, (double)multiply_adds * 1e9 / (double)(now - last + 1));
        last = now;
    }
    return best;
}
