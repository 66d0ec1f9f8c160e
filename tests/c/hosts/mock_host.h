/* A TFLite host that does everything awkward that a real one may do. Each piece of its memory is a heap block of the
 * exact size, freed as early as the interface allows, so that a sanitizer sees any liberty that a delegate takes. */
#ifndef LN_TESTS_MOCK_HOST_H
#define LN_TESTS_MOCK_HOST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tflite_abi.h"

/* An array and its length, as two arguments. */
#define INTS(...) (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t)

/* TFLite 2.11 has a shorter context and a shorter registration. */
typedef enum host_age { CURRENT_HOST, OLD_HOST } host_age;

enum { MOCK_CAPACITY = 16 };

typedef struct mock_host {
    tfl_context *context;
    size_t registration_size;
    char *nodes; /* Each is followed by its registration. Kernels come behind the graph's own. */
    int32_t own_nodes, node_count;
    tfl_ints *plan;
    int32_t output;
    int32_t version; /* Of the operators that are added from here on. */
    bool is_delegating;
    void *constants[MOCK_CAPACITY];
    char message[400]; /* The last that was reported. */
} mock_host;

mock_host *mock_create(host_age age);
void mock_destroy(mock_host *host);

/* Each gives the new tensor's index. A constant is aligned to 4 bytes and no more. */
int32_t mock_tensor(mock_host *host, linnet_type type, const int32_t *dims, size_t rank);
int32_t mock_constant(mock_host *host, linnet_type type, const void *data, const int32_t *dims, size_t rank);
/* Its output is float32, without a shape, and becomes the graph's. A name that is no builtin's is the one operator that
 * the host can run itself, which negates. */
int32_t mock_node(mock_host *host, const char *op, const int32_t *inputs, size_t input_count, const void *settings,
                  size_t settings_size);

tfl_status mock_delegate(mock_host *host, tfl_delegate *delegate);
/* Frees the kernels and returns to the graph's own nodes. */
void mock_undo_delegate(mock_host *host);
/* Frees what the host has told the delegate about nodes, which it need not keep. */
void mock_forget_settings(mock_host *host);
int32_t mock_kernel_count(const mock_host *host);

void mock_resize(mock_host *host, int32_t tensor, const int32_t *dims, size_t rank);
/* Prepares every node twice while no tensor has memory. Then gives memory to those outside the partitions. */
tfl_status mock_allocate(mock_host *host);
/* First moves the array of tensors, and the data of each. */
tfl_status mock_invoke(mock_host *host);

static inline tfl_tensor *mock_at(const mock_host *host, int32_t tensor) { return &host->context->tensors[tensor]; }

#endif
