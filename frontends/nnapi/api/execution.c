/* An execution: its inputs and outputs, its one computation, and what can be asked afterwards. */
#include "api/objects.h"
#include "run/run.h"

#define DEFAULT_LOOP_TIMEOUT UINT64_C(2000000000)
#define LONGEST_LOOP_TIMEOUT UINT64_C(15000000000)

/* An input or an output, as the program gave it. */
typedef struct argument {
    enum { ARGUMENT_UNSET, ARGUMENT_OMITTED, ARGUMENT_SET } state;
    operand_type type; /* After the computation, an output's has its true shape. */
    void *data;
    size_t length;
    nn_memory *memory;
} argument;

enum { PREPARING, COMPUTING, COMPLETE };

struct nn_execution {
    reference_count references;
    nn_compilation *compilation;
    atomic_int state;
    int result;
    bool measures;
    uint64_t timeout, loop_timeout, duration;
    uint64_t started, timeout_after_dependencies;
    uint32_t dependency_count;
    nn_event **dependencies;
    uint32_t input_count, output_count;
    argument arguments[]; /* The inputs, then the outputs. */
};

uint64_t ANeuralNetworks_getDefaultLoopTimeout(void) { return DEFAULT_LOOP_TIMEOUT; }
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void) { return LONGEST_LOOP_TIMEOUT; }

static size_t argument_count(const nn_execution *e) { return (size_t)e->input_count + e->output_count; }

int ANeuralNetworksExecution_create(nn_compilation *compilation, nn_execution **execution) {
    REQUIRE_POINTERS(execution);
    *execution = NULL;
    REQUIRE_POINTERS(compilation);
    NN_TRY(expect_finished_compilation(compilation));
    const nn_model *model = compilation->model;
    nn_execution *e = calloc(1, sizeof *e + ((size_t)model->inputs.count + model->outputs.count) * sizeof(argument));
    if (!e)
        return NO_MEMORY();
    retain(&compilation->references);
    atomic_init(&e->references, 1);
    e->compilation = compilation;
    e->loop_timeout = DEFAULT_LOOP_TIMEOUT;
    e->input_count = model->inputs.count;
    e->output_count = model->outputs.count;
    for (uint32_t i = 0; i < e->input_count; i++)
        e->arguments[i].type = operand_in(model, model->inputs, i)->type;
    for (uint32_t i = 0; i < e->output_count; i++)
        e->arguments[e->input_count + i].type = operand_in(model, model->outputs, i)->type;
    *execution = e;
    return NN_NO_ERROR;
}

void ANeuralNetworksExecution_free(nn_execution *execution) {
    if (!execution || !release_was_last(&execution->references))
        return;
    for (size_t i = 0; i < argument_count(execution); i++)
        ANeuralNetworksMemory_free(execution->arguments[i].memory);
    ANeuralNetworksCompilation_free(execution->compilation);
    free(execution);
}

/* ---- Preparing ---- */

static int expect_preparing(nn_execution *e) {
    if (atomic_load(&e->state) != PREPARING)
        return REFUSE(NN_BAD_STATE, "the execution has already been started, and serves only once");
    return NN_NO_ERROR;
}

static const char *side_name(bool is_output) { return is_output ? "output" : "input"; }

static int find_argument(nn_execution *e, bool is_output, int32_t position, argument **found) {
    uint32_t count = is_output ? e->output_count : e->input_count;
    if (position < 0 || (uint32_t)position >= count)
        return REFUSE(NN_BAD_DATA, "there is no %s %d; the model has %u", side_name(is_output), position, count);
    *found = &e->arguments[(is_output ? e->input_count : 0) + (uint32_t)position];
    return NN_NO_ERROR;
}

