/* NumPy's .npy files: a magic word, a version, a length, a Python dictionary as text, and the elements. */
#include "cli.h"

#include <errno.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The .npy code assumes a little-endian machine, as the .tflite format does."
#endif

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

static const struct {
    linnet_type type;
    char kind;
} kinds[] = {
    {LINNET_FLOAT16, 'f'},   {LINNET_FLOAT32, 'f'},    {LINNET_FLOAT64, 'f'}, {LINNET_INT8, 'i'},
    {LINNET_INT16, 'i'},     {LINNET_INT32, 'i'},      {LINNET_INT64, 'i'},   {LINNET_UINT8, 'u'},
    {LINNET_UINT16, 'u'},    {LINNET_UINT32, 'u'},     {LINNET_UINT64, 'u'},  {LINNET_BOOL, 'b'},
    {LINNET_COMPLEX64, 'c'}, {LINNET_COMPLEX128, 'c'},
};

typedef struct array {
    linnet_type type;
    char kind;
    bool big_endian, column_major;
    size_t element_size, count, rank;
    int32_t dims[LINNET_MAX_RANK];
    const unsigned char *data;
} array;

bool is_npy(const file *source) { return source->size >= MAGIC_SIZE && memcmp(source->data, magic, MAGIC_SIZE) == 0; }

static _Noreturn void fail_damaged(const file *source, const char *why) {
    fail("%s is a damaged .npy file: %s", source->path, why);
}

static const char *find_value(const file *source, const char *header, const char *key) {
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    if (!at)
        fail_damaged(source, "its header lacks a field");
    return at + 1 + strspn(at + 1, " ");
}

static void parse_type(array *result, const file *source, const char *text) {
    const char *at = text + (*text == '\'' || *text == '"');
    result->big_endian = *at == '>';
    at += *at && strchr("<>|=", *at);
    result->kind = *at;
    long size = *at ? strtol(at + 1, NULL, 10) : 0;
    if (size >= 0 && size < INT32_MAX / 4) {
        result->element_size = (size_t)size * (result->kind == 'U' ? 4 : 1);
        result->type = LINNET_STRING;
        if (result->kind == 'S' || result->kind == 'U')
            return;
        for (size_t i = 0; i < COUNT(kinds); i++) {
            result->type = kinds[i].type;
            if (kinds[i].kind == result->kind && linnet_type_bits(result->type) / 8 == result->element_size)
                return;
        }
    }
    fail("%s holds elements of type %.*s, which no tensor takes", source->path, (int)strcspn(text, ",}"), text);
}

static void parse_shape(array *result, const file *source, const char *text) {
    if (*text++ != '(')
        fail_damaged(source, "its shape is not a tuple");
    result->count = 1;
    while (*(text += strspn(text, " ,L")) != ')') {
        char *end;
        long long size = strtoll(text, &end, 10);
        if (end == text || size < 0 || size > INT32_MAX ||
            __builtin_mul_overflow(result->count, (size_t)size, &result->count))
            fail_damaged(source, "its shape has a bad size");
        if (result->rank == LINNET_MAX_RANK)
            fail("%s has more than %d dimensions", source->path, LINNET_MAX_RANK);
        result->dims[result->rank++] = (int32_t)size;
        text = end;
    }
}

static array parse(const file *source) {
    size_t length_size = source->data[MAGIC_SIZE] == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size;
    if (source->size < start)
        fail_damaged(source, "it ends inside its header");
    if (source->data[MAGIC_SIZE] < 1 || source->data[MAGIC_SIZE] > 3)
        fail_damaged(source, "its version is not 1, 2 or 3");
    uint32_t length = 0;
    memcpy(&length, source->data + MAGIC_SIZE + 2, length_size);
    if (length > source->size - start)
        fail_damaged(source, "it ends inside its header");
    char *header = memcpy(allocate((size_t)length + 1, 1), source->data + start, length);

    array result = {.data = source->data + start + length};
    parse_type(&result, source, find_value(source, header, "descr"));
    parse_shape(&result, source, find_value(source, header, "shape"));
    result.column_major = *find_value(source, header, "fortran_order") == 'T';
    free(header);
    size_t size;
    if (__builtin_mul_overflow(result.count, result.element_size, &size) || size > source->size - start - length)
        fail_damaged(source, "it is shorter than its shape says");
    return result;
}

/* The elements in row-major order and this machine's byte order. */
static unsigned char *normalized_copy(const array *from) {
    unsigned char *to = allocate(from->count, from->element_size);
    size_t size = from->count * from->element_size;
    if (!from->column_major)
        memcpy(to, from->data, size);
    for (size_t i = 0; from->column_major && i < from->count; i++) {
        size_t place = 0;
        for (size_t axis = from->rank, rest = i; axis--; rest /= (size_t)from->dims[axis])
            place = place * (size_t)from->dims[axis] + rest % (size_t)from->dims[axis];
        memcpy(to + i * from->element_size, from->data + place * from->element_size, from->element_size);
    }
    size_t word = from->kind == 'U' ? 4 : from->kind == 'S' ? 1 : from->element_size / (from->kind == 'c' ? 2 : 1);
    for (size_t start = 0; from->big_endian && start < size; start += word)
        for (size_t low = start, high = start + word - 1; low < high; low++, high--) {
            unsigned char byte = to[low];
            to[low] = to[high];
            to[high] = byte;
        }
    return to;
}

