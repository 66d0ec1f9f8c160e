/* Matches the lines or brackets of a table of numbers, as they stood in a text, to an input's axes. */
#ifndef LINNET_CLI_INPUTS_TABLE_SHAPE_H
#define LINNET_CLI_INPUTS_TABLE_SHAPE_H

#include "base/job.h"

/* The numbers on a line, or within brackets of one depth. */
typedef struct grouping {
    size_t size, line;         /* Of the first group. */
    size_t odd_size, odd_line; /* Of the first that differs from it; else 0. */
    size_t start;              /* The count at the last opening bracket. */
} grouping;

typedef struct table {
    const char *path;
    bool decimal_comma;
    const char *separators; /* Those that end a cell; blanks only part numbers. */
    size_t line, count, rows, widest;
    grouping lines, brackets[LINNET_MAX_RANK]; /* The outermost first. */
    size_t depth;
    double *reals;
    int64_t *integers; /* Exact where a double is not. Only for an input of 64-bit integers. */
    bool is_unsigned, has_fraction;
    size_t comma_line; /* The first with a comma that could be a decimal one, or 0. */
    const char *comma_example;
} table;

/* Whether the table can fill the input, and with which dims. */
bool shape_for_table(const job *self, size_t input, const table *found, int32_t *dims);
_Noreturn void fail_shape(const job *self, size_t input, const table *found);

#endif
