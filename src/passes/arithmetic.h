/* Questions about float32 arithmetic, which exporters spell in several ways. A NULL node gives false. */
#ifndef LN_PASSES_ARITHMETIC_H
#define LN_PASSES_ARITHMETIC_H

#include "passes/editor.h"

/* Whether a node is that operator on float32, with no activation. */
bool ln_is_plain(const ln_node *node, ln_opcode code);
/* Reads a float32 constant with one element. */
bool ln_read_scalar(const ln_tensor *tensor, float *value);
/* For a plain ADD or MUL with such a constant on either side, or another operator with one on the right. */
bool ln_has_scalar_operand(const ln_node *node, ln_opcode code, ln_tensor **other, float *scalar);
/* For a MUL or DIV by a constant, or a NEG. */
bool ln_is_scaling(const ln_node *node, ln_tensor **scaled, float *factor);

#endif