/* In place, since no character grows. The rest is filled with NULs. */
static void utf32_to_utf8(unsigned char *text, size_t size) {
    size_t used = 0;
    for (size_t at = 0; at < size; at += 4) {
        uint32_t code;
        memcpy(&code, text + at, 4);
        unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text[used++] = (unsigned char)(more ? 0xFF80U >> more | code >> 6 * more : code);
        while (more--)
            text[used++] = (unsigned char)(0x80 | (code >> 6 * more & 0x3F));
    }
    memset(text + used, 0, size - used);
}

static void feed_strings(const job *job, size_t input, const array *from, unsigned char *elements) {
    const char **strings = (const char **)allocate(from->count, sizeof *strings);
    size_t *lengths = allocate(from->count, sizeof *lengths);
    for (size_t i = 0; i < from->count; i++) {
        unsigned char *text = elements + i * from->element_size;
        if (from->kind == 'U')
            utf32_to_utf8(text, from->element_size);
        strings[i] = (const char *)text;
        for (lengths[i] = from->element_size; lengths[i] && !text[lengths[i] - 1];)
            lengths[i]--;
    }
    write_strings(job, input, strings, lengths, from->count);
    free((void *)strings);
    free(lengths);
}

/* Whether two shapes differ only by dimensions of 1, as when an array lacks the batch. */
static bool same_but_for_ones(const array *from, const linnet_tensor *tensor) {
    const int32_t *dims = linnet_tensor_dims(tensor);
    size_t rank = linnet_tensor_rank(tensor);
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < from->rank && from->dims[i] == 1)
            i++;
        while (j < rank && dims[j] == 1)
            j++;
        if (i == from->rank || j == rank)
            return i == from->rank && j == rank;
        if (from->dims[i] != dims[j])
            return false;
    }
}

void feed_npy(const job *job, size_t input, const file *source) {
    const linnet_tensor *tensor = linnet_runner_input(job->runner, input);
    array from = parse(source);
    bool resize = may_resize(job, input, from.dims, from.rank);
    if (from.type != linnet_tensor_type(tensor) || !(resize || same_but_for_ones(&from, tensor))) {
        char what[2 * sizeof(short_text)];
        snprintf(what, sizeof what, "%s %s", linnet_type_name(from.type), shape_text(from.dims, from.rank).text);
        fail_mismatch(job, input, source, what);
    }
    if (resize)
        resize_input(job, input, from.dims, from.rank);
    unsigned char *elements = normalized_copy(&from);
    if (from.type == LINNET_STRING)
        feed_strings(job, input, &from, elements);
    else
        write_input(job, input, elements, from.count * from.element_size);
    free(elements);
}

static void write_header(FILE *stream, const linnet_tensor *tensor, char kind, size_t element_size) {
    char shape[sizeof(short_text)], header[2 * sizeof shape];
    size_t rank = linnet_tensor_rank(tensor);
    snprintf(shape, sizeof shape, "%s", shape_text(linnet_tensor_dims(tensor), rank).text);
    int length = snprintf(header, sizeof header, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%.*s%s), }",
                          element_size == 1 || kind == 'S' ? '|' : '<', kind, element_size, (int)strlen(shape) - 2,
                          shape + 1, rank == 1 ? "," : "");
    int start = MAGIC_SIZE + 4,
        padded = (start + length + HEADER_ALIGNMENT) / HEADER_ALIGNMENT * HEADER_ALIGNMENT - start;
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, padded & 0xFF, padded >> 8, padded - 1, header);
}

static void write_string_array(FILE *stream, const linnet_tensor *tensor) {
    size_t count = linnet_tensor_element_count(tensor), width = 1, length;
    for (size_t i = 0; i < count; i++)
        if (linnet_tensor_string(tensor, i, &length) && length > width)
            width = length;
    write_header(stream, tensor, 'S', width);
    for (size_t i = 0; i < count; i++) {
        const char *text = linnet_tensor_string(tensor, i, &length);
        for (size_t at = 0; at < width; at++)
            fputc(text && at < length ? text[at] : 0, stream);
    }
}

static void write_array(FILE *stream, const linnet_tensor *tensor) {
    linnet_type type = linnet_tensor_type(tensor);
    size_t count = linnet_tensor_element_count(tensor);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i].type == type) {
            write_header(stream, tensor, kinds[i].kind, linnet_type_bits(type) / 8);
            if (count)
                fwrite(linnet_tensor_data(tensor), 1, linnet_tensor_byte_size(tensor), stream);
            return;
        }
    /* NumPy has no such type; float32 holds each of its values exactly. */
    write_header(stream, tensor, 'f', sizeof(float));
    for (size_t i = 0; i < count; i++)
        fwrite(&(float){(float)stored_value(tensor, i)}, sizeof(float), 1, stream);
}

void save_npy(const linnet_tensor *tensor, const char *path) {
    linnet_type type = linnet_tensor_type(tensor);
    if (type == LINNET_RESOURCE || type == LINNET_VARIANT ||
        (!linnet_tensor_data(tensor) && linnet_tensor_element_count(tensor)))
        fail("cannot write %s: this %s output has no values to show", path, linnet_type_name(type));
    FILE *stream = fopen(path, "wb");
    if (!stream)
        fail("cannot write %s: %s", path, strerror(errno));
    (type == LINNET_STRING ? write_string_array : write_array)(stream, tensor);
    if (ferror(stream) || fclose(stream) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
}
