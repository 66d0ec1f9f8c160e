/* The options of custom operators. */
#include "formats/flexbuffer.h"
#include "fuzz.h"

/* Vectors may refer to each other in circles, so the walk has a budget. */
static void walk(ln_flex value, int depth, int *budget) {
    if (value.kind == LN_FLEX_BYTES)
        touch(value.items, value.count);
    if (value.kind == LN_FLEX_MAP && depth && --*budget > 0)
        walk(ln_flex_find(&value, "num_classes"), depth - 1, budget);
    for (size_t i = 0; value.kind >= LN_FLEX_VECTOR && depth && i < value.count && --*budget > 0; i++)
        walk(ln_flex_at(&value, i % 2 ? value.count - i : i), depth - 1, budget);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    walk(ln_flex_root(data, size), 8, &(int){200});
    return 0;
}
