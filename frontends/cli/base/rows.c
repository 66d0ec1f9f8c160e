#include "base/rows.h"

#include "base/json.h"
#include "base/scope.h"
#include "base/text.h"

#include <stdlib.h>

const char *dump_json(const json_t *value) { return defer(free, json_dumps(value, JSON_COMPACT)); }

json_t *pick_keys(const json_t *row, const char *keys) {
    json_t *picked = json_object();
    for (char **key = split(keys, ' ', NULL); *key; key++)
        json_object_set(picked, *key, at(row, *key));
    return picked;
}

void add_count(json_t *row, const char *key, double amount) {
    put(row, key, json_size((uint64_t)(number_at(row, key) + amount)));
}

double sum_at(const json_t *rows, const char *key) {
    double sum = 0;
    EACH(row, rows)
        sum += number_at(row, key);
    return sum;
}

json_t *sort_rows(json_t *rows, int (*compare)(const void *, const void *)) {
    size_t count = json_array_size(rows);
    json_t **sorted = (json_t **)temporary(count, sizeof(json_t *));
    EACH(row, rows)
        sorted[row_index] = json_incref(row);
    qsort((void *)sorted, count, sizeof(json_t *), compare);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, sorted[i]);
    return rows;
}
