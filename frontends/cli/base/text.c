/* Text for people and for JSON. */
#include "cli.h"
#include "common/values.h"

#include <math.h>
#include <strings.h>

/* The length of the well-formed UTF-8 character at the start of `text`, or 0 if there is none. */
static size_t character_length(const char *text, size_t available) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC0 || lead > 0xF4 || length > available)
        return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((unsigned char)text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | ((unsigned char)text[i] & 0x3F);
    }
    return code < least[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0 : length;
}

bool is_utf8(const char *text, size_t length) {
    size_t at = 0;
    for (size_t taken; at < length && (taken = character_length(text + at, length - at));)
        at += taken;
    return at == length;
}

/* The C0 and C1 controls, and those that reorder or break a line: U+2028 to U+202E and U+2066 to U+2069. */
static bool is_control(const unsigned char *c) {
    if (c[0] == 0xE2)
        return (c[1] == 0x80 && c[2] >= 0xA8 && c[2] <= 0xAE) || (c[1] == 0x81 && c[2] >= 0xA6 && c[2] <= 0xA9);
    return c[0] < 0x20 || c[0] == 0x7F || (c[0] == 0xC2 && c[1] < 0xA0);
}

void write_escaped(FILE *stream, const char *text) {
    for (size_t left = strlen(text); left;) {
        size_t length = character_length(text, left);
        if (length == 0 || is_control((const unsigned char *)text)) {
            fprintf(stream, "\\x%02x", (unsigned char)*text);
            length = 1;
        } else {
            fwrite(text, 1, length, stream);
        }
        text += length;
        left -= length;
    }
}

const char *escaped(const char *text) {
    char *result = NULL;
    size_t size;
    FILE *stream = open_memstream(&result, &size);
    if (stream)
        write_escaped(stream, text);
    if (!stream || fclose(stream) != 0)
        fail("out of memory");
    return defer(free, result);
}

bool ends_with(const char *text, const char *ending) {
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcasecmp(text + length - tail, ending) == 0;
}

const char *plural(size_t count) { return count == 1 ? "" : "s"; }

const char *shape_text(const int32_t *dims, size_t rank) {
    return format_text("[%s]", list_text(json_temporary(json_shape(dims, rank))));
}

const char *tensor_text(const linnet_tensor *tensor) {
    return format_text("%s %s", linnet_type_name(linnet_tensor_type(tensor)),
                       shape_text(linnet_tensor_dims(tensor), linnet_tensor_rank(tensor)));
}

static const char *in_units(double value, double base, const char *const units[4]) {
    int power = 0;
    for (; power < 3 && value >= base; power++)
        value /= base;
    return format_text("%.*f%s", !power || value >= 100 ? 0 : value >= 10 ? 1 : 2, value, units[power]);
}

const char *size_text(double bytes) { return in_units(bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB"}); }
const char *count_text(double count) { return in_units(count, 1000, (const char *[]){"", " k", " M", " G"}); }

char **split(const char *text, char separator, size_t *count) {
    text = text ? text : "";
    char **parts = (char **)temporary(strlen(text) + 2, sizeof *parts), *to = temporary(strlen(text) + 1, 1);
    size_t used = 0;
    if (*text)
        parts[used++] = to;
    for (; *text; text++, to++) {
        if (*text == separator)
            parts[used++] = to + 1;
        else
            *to = *text == '\\' && text[1] == separator ? *++text : *text;
    }
    if (count)
        *count = used;
    return parts;
}

json_t *json_text(const char *text, size_t length) {
    static const char replacement[] = {'\xEF', '\xBF', '\xBD'};
    char *valid = allocate(length, sizeof replacement);
    size_t used = 0;
    for (size_t at = 0; at < length;) {
        size_t taken = character_length(text + at, length - at), given = taken ? taken : sizeof replacement;
        memcpy(valid + used, taken ? text + at : replacement, given);
        used += given;
        at += taken ? taken : 1;
    }
    json_t *string = json_stringn(valid, used);
    free(valid);
    return string;
}

json_t *json_name(const char *name) { return name ? json_text(name, strlen(name)) : json_null(); }

json_t *json_measure(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *json_size(uint64_t value) { return json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value); }

json_t *json_shape(const int32_t *dims, size_t rank) {
    json_t *shape = json_array();
    for (size_t i = 0; i < rank; i++)
        append(shape, json_integer(dims[i]));
    return shape;
}

static json_t *json_quantization(const linnet_quantization *given) {
    json_t *scales = json_array(), *zero_points = json_array();
    for (size_t i = 0; i < given->count; i++) {
        append(scales, json_measure(given->scales[i]));
        append(zero_points, json_integer(given->zero_points ? given->zero_points[i] : 0));
    }
    return json_pack("{s:o, s:o, s:i}", "scales", scales, "zero_points", zero_points, "axis", given->axis);
}

json_t *json_tensor(const linnet_tensor *tensor, const char *name) {
    json_t *result =
        json_pack("{s:o, s:s, s:o}", "name", json_name(name), "type", linnet_type_name(linnet_tensor_type(tensor)),
                  "shape", json_shape(linnet_tensor_dims(tensor), linnet_tensor_rank(tensor)));
    if (is_quantized(tensor))
        put(result, "quantization", json_quantization(linnet_tensor_quantization(tensor)));
    return result;
}

static void release_json(void *value) { json_decref(value); }
json_t *json_temporary(json_t *value) { return defer(release_json, value); }

const char *value_text(const json_t *value) {
    switch (value ? json_typeof(value) : JSON_NULL) {
    case JSON_STRING: return json_string_value(value);
    case JSON_INTEGER: return format_text("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    case JSON_REAL: return format_text("%g", json_real_value(value));
    case JSON_ARRAY: return format_text("[%s]", list_text(value));
    case JSON_TRUE: return "true";
    case JSON_FALSE: return "false";
    default: return "non-finite";
    }
}

const char *list_text(const json_t *array) {
    size_t count = json_array_size(array), size = 1;
    const char **items = (const char **)temporary(count, sizeof *items);
    for (size_t i = 0; i < count; i++)
        size += strlen(items[i] = value_text(json_array_get(array, i))) + 2;
    char *text = temporary(size, 1), *end = text;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), items[i]);
    return text;
}
