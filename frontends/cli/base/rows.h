/* Groups, sums and sorts the rows of a report's tables, which are arrays of objects. */
#ifndef LINNET_CLI_BASE_ROWS_H
#define LINNET_CLI_BASE_ROWS_H

#include <jansson.h>

const char *dump_json(const json_t *value);                  /* A temporary that only equal values share. */
json_t *pick_keys(const json_t *row, const char *keys);      /* A new object, for keys with spaces between them. */
void add_count(json_t *row, const char *key, double amount); /* A count that is absent is 0. */
double sum_at(const json_t *rows, const char *key);
/* Sorts them in place, and gives them. `compare` gets pointers to two `json_t *`. */
json_t *sort_rows(json_t *rows, int (*compare)(const void *, const void *));

#endif
