/* Patterns, which describe a node and the nodes that compute its inputs. This one finds x * logistic(x):
 *
 *     ln_tensor *x;
 *     ln_match(editor, node, LN_EITHER_ORDER(NULL, MUL, LN_ANY(&x), LN_SOLE(NULL, LOGISTIC, LN_SAME(&x))))
 *
 * The first argument of each says where to store what it found, and may be NULL for a node. A node's pattern goes on
 * with patterns for as many of its inputs as matter. No node with effects matches. */
#ifndef LN_PASSES_MATCH_H
#define LN_PASSES_MATCH_H

#include "passes/editor.h"

enum { LN_PATTERN_INPUTS = 3 };

typedef enum ln_pattern_kind {
    LN_PATTERN_ANY,
    LN_PATTERN_SAME,
    LN_PATTERN_SCALAR,
    LN_PATTERN_NODE,
    LN_PATTERN_SOLE,
    LN_PATTERN_EITHER_ORDER,
    LN_PATTERN_LATER_FIRST
} ln_pattern_kind;

typedef struct ln_pattern {
    ln_pattern_kind kind;
    ln_opcode code;
    bool (*test)(const ln_node *node); /* If not NULL, it decides in place of `code`. */
    ln_tensor **tensor;
    ln_node **node;
    const struct ln_pattern *inputs[LN_PATTERN_INPUTS + 1]; /* From entry 1 on, which lets the macros take none. */
} ln_pattern;

/* Any tensor; the one that a pattern further left has stored; a constant with one element. */
#define LN_ANY(found) (&(ln_pattern){LN_PATTERN_ANY, .tensor = (found)})
#define LN_SAME(found) (&(ln_pattern){LN_PATTERN_SAME, .tensor = (found)})
#define LN_SCALAR(found) (&(ln_pattern){LN_PATTERN_SCALAR, .tensor = (found)})

#define LN_NODE_PATTERN(kind, found, which, ...)                                                                       \
    (&(ln_pattern){LN_PATTERN_##kind, which, .node = (found), .inputs = {NULL, __VA_ARGS__}})

/* A node of an operator. */
#define LN_NODE(found, op, ...) LN_NODE_PATTERN(NODE, found, .code = LN_OP_##op, __VA_ARGS__)
/* The same, if nothing else reads the tensor that led to it. */
#define LN_SOLE(found, op, ...) LN_NODE_PATTERN(SOLE, found, .code = LN_OP_##op, __VA_ARGS__)
/* A node whose two inputs may be swapped. The first order that matches is final. */
#define LN_EITHER_ORDER(found, op, a, b) LN_NODE_PATTERN(EITHER_ORDER, found, .code = LN_OP_##op, a, b)
/* The same, where `a` is the input that is computed later. A node fused with it need not wait for the other. */
#define LN_LATER_FIRST(found, op, a, b) LN_NODE_PATTERN(LATER_FIRST, found, .code = LN_OP_##op, a, b)

/* With a function in place of the operator. */
#define LN_NODE_IF(found, function, ...) LN_NODE_PATTERN(NODE, found, .test = (function), __VA_ARGS__)
#define LN_SOLE_IF(found, function, ...) LN_NODE_PATTERN(SOLE, found, .test = (function), __VA_ARGS__)

/* What a pattern that fails has stored means nothing. */
bool ln_match(const ln_editor *editor, ln_node *node, const ln_pattern *pattern);

#endif