/* Narrows an argument's declared shape by a type that comes with its buffer. */
static int refine(operand_type *type, const operand_type *given, role r) {
    if (same_elements(type, given) && merge_shapes(&type->shape, &given->shape))
        return NN_NO_ERROR;
    return REFUSE(NN_BAD_DATA, "%s %u is %s %s with scale %g, but was given as %s %s with scale %g",
                  side_name(r.is_output), r.position, type_name(type->code), text_of_shape(&type->shape).text,
                  type->scale, type_name(given->code), text_of_shape(&given->shape).text, given->scale);
}

static int check_length(const argument *a, role r) {
    bool sized = is_fully_declared(&a->type);
    if (has_length(&a->type, a->length))
        return NN_NO_ERROR;
    if (!sized && !r.is_output)
        return REFUSE(NN_BAD_DATA, "input %u has unknown dimensions, so it must be set with a type that gives them",
                      r.position);
    if (sized)
        return REFUSE(NN_BAD_DATA, "%s %u is %s %s, which is not %zu bytes", side_name(r.is_output), r.position,
                      type_name(a->type.code), text_of_shape(&a->type.shape).text, a->length);
    return NN_NO_ERROR;
}

/* The data is in `buffer`, or else at `offset` in `memory`. */
static int set_argument(nn_execution *e, bool is_output, int32_t position, const nn_operand_type *type,
                        const void *buffer, const nn_memory *memory, size_t offset, size_t length) {
    argument *slot;
    NN_TRY(expect_preparing(e));
    NN_TRY(find_argument(e, is_output, position, &slot));
    role r = {e->compilation, is_output, (uint32_t)position};
    argument a = {ARGUMENT_SET, slot->type, (void *)buffer, length, (nn_memory *)memory};
    if (type && (buffer || memory)) {
        operand_type given;
        NN_TRY(read_type(type, &given));
        NN_TRY(refine(&a.type, &given, r));
    }
    if (memory && memory->desc && has_role(memory->desc, r) && !offset && !length) {
        NN_TRY(refine(&a.type, &memory->desc->type, r));
        a.data = memory->data;
        a.length = memory->size;
    } else if (memory) {
        NN_TRY(locate(memory, offset, length, is_output, &a.data));
    }
    if (!a.data || (!a.length && !is_output && !is_fully_declared(&a.type)))
        a.state = ARGUMENT_OMITTED;
    else
        NN_TRY(check_length(&a, r));
    if (slot->state != ARGUMENT_UNSET)
        return REFUSE(NN_BAD_STATE, "%s %d has already been set", side_name(is_output), position);
    if (memory)
        retain(&memory->references);
    *slot = a;
    return NN_NO_ERROR;
}

int ANeuralNetworksExecution_setInput(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                      const void *buffer, size_t length) {
    REQUIRE_POINTERS(execution && (buffer || !length));
    return set_argument(execution, false, position, type, buffer, NULL, 0, length);
}

int ANeuralNetworksExecution_setOutput(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                       void *buffer, size_t length) {
    REQUIRE_POINTERS(execution && (buffer || !length));
    return set_argument(execution, true, position, type, buffer, NULL, 0, length);
}

int ANeuralNetworksExecution_setInputFromMemory(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                                const nn_memory *memory, size_t offset, size_t length) {
    REQUIRE_POINTERS(execution && memory);
    return set_argument(execution, false, position, type, NULL, memory, offset, length);
}

int ANeuralNetworksExecution_setOutputFromMemory(nn_execution *execution, int32_t position, const nn_operand_type *type,
                                                 const nn_memory *memory, size_t offset, size_t length) {
    REQUIRE_POINTERS(execution && memory);
    return set_argument(execution, true, position, type, NULL, memory, offset, length);
}

static int expect_named_device(const nn_execution *e, const char *feature) {
    if (!e->compilation->names_its_device)
        return REFUSE(NN_BAD_DATA, "%s needs a compilation that was created for one device", feature);
    return NN_NO_ERROR;
}

int ANeuralNetworksExecution_setMeasureTiming(nn_execution *execution, bool measure) {
    REQUIRE_POINTERS(execution);
    NN_TRY(expect_named_device(execution, "timing"));
    NN_TRY(expect_preparing(execution));
    execution->measures = measure;
    return NN_NO_ERROR;
}

