/* The operands that each kind of operation takes. operations.c has the tables, and signature.c checks against them. */
#ifndef LINNET_NNAPI_TRANSLATE_SIGNATURE_H
#define LINNET_NNAPI_TRANSLATE_SIGNATURE_H

#include "translate/operations.h"

/* Which types an operand may have. Several depend on the operation's main type, which is that of its first MAIN
 * input or, if it has none, of its first MAIN output. */
typedef enum type_rule {
    MAIN,    /* A tensor of the main type. */
    WEIGHTS, /* The same, or symmetric 8-bit; any 8-bit tensor if the main type is a float. */
    BIAS,    /* The same if it is a float, and else TENSOR_INT32. */
    INT_TENSOR,
    BOOL_TENSOR,
    REAL_TENSOR,
    BYTE_TENSOR,
    SYMMETRIC_16_TENSOR,
    TENSOR, /* Of any type. */
    INT_SCALAR,
    BOOL_SCALAR,
    REAL_SCALAR, /* FLOAT16 if the main type is, and else FLOAT32. */
    MAIN_SCALAR, /* As REAL_SCALAR if the main type is a float, and else INT32. */
    MODEL,
    TENSOR_OR_SCALAR
} type_rule;

typedef enum presence {
    LISTED,   /* It is there whenever the one before it is. */
    OPTIONAL, /* The list may end before it. */
    REPEATED  /* It stands for any number of operands, or none. A list has at most one of these. */
} presence;

/* One operand in a list, which ends with an entry that has no name. */
typedef struct parameter {
    const char *name;
    type_rule type;
    presence presence;
} parameter;

enum { MAX_FORMS = 2 };

typedef struct signature {
    /* Where an operation has two forms, the first has a padding code or a size, and the second four pads or two
     * scales. */
    const parameter *inputs[MAX_FORMS];
    const parameter *outputs;
} signature;

#endif
