/* Small macros for all of the command. */
#ifndef LINNET_CLI_BASE_MACROS_H
#define LINNET_CLI_BASE_MACROS_H

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PRINTF_LIKE(first) __attribute__((format(printf, first, (first) + 1)))

#endif