int ANeuralNetworksExecution_setTimeout(nn_execution *execution, uint64_t nanoseconds) {
    REQUIRE_POINTERS(execution);
    NN_TRY(expect_named_device(execution, "a timeout"));
    NN_TRY(expect_preparing(execution));
    execution->timeout = nanoseconds;
    return NN_NO_ERROR;
}

int ANeuralNetworksExecution_setLoopTimeout(nn_execution *execution, uint64_t nanoseconds) {
    REQUIRE_POINTERS(execution);
    NN_TRY(expect_preparing(execution));
    execution->loop_timeout = nanoseconds < LONGEST_LOOP_TIMEOUT ? nanoseconds : LONGEST_LOOP_TIMEOUT;
    return NN_NO_ERROR;
}

/* ---- Computing ---- */

static int begin(nn_execution *e) {
    NN_TRY(expect_preparing(e));
    for (size_t i = 0; i < argument_count(e); i++) {
        bool is_output = i >= e->input_count;
        if (e->arguments[i].state == ARGUMENT_UNSET)
            return REFUSE(NN_BAD_DATA, "%s %zu has not been set", side_name(is_output),
                          is_output ? i - e->input_count : i);
    }
    if (!atomic_compare_exchange_strong(&e->state, &(int){PREPARING}, COMPUTING))
        return expect_preparing(e);
    e->started = now_in_nanoseconds();
    return NN_NO_ERROR;
}

static bool overlaps_another(const nn_execution *e, const argument *a) {
    uintptr_t start = (uintptr_t)a->data;
    for (const argument *b = e->arguments; b < e->arguments + argument_count(e); b++)
        if (b != a && start < (uintptr_t)b->data + b->length && (uintptr_t)b->data < start + a->length)
            return true;
    return false;
}

static int gather_values(const nn_execution *e, value *values) {
    for (size_t i = 0; i < argument_count(e); i++) {
        const argument *a = &e->arguments[i];
        if (i >= e->input_count) {
            if (a->state == ARGUMENT_SET && !overlaps_another(e, a))
                values[i] = (value){.room = a->data, .room_size = a->length};
        } else if (a->state == ARGUMENT_OMITTED) {
            values[i].state = VALUE_OMITTED;
        } else if (a->memory && !atomic_load(&a->memory->filled)) {
            return REFUSE(NN_OP_FAILED, "the memory of input %zu has not been written", i);
        } else {
            values[i] = (value){.state = VALUE_PRESENT, .shape = a->type.shape, .data = a->data, .size = a->length};
        }
    }
    return NN_NO_ERROR;
}

/* Programs declare a result flat, or with more or fewer dimensions of 1. Any other shape of the same size, such as the
 * other layout of an image, would have them misread it. */
static bool is_view_of(const shape *declared, const shape *computed) {
    shape a = squeezed(declared), b = squeezed(computed);
    return a.rank <= 1 || same_shape(&a, &b);
}

/* Gives the output its true shape, unless it is declared in full. */
static int learn_shape(argument *a, const value *v, uint32_t position) {
    bool sized = is_fully_declared(&a->type);
    shape declared = a->type.shape;
    if (v->state == VALUE_PRESENT && sized && v->size == byte_size(a->type.code, &declared) &&
        is_view_of(&declared, &v->shape))
        return NN_NO_ERROR;
    if (v->state != VALUE_PRESENT || sized || !merge_shapes(&declared, &v->shape))
        return REFUSE(NN_OP_FAILED, "output %u is declared as %s, but the model computes %s", position,
                      text_of_shape(&a->type.shape).text, text_of_shape(&v->shape).text);
    a->type.shape = v->shape;
    return NN_NO_ERROR;
}

static bool lacks_room(const argument *a) {
    return a->state == ARGUMENT_SET && byte_size(a->type.code, &a->type.shape) > a->length;
}

