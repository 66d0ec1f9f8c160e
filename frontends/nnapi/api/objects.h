/* What the files behind NNAPI's functions know of each other's objects. */
#ifndef LINNET_NNAPI_API_OBJECTS_H
#define LINNET_NNAPI_API_OBJECTS_H

#include "model.h"
#include "run/stage.h"

/* ---- Models and devices ---- */

/* Checks that every value is written once and before it is read, and sorts the operations so. */
int order_operations(nn_model *model);
int check_devices(const nn_device *const *devices, uint32_t count);

/* ---- Compilations ---- */

struct nn_compilation {
    reference_count references;
    nn_model *model;
    enum { COMPILATION_OPEN, COMPILATION_FINISHED, COMPILATION_FAILED } state;
    bool names_its_device; /* NNAPI allows timing and timeouts only then. */
    int32_t preference;
    stage_cache stages;
};

struct nn_burst {
    nn_compilation *compilation;
    atomic_bool busy;
};

int expect_finished_compilation(const nn_compilation *compilation);

/* ---- Memory ---- */

/* One input or output of a compilation. */
typedef struct role {
    nn_compilation *compilation;
    bool is_output;
    uint32_t position;
} role;

struct nn_memory_desc {
    reference_count references;
    bool finished;
    operand_type type;
    size_t role_count;
    role *roles;
};

bool has_role(const nn_memory_desc *desc, role wanted);

struct nn_memory {
    reference_count references;
    char *data;
    size_t size;
    bool readable, writable;
    void *mapping; /* For one that was made from a descriptor: the pages that hold the data. */
    size_t mapping_size;
    nn_memory_desc *desc; /* For one that was made from a description. It holds nothing until it is first written. */
    atomic_bool filled;
};

/* The address of a part of mapped memory. */
int locate(const nn_memory *memory, size_t offset, size_t length, bool for_writing, void **data);

/* ---- Events ---- */

/* An event for a job that runs on a thread of its own, and whose result code is the event's. */
int start_event(int (*job)(void *), void *argument, nn_event **event);
void retain_event(const nn_event *event);
/* Unlike ANeuralNetworksEvent_free, it does not wait unless no one else holds the event. */
void release_event(nn_event *event);

#endif
