/* Turns a run of NNAPI's operations into a Linnet model.
 *
 * In NNAPI every parameter is an operand, which may be an input or the result of another operation, and any shape may
 * be unknown until the model runs. In Linnet's graph many of them are fixed. So a translation records what it has
 * assumed about the values that it was shown, and ends before an operation that asks about a value not yet computed. */
#ifndef LINNET_NNAPI_TRANSLATE_TRANSLATE_H
#define LINNET_NNAPI_TRANSLATE_TRANSLATE_H

#include "model.h"

/* About one operand that comes from outside the translation. Whether it is omitted always matters. */
typedef struct assumption {
    uint32_t operand;
    enum { ABOUT_PRESENCE, ABOUT_SHAPE, ABOUT_DATA } extent;
    value seen;
} assumption;

/* An operand on whose declared shape the translation relies. */
typedef struct declaration {
    uint32_t operand;
    int32_t tensor;         /* In the graph. */
    bool has_channels_last; /* Whether that tensor is the operand's transpose. */
} declaration;

typedef struct translation {
    linnet_model *graph; /* NULL if it cannot be made without values. */
    size_t end;          /* The place of the first operation that it leaves out. */
    operand_list inputs, outputs;
    size_t assumption_count;
    assumption *assumptions;
    size_t declaration_count;
    declaration *declarations;
} translation;

/* `values` has one for each operand, or is NULL ahead of any execution. Free the result even after a failure. */
linnet_status translate(const nn_model *model, size_t first, const value *values, translation *result,
                        linnet_error *error);
bool translation_suits(const translation *made, const value *values);
/* After a run, fails if a result contradicts a declaration that the translation has relied on. */
linnet_status check_declarations(const nn_model *model, const translation *made, const linnet_runner *runner,
                                 linnet_error *error);
void free_translation(translation *made);

/* One operation, which is not control flow, ahead of any execution. */
linnet_status translate_alone(const nn_model *model, size_t place, translation *result, linnet_error *error);
/* Whether the graph's inputs have their final shapes, and not placeholders. */
bool has_declared_inputs(const nn_model *model, const translation *made);

#endif