static int deliver(nn_execution *e, const value *results) {
    int result = NN_NO_ERROR;
    for (uint32_t i = 0; i < e->output_count; i++) {
        argument *a = &e->arguments[e->input_count + i];
        NN_TRY(learn_shape(a, &results[i], i));
        if (lacks_room(a))
            result = NN_OUTPUT_INSUFFICIENT_SIZE; /* This is how programs ask for sizes, so there is no message. */
        else if (a->state == ARGUMENT_SET && results[i].data != a->data && results[i].size)
            memcpy(a->data, results[i].data, results[i].size);
    }
    return result;
}

static uint64_t deadline_after(uint64_t start, uint64_t timeout) {
    return timeout && timeout < UINT64_MAX - start ? start + timeout : UINT64_MAX;
}

static int compute_values(nn_execution *e, value *values) {
    uint64_t start = now_in_nanoseconds();
    uint64_t whole = deadline_after(e->started, e->timeout), own = deadline_after(start, e->timeout_after_dependencies);
    run context = {&e->compilation->stages, whole < own ? whole : own, e->loop_timeout};
    NN_TRY(gather_values(e, values));
    NN_TRY(run_model(&context, e->compilation->model, values, values + e->input_count));
    int result = deliver(e, values + e->input_count);
    e->duration = now_in_nanoseconds() - start;
    return result;
}

static int compute(nn_execution *e) {
    value *values = new_array(argument_count(e), sizeof *values);
    if (!values)
        return NO_MEMORY();
    int result = compute_values(e, values);
    for (size_t i = 0; i < argument_count(e); i++)
        drop_value(&values[i]);
    free(values);
    return result;
}

static int complete(nn_execution *e, int result) {
    for (const argument *a = e->arguments + e->input_count; a < e->arguments + argument_count(e); a++)
        if (a->memory && a->memory->desc)
            atomic_store(&a->memory->filled, result == NN_NO_ERROR);
    e->result = result;
    atomic_store(&e->state, COMPLETE);
    return result;
}

int ANeuralNetworksExecution_compute(nn_execution *execution) {
    REQUIRE_POINTERS(execution);
    NN_TRY(begin(execution));
    return complete(execution, compute(execution));
}

int ANeuralNetworksExecution_burstCompute(nn_execution *execution, nn_burst *burst) {
    REQUIRE_POINTERS(execution && burst);
    if (burst->compilation != execution->compilation)
        return REFUSE(NN_BAD_DATA, "the burst and the execution are of different compilations");
    if (atomic_exchange(&burst->busy, true))
        return REFUSE(NN_BAD_STATE, "the burst is in use by another execution");
    int result = ANeuralNetworksExecution_compute(execution);
    atomic_store(&burst->busy, false);
    return result;
}

static void drop_dependencies(nn_execution *e) {
    for (uint32_t i = 0; i < e->dependency_count; i++)
        release_event(e->dependencies[i]);
    free(e->dependencies);
}

static int compute_after_dependencies(void *execution) {
    nn_execution *e = execution;
    int result = NN_NO_ERROR;
    for (uint32_t i = 0; result == NN_NO_ERROR && i < e->dependency_count; i++)
        if (ANeuralNetworksEvent_wait(e->dependencies[i]) != NN_NO_ERROR)
            result = REFUSE(NN_OP_FAILED, "dependency %u of the execution has failed", i);
    drop_dependencies(e);
    result = complete(e, result == NN_NO_ERROR ? compute(e) : result);
    ANeuralNetworksExecution_free(e);
    return result;
}

