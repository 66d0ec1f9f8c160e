#include "inputs/table_shape.h"

#include "base/scope.h"
#include "base/text.h"
#include "inputs/array.h"
#include "inputs/tensor.h"

/* Brackets give the shape if there are any, since lines may be wrapped or indented within them. */
static size_t groupings_of(const table *found, const grouping **levels) {
    size_t count = 0;
    while (count < LINNET_MAX_RANK && found->brackets[count].size)
        count++;
    *levels = count ? found->brackets : &found->lines;
    return count ? count : 1;
}

/* NULL unless the table is ragged. */
static const char *describe_odd_row(const table *found) {
    const grouping *levels;
    for (size_t i = groupings_of(found, &levels); i--;) {
        const grouping *level = &levels[i];
        bool shorter = level->odd_size < level->size;
        if (level->odd_size)
            return format_text("%sline %zu has only %zu, and %sline %zu has %zu",
                               levels == &found->lines ? "" : "a list on ", shorter ? level->odd_line : level->line,
                               shorter ? level->odd_size : level->size, levels == &found->lines ? "" : "one on ",
                               shorter ? level->line : level->odd_line, shorter ? level->size : level->odd_size);
    }
    return NULL;
}

/* False if the table is ragged, or has numbers beside its inner lists. */
static bool find_own_shape(const table *found, array *shape) {
    const grouping *levels;
    size_t count = groupings_of(found, &levels), outer = found->count;
    shape->rank = 0;
    for (size_t i = 0; i <= count; i++) {
        size_t inner = i < count ? levels[i].size : 1;
        if (!inner || outer % inner || (i < count && levels[i].odd_size) || shape->rank == LINNET_MAX_RANK)
            return false;
        if (i || outer > inner)
            shape->dims[shape->rank++] = (int32_t)(outer / inner);
        outer = inner;
    }
    return true;
}

/* Whether each row is a whole number of the last axes, as 28 lines of 84 numbers are for [28, 28, 3]. */
static bool rows_follow_axes(const array *shape, const int32_t *dims, size_t rank) {
    size_t row = 1, span = 1;
    for (size_t i = shape->rank; i--;) {
        row *= (size_t)shape->dims[i];
        while (span < row && rank)
            span *= (size_t)dims[--rank];
        if (span != row)
            return false;
    }
    return true;
}

static bool is_vector_of(const linnet_tensor *tensor, size_t count) {
    for (size_t i = 0; i < linnet_tensor_rank(tensor); i++)
        if ((size_t)linnet_tensor_dims(tensor)[i] == count)
            return linnet_tensor_element_count(tensor) == count;
    return false;
}

/* A vector of a fixed length has no rows to get wrong, so its numbers may be wrapped in any way. */
bool shape_for_table(const job *self, size_t input, const table *found, int32_t *dims) {
    const linnet_tensor *tensor = declared_input(self, input);
    array shape;
    bool is_regular = find_own_shape(found, &shape);
    if (is_regular && !self->shapes_given && fits_declared(&shape, tensor, dims))
        return true;
    return shape_for_count(self, input, found->count, dims) &&
           (is_vector_of(tensor, found->count) ||
            (is_regular && rows_follow_axes(&shape, dims, linnet_tensor_rank(tensor))));
}

void fail_shape(const job *self, size_t input, const table *found) {
    size_t wanted = linnet_tensor_element_count(declared_input(self, input));
    const char *what = format_text("%zu number%s", found->count, plural(found->count)),
               *advice = describe_odd_row(found);
    array shape;
    if (find_own_shape(found, &shape))
        what = format_text("%s in the shape %s", what, shape_text(shape.dims, shape.rank));
    if (found->count > wanted && found->rows > 1 && found->widest > 1 &&
        (found->widest - 1) * (found->rows - 1) <= wanted)
        advice = join(advice, "perhaps it has a column or a row of indices, or marks for thousands");
    else if (found->count == wanted && !advice)
        advice = "its rows must follow the input's last axes: is it transposed?";
    fail_mismatch(self, input, found->path, what, advice);
}
