#include "base/topology.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define CORE_FOLDER "%s/sys/devices/system/cpu/cpu%d/"

typedef struct small_file {
    char text[2048];
} small_file;

/* The text is empty if the file cannot be read. */
LN_PRINTF(2) static const char *read_text(small_file *file, const char *path_format, ...) {
    char path[1024];
    va_list arguments;
    va_start(arguments, path_format);
    bool fits = vsnprintf(path, sizeof path, path_format, arguments) < (int)sizeof path;
    va_end(arguments);
    ptrdiff_t length = 0;
    ln_descriptor descriptor;
    if (fits && ln_open_for_reading(path, &descriptor)) {
        length = ln_read_at(descriptor, 0, file->text, sizeof file->text - 1);
        ln_close(descriptor);
    }
    file->text[length > 0 ? length : 0] = 0;
    return file->text;
}

/* 0 for what is no number, and for one that is negative or absurd. */
static int32_t number_in(const char *text) {
    long long number = strtoll(text, NULL, 10);
    return number > 0 && number <= INT32_MAX ? (int32_t)number : 0;
}

static size_t cores_in_quota(int32_t quota, int32_t period) {
    return quota && period ? ln_max((size_t)(quota / period), 1) : SIZE_MAX;
}

/* The tightest quota of this process's cgroup and its ancestors. More threads than that only get throttled. */
static size_t cgroup_cores(const char *root) {
    small_file file, groups;
    int32_t quota = number_in(read_text(&file, "%s/sys/fs/cgroup/cpu/cpu.cfs_quota_us", root));
    size_t cores = cores_in_quota(quota, number_in(read_text(&file, "%s/sys/fs/cgroup/cpu/cpu.cfs_period_us", root)));
    const char *entry = strstr(read_text(&groups, "%s/proc/self/cgroup", root), "0::/"),
               *group = entry ? entry + 3 : "";
    for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
        if (group[length] && group[length] != '\n' && group[length] != '/')
            continue;
        const char *limit = read_text(&file, "%s/sys/fs/cgroup%.*s/cpu.max", root, length, group);
        cores = ln_min(cores, cores_in_quota(number_in(limit), number_in(limit + strcspn(limit, " "))));
    }
    return cores;
}

/* Leaves out the slowest kind of core, by the figure in each one's file `name`. Middle cores stay: phones have one or
 * two of the fastest. Cores of one design differ by a few percent, which does not count. */
static bool drop_slow_cores(const char *root, const char *name, ln_core_set *cores) {
    int32_t speeds[LN_MAX_CORES];
    int64_t slowest = INT32_MAX, fastest = 0;
    small_file file;
    for (int core = 0; core < LN_MAX_CORES; core++) {
        speeds[core] = 0;
        if (!ln_has_core(cores, core))
            continue;
        speeds[core] = number_in(read_text(&file, CORE_FOLDER "%s", root, core, name));
        if (!speeds[core])
            return false;
        slowest = speeds[core] < slowest ? speeds[core] : slowest;
        fastest = speeds[core] > fastest ? speeds[core] : fastest;
    }
    if (slowest * 100 > fastest * 85)
        return false;
    for (int core = 0; core < LN_MAX_CORES; core++)
        if ((int64_t)speeds[core] * 100 <= slowest * 110)
            cores->bits[core / 32] &= ~(UINT32_C(1) << core % 32);
    return true;
}

static size_t count_cores(const ln_core_set *cores) {
    size_t count = 0;
    for (size_t i = 0; i < LN_COUNT(cores->bits); i++)
        count += (size_t)__builtin_popcount(cores->bits[i]);
    return count;
}

ln_cores ln_find_cores(const char *root, const ln_core_set *allowed, bool clock_tells) {
    ln_cores cores = {.count = 1, .fast = *allowed, .fast_count = count_cores(allowed)};
    if (cores.fast_count < 2)
        return cores;
    cores.unequal = drop_slow_cores(root, "cpu_capacity", &cores.fast) ||
                    (clock_tells && drop_slow_cores(root, "cpufreq/cpuinfo_max_freq", &cores.fast));
    cores.fast_count = count_cores(&cores.fast);
    cores.count = ln_min(cores.fast_count, cgroup_cores(root));
    return cores;
}

/* How many a list such as "0-3,8" names; at least 1. */
static size_t count_listed(const char *list) {
    size_t count = 0;
    for (char *end = NULL; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        unsigned long first = strtoul(list, &end, 10), last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        count += last - first < LN_MAX_CORES ? last - first + 1 : 0;
    }
    return ln_max(count, 1);
}

/* 0 if Linux does not know. The hardware threads of one core count as one user of the cache. */
static size_t listed_cache_kilobytes(const char *root, int core) {
    small_file file;
    for (int index = 0; index < 4; index++) {
        if (number_in(read_text(&file, CORE_FOLDER "cache/index%d/level", root, core, index)) != 2)
            continue;
        size_t size = (size_t)number_in(read_text(&file, CORE_FOLDER "cache/index%d/size", root, core, index));
        size_t users = count_listed(read_text(&file, CORE_FOLDER "cache/index%d/shared_cpu_list", root, core, index));
        size_t threads = count_listed(read_text(&file, CORE_FOLDER "topology/thread_siblings_list", root, core));
        return size / ln_div_up(users, threads);
    }
    return 0;
}

/* On Arm, Linux knows a cache's size only if the board's firmware states it. These are usual sizes for each design. */
static size_t usual_cache_kilobytes(const char *root, int core) {
    enum { MADE_BY_ARM = 0x41 };
    static const struct {
        uint16_t part, kilobytes;
    } designs[] = {
        {0xd03, 128}, {0xd04, 128}, {0xd05, 128}, {0xd46, 128}, {0xd80, 128}, /* Cortex-A53, A35, A55, A510, A520. */
        {0xd44, 512}, {0xd48, 512}, {0xd4e, 512}, {0xd82, 512},               /* Cortex-X1 to X4. */
        {0xd0c, 512}, {0xd49, 512}, {0xd40, 512}, {0xd4f, 512},               /* Neoverse N1, N2, V1, V2. */
    };
    small_file file;
    unsigned long long id =
        strtoull(read_text(&file, CORE_FOLDER "regs/identification/midr_el1", root, core), NULL, 16);
    for (size_t i = 0; i < LN_COUNT(designs); i++)
        if ((id >> 24 & 0xff) == MADE_BY_ARM && (id >> 4 & 0xfff) == designs[i].part)
            return designs[i].kilobytes;
    /* 32-bit kernels have no such file, and run on small cores. */
    return !id && sizeof(void *) == 4 ? 128 : 256;
}

size_t ln_find_cache_bytes(const char *root, const ln_cores *cores) {
    int core = 0;
    while (core + 1 < LN_MAX_CORES && !ln_has_core(&cores->fast, core))
        core++;
    size_t kilobytes = listed_cache_kilobytes(root, core);
    /* Above that range, a hypervisor has probably hidden who shares the cache. */
    return (size_t)ln_clamp((int64_t)(kilobytes ? kilobytes : usual_cache_kilobytes(root, core)), 128, 2048) * 1024;
}