static int start(nn_execution *e, const nn_event *const *dependencies, uint32_t count, uint64_t timeout,
                 nn_event **event) {
    NN_TRY(begin(e));
    e->timeout_after_dependencies = timeout;
    e->dependencies = duplicate(dependencies, count, sizeof(nn_event *));
    if (!e->dependencies)
        return complete(e, NO_MEMORY());
    for (; e->dependency_count < count; e->dependency_count++)
        retain_event(dependencies[e->dependency_count]);
    retain(&e->references);
    int result = start_event(compute_after_dependencies, e, event);
    if (result != NN_NO_ERROR) {
        drop_dependencies(e);
        complete(e, result);
        ANeuralNetworksExecution_free(e);
    }
    return result;
}

int ANeuralNetworksExecution_startCompute(nn_execution *execution, nn_event **event) {
    REQUIRE_POINTERS(event);
    *event = NULL;
    REQUIRE_POINTERS(execution);
    return start(execution, NULL, 0, 0, event);
}

int ANeuralNetworksExecution_startComputeWithDependencies(nn_execution *execution, const nn_event *const *dependencies,
                                                          uint32_t count, uint64_t nanoseconds, nn_event **event) {
    REQUIRE_POINTERS(event);
    *event = NULL;
    REQUIRE_POINTERS(execution && (dependencies || !count));
    for (uint32_t i = 0; i < count; i++)
        REQUIRE_POINTERS(dependencies[i]);
    if (nanoseconds)
        NN_TRY(expect_named_device(execution, "a timeout"));
    NN_TRY(expect_preparing(execution));
    for (uint32_t i = 0; i < execution->output_count; i++) {
        const argument *a = &execution->arguments[execution->input_count + i];
        if (a->state == ARGUMENT_SET && !is_fully_declared(&a->type))
            return REFUSE(NN_BAD_DATA, "with dependencies, output %u must have known dimensions", i);
    }
    return start(execution, dependencies, count, nanoseconds, event);
}

/* ---- Afterwards ---- */

static int expect_complete(const nn_execution *e) {
    if (atomic_load(&((nn_execution *)e)->state) != COMPLETE)
        return REFUSE(NN_BAD_STATE, "the execution has not completed");
    return NN_NO_ERROR;
}

static int find_result(nn_execution *e, int32_t position, argument **found) {
    NN_TRY(expect_complete(e));
    if (e->result != NN_NO_ERROR && e->result != NN_OUTPUT_INSUFFICIENT_SIZE)
        return REFUSE(NN_BAD_STATE, "the execution has failed");
    return find_argument(e, true, position, found);
}

int ANeuralNetworksExecution_getOutputOperandRank(nn_execution *execution, int32_t position, uint32_t *rank) {
    REQUIRE_POINTERS(execution && rank);
    argument *a;
    NN_TRY(find_result(execution, position, &a));
    *rank = a->type.shape.rank;
    return lacks_room(a) ? NN_OUTPUT_INSUFFICIENT_SIZE : NN_NO_ERROR;
}

int ANeuralNetworksExecution_getOutputOperandDimensions(nn_execution *execution, int32_t position, uint32_t *dims) {
    REQUIRE_POINTERS(execution && dims);
    argument *a;
    NN_TRY(find_result(execution, position, &a));
    if (!a->type.shape.rank)
        return REFUSE(NN_BAD_DATA, "output %d is a scalar, which has no dimensions", position);
    memcpy(dims, a->type.shape.dims, a->type.shape.rank * sizeof *dims);
    return lacks_room(a) ? NN_OUTPUT_INSUFFICIENT_SIZE : NN_NO_ERROR;
}

/* There is no driver apart from the hardware, so all of NNAPI's durations are the same. */
int ANeuralNetworksExecution_getDuration(const nn_execution *execution, int32_t code, uint64_t *nanoseconds) {
    REQUIRE_POINTERS(execution && nanoseconds);
    if (code < 0 || code >= NN_DURATION_CODE_COUNT)
        return REFUSE(NN_BAD_DATA, "there is no duration %d", code);
    *nanoseconds = UINT64_MAX;
    NN_TRY(expect_complete(execution));
    if (execution->measures && execution->result == NN_NO_ERROR)
        *nanoseconds = execution->duration;
    return NN_NO_ERROR;
}
