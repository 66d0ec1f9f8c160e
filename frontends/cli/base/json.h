/* Makes and reads reports. A subcommand makes its report as JSON, and prints either that or a rendering of it, so the
 * two forms cannot drift apart. */
#ifndef LINNET_CLI_BASE_JSON_H
#define LINNET_CLI_BASE_JSON_H

#include <jansson.h>
#include <linnet/linnet.h>

/* Bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text, size_t length);
json_t *json_name(const char *name); /* Null for NULL. */
json_t *json_measure(double value);  /* Null unless finite. */
json_t *json_size(uint64_t value);
json_t *json_shape(const int32_t *dims, size_t rank);
/* Its `name`, `type` and `shape`, and its `quantization` if it has any. */
json_t *json_tensor(const linnet_tensor *tensor, const char *name);
json_t *json_temporary(json_t *value); /* Drops the reference when the attempt ends. */
/* Temporaries: a value as people write it, and the items of an array joined by commas. */
const char *value_text(const json_t *value);
const char *list_text(const json_t *array);

static inline json_t *at(const json_t *object, const char *key) { return json_object_get(object, key); }
static inline double number_at(const json_t *object, const char *key) { return json_number_value(at(object, key)); }
static inline const char *text_at(const json_t *object, const char *key) { return json_string_value(at(object, key)); }
static inline void put(json_t *object, const char *key, json_t *value) { json_object_set_new(object, key, value); }
/* Adds a value to an array, and gives it. */
static inline json_t *append(json_t *array, json_t *value) {
    json_array_append_new(array, value);
    return value;
}
#define EACH(item, array)                                                                                              \
    for (size_t item##_index = 0; item##_index < json_array_size(array); item##_index++)                               \
        for (json_t *item = json_array_get(array, item##_index); item; item = NULL) /* NOLINT(*-macro-parentheses) */

#endif
