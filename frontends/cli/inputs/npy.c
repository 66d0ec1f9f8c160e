#include "inputs/npy.h"

#include "base/macros.h"
#include "base/scope.h"
#include "common/unicode.h"

#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The .npy code assumes a little-endian machine, as the .tflite format does."
#endif

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1 };

static const struct {
    linnet_type type;
    char kind;
} kinds[] = {
    {LINNET_FLOAT16, 'f'},   {LINNET_FLOAT32, 'f'},    {LINNET_FLOAT64, 'f'}, {LINNET_INT8, 'i'},
    {LINNET_INT16, 'i'},     {LINNET_INT32, 'i'},      {LINNET_INT64, 'i'},   {LINNET_UINT8, 'u'},
    {LINNET_UINT16, 'u'},    {LINNET_UINT32, 'u'},     {LINNET_UINT64, 'u'},  {LINNET_BOOL, 'b'},
    {LINNET_COMPLEX64, 'c'}, {LINNET_COMPLEX128, 'c'},
};

char numpy_kind(linnet_type type) {
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i].type == type)
            return kinds[i].kind;
    return 0;
}

/* How a file stores its elements. */
typedef struct storage {
    char kind;
    bool big_endian, column_major;
} storage;

bool is_npy(const file *source) { return source->size >= MAGIC_SIZE && memcmp(source->data, magic, MAGIC_SIZE) == 0; }

static _Noreturn void fail_damaged(const file *source, const char *why) {
    fail("%s is a damaged .npy file: %s", source->path, why);
}

static const char *find_value(const file *source, const char *header, const char *key) {
    const char *place = strstr(header, key);
    place = place ? strchr(place, ':') : NULL;
    if (!place)
        fail_damaged(source, "its header lacks a field");
    return place + 1 + strspn(place + 1, " ");
}

static void parse_type(array *result, storage *stored, const file *source, const char *text) {
    const char *place = text + (*text == '\'' || *text == '"');
    stored->big_endian = *place == '>';
    place += *place && strchr("<>|=", *place);
    stored->kind = *place;
    long size = *place ? strtol(place + 1, NULL, 10) : 0;
    if (size > 0 && size < INT32_MAX / 4) {
        result->element_size = (size_t)size * (stored->kind == 'U' ? 4 : 1);
        result->type = LINNET_STRING;
        if (stored->kind == 'S' || stored->kind == 'U')
            return;
        for (size_t i = 0; i < COUNT(kinds); i++) {
            result->type = kinds[i].type;
            if (kinds[i].kind == stored->kind && linnet_type_bits(result->type) / 8 == result->element_size)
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

static array parse_header(const file *source, storage *stored) {
    if (!is_npy(source))
        fail_damaged(source, "it does not begin like one");
    size_t length_size = source->data[MAGIC_SIZE] == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size;
    if (source->size < start)
        fail_damaged(source, "it ends inside its header");
    if (source->data[MAGIC_SIZE] < 1 || source->data[MAGIC_SIZE] > 3)
        fail_damaged(source, "its version is not 1, 2 or 3");
    uint32_t length = 0;
    memcpy(&length, source->data + MAGIC_SIZE + 2, length_size);
    if (length > source->size - start)
        fail_damaged(source, "it ends inside its header");
    char *header = memcpy(temporary((size_t)length + 1, 1), source->data + start, length);

    array result = {.data = source->data + start + length};
    parse_type(&result, stored, source, find_value(source, header, "descr"));
    parse_shape(&result, source, find_value(source, header, "shape"));
    stored->column_major = *find_value(source, header, "fortran_order") == 'T';
    size_t size;
    if (__builtin_mul_overflow(result.count, result.element_size, &size) || size > source->size - start - length)
        fail_damaged(source, "it is shorter than its shape says");
    return result;
}

/* The elements in row-major order and this machine's byte order. */
static unsigned char *normalized_copy(const array *from, const storage *stored) {
    unsigned char *to = temporary(from->count, from->element_size);
    size_t size = from->count * from->element_size;
    if (!stored->column_major)
        memcpy(to, from->data, size);
    for (size_t i = 0; stored->column_major && i < from->count; i++) {
        size_t place = 0;
        for (size_t axis = from->rank, rest = i; axis--; rest /= (size_t)from->dims[axis])
            place = place * (size_t)from->dims[axis] + rest % (size_t)from->dims[axis];
        memcpy(to + i * from->element_size, from->data + place * from->element_size, from->element_size);
    }
    size_t word = stored->kind == 'U'   ? 4
                  : stored->kind == 'S' ? 1
                                        : from->element_size / (stored->kind == 'c' ? 2 : 1);
    for (size_t start = 0; stored->big_endian && start < size; start += word)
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
    for (size_t i = 0; i < size; i += 4) {
        uint32_t code;
        memcpy(&code, text + i, 4);
        used += encode_utf8(code, (char *)text + used);
    }
    memset(text + used, 0, size - used);
}

array parse_npy(const file *source) {
    storage stored = {0};
    array result = parse_header(source, &stored);
    result.data = normalized_copy(&result, &stored);
    for (size_t i = 0; stored.kind == 'U' && i < result.count; i++)
        utf32_to_utf8(result.data + i * result.element_size, result.element_size);
    return result;
}
