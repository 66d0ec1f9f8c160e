#include "base/measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double percentile(double *values, size_t count, double share) {
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)ceil(share * (double)count) - 1];
}

/* getrusage is the second choice: it also counts the parent's memory from before the exec. */
static double process_memory(const char *key) {
    double kibibytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; status && kibibytes == 0 && fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtod(line + strlen(key), NULL);
    if (status)
        fclose(status);
    struct rusage usage;
    if (kibibytes == 0 && getrusage(RUSAGE_SELF, &usage) == 0)
        kibibytes = (double)usage.ru_maxrss;
    return kibibytes * 1024;
}

double resident_bytes(void) { return process_memory("VmRSS:"); }
double peak_resident_bytes(void) { return process_memory("VmHWM:"); }
