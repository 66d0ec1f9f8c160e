#include "base/cpu.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if LN_ARCH_X86
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

unsigned ln_cpu_features(void) {
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6, AVXVNNI_BIT = 1 << 4 };
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    unsigned saved; /* The registers that the kernel preserves across a context switch. */
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2))
        return 0;
    unsigned features = LN_CPU_AVX2;
    if (has_all(saved, SAVES_ZMM) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        features |=
            LN_CPU_AVX512 | (c & bit_AVX512VNNI ? LN_CPU_AVX512VNNI : 0) | (c & bit_AVX512VBMI ? LN_CPU_AVX512VBMI : 0);
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & AVXVNNI_BIT)
        features |= LN_CPU_AVXVNNI;
    return features;
}
#elif LN_ARCH_ARM
#include <sys/auxv.h>

unsigned ln_cpu_features(void) {
#ifdef __aarch64__
    enum { FPHP_AND_ASIMDHP = 3 << 9, ASIMDDP = 1 << 20, I8MM = 1 << 13 };
    unsigned long first = getauxval(AT_HWCAP);
    return LN_CPU_NEON | (first & ASIMDDP ? LN_CPU_DOTPROD : 0) |
           ((first & FPHP_AND_ASIMDHP) == FPHP_AND_ASIMDHP ? LN_CPU_FP16 : 0) |
           (getauxval(AT_HWCAP2) & I8MM ? LN_CPU_I8MM : 0);
#else
    enum { NEON = 1 << 12 };
    return getauxval(AT_HWCAP) & NEON ? LN_CPU_NEON : 0;
#endif
}
#else
unsigned ln_cpu_features(void) { return 0; }
#endif

/* Leaves `text` empty if the file cannot be read. */
static void read_small_file(const char *folder, const char *name, char *text, size_t size) {
    char path[640];
    int fd =
        snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length > 0 ? length : 0] = 0;
    if (fd >= 0)
        close(fd);
}

static long read_number(const char *folder, const char *name) {
    char text[32];
    read_small_file(folder, name, text, sizeof text);
    return strtol(text, NULL, 10);
}

size_t ln_core_cache_bytes(void) {
    long kilobytes = read_number("/sys/devices/system/cpu/cpu0/cache/index2", "size");
    /* A larger second level is shared by a cluster of cores. */
    return (size_t)ln_clamp(kilobytes > 0 ? kilobytes : 256, 128, 2048) * 1024;
}

static size_t cores_in_quota(long quota, long period) {
    return quota > 0 && period > 0 ? ln_max((size_t)(quota / period), 1) : SIZE_MAX;
}

/* The tightest quota of this process's cgroup and its ancestors. More threads than that only get throttled. */
static size_t cgroup_cores(void) {
    static const char root[] = "/sys/fs/cgroup", first_version[] = "/sys/fs/cgroup/cpu";
    size_t cores =
        cores_in_quota(read_number(first_version, "cpu.cfs_quota_us"), read_number(first_version, "cpu.cfs_period_us"));
    char groups[2048], folder[512], limit[64];
    read_small_file("/proc/self", "cgroup", groups, sizeof groups);
    const char *entry = strstr(groups, "0::/"), *group = entry ? entry + 3 : "";
    (void)snprintf(folder, sizeof folder, "%s%.*s", root, (int)ln_min(strcspn(group, "\n"), 480), group);
    while (strlen(folder) >= strlen(root)) {
        read_small_file(folder, "cpu.max", limit, sizeof limit);
        char *period;
        long quota = strtol(limit, &period, 10);
        cores = ln_min(cores, cores_in_quota(quota, strtol(period, NULL, 10)));
        *strrchr(folder, '/') = 0;
    }
    return cores;
}

size_t ln_usable_cores(void) {
    cpu_set_t allowed;
    long cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 1 ? ln_min((size_t)cores, cgroup_cores()) : 1;
}
