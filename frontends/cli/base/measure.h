/* Time and memory. */
#ifndef LINNET_CLI_BASE_MEASURE_H
#define LINNET_CLI_BASE_MEASURE_H

#include <stddef.h>

double now_ms(void);
/* Sorts the values, and gives the one that `share` of them do not exceed. */
double percentile(double *values, size_t count, double share);
/* Of this process. */
double resident_bytes(void);
double peak_resident_bytes(void);

#endif
