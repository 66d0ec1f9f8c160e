/* The editor through which passes change a list of nodes. It knows each tensor's writer and counts its readers, and
 * every edit keeps both up to date in constant time. */
#ifndef LN_PASSES_EDITOR_H
#define LN_PASSES_EDITOR_H

#include "ops/op.h"

typedef struct ln_use {
    ln_node *writer; /* NULL unless one of the editor's nodes computes the tensor. */
    size_t readers;  /* One for each input of a node that it is, and at least one more if it is needed elsewhere. */
    const ln_node *overwriter; /* In a runner: the node that works in place on it, if there is one. */
} ln_use;

typedef struct ln_editor {
    /* A dropped node keeps its place, with a NULL `op`, so pointers to nodes stay valid. */
    ln_subgraph subgraph;
    ln_use *uses;      /* By tensor index. */
    ln_arena *arena;   /* Lasts as long as the nodes. */
    ln_arena *scratch; /* Lasts at least for the pass. */
    linnet_error *err;
    struct ln_rewriting *program; /* The other subgraphs. NULL in a fusion. */

    /* Additions wait here until the editor is closed. */
    struct ln_added_tensor *added_tensors;
    struct ln_added_node *added_nodes;
    size_t added_tensor_count, added_node_count, use_capacity;
} ln_editor;

/* For an editor whose subgraph, arenas and error are set. */
linnet_status ln_open_editor(ln_editor *editor);
/* Leaves `subgraph` without the dropped nodes, and with the additions. Tensors keep their indices. */
linnet_status ln_close_editor(ln_editor *editor);

/* Calls `rewrite` for each node in order, but not for those that it adds. */
typedef linnet_status ln_rewrite_fn(ln_editor *editor, ln_node *node);
linnet_status ln_rewrite_nodes(ln_editor *editor, ln_rewrite_fn *rewrite);

/* ---- Questions ---- */

static inline ln_node *ln_writer(const ln_editor *editor, const ln_tensor *t) { return editor->uses[t->index].writer; }
static inline size_t ln_readers(const ln_editor *editor, const ln_tensor *t) { return editor->uses[t->index].readers; }
/* How often a tensor is in a list, such as the inputs of a node. */
size_t ln_occurrences(const ln_tensor *tensor, ln_tensor *const *list, size_t count);
/* Whether anything reads one of the node's outputs. */
bool ln_is_read(const ln_editor *editor, const ln_node *node);
/* Whether the node does more than compute outputs from inputs, so that it must run where and as often as it stands. */
bool ln_has_effects(const ln_node *node);
/* Reads a constant with exactly that many integers, all from 0 to INT32_MAX. False for any other tensor. */
bool ln_read_sizes(const ln_tensor *tensor, size_t count, int32_t *sizes);

/* ---- Edits. Those that give a pointer give NULL for lack of memory. ---- */

void ln_set_input(ln_editor *editor, ln_node *node, size_t input, ln_tensor *tensor);
void ln_set_output(ln_editor *editor, ln_node *node, size_t output, ln_tensor *tensor);
/* Gives the node attributes of its own, which may be changed. */
void *ln_edit_attrs(ln_editor *editor, ln_node *node);

/* A copy of `like`, with the next index. */
ln_tensor *ln_add_tensor(ln_editor *editor, const ln_tensor *like);
/* Puts a copy of `node` in front of `before`, which must not lie in front of an earlier addition. The arrays of inputs
 * and outputs must last for the pass. */
linnet_status ln_add_node(ln_editor *editor, const ln_node *node, const ln_node *before);

/* Enters a node's reads and writes in `uses`. */
void ln_count_uses(ln_editor *editor, ln_node *node);
void ln_drop_node(ln_editor *editor, ln_node *node);
/* Drops `merged`, and has `node` listed for the file's nodes that it stood for. */
linnet_status ln_absorb_node(ln_editor *editor, ln_node *node, ln_node *merged);

/* ---- Fusing, which is the only edit once shapes are known. ---- */

typedef struct ln_fusion {
    const ln_op *op;
    const void *attrs; /* Copied; NULL if the operator has none. */
    ln_tensor *const *inputs;
    size_t input_count;
} ln_fusion;

/* Replaces `last`, and all nodes between the fusion's inputs and it, by one node with its outputs. They become that
 * node's `parts`, which a backend that lacks the operator runs in its place. Messages name it like the first of them.
 *
 * Nothing happens if they are very many, have effects, work in place, compute something that another node reads, or
 * read a tensor that is neither among the inputs nor constant; nor if an input is overwritten before the others are
 * there. */
linnet_status ln_fuse(ln_editor *editor, ln_node *last, const ln_fusion *fusion);

#endif
