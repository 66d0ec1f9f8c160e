/* A whole run in one call, with the runner bound to the caller's memory for as long as it lasts. */
#include "session.h"

typedef struct call {
    session *owner;
    Py_ssize_t subgraph;
    PyObject *inputs, *outputs;  /* Tuples of tensor indices. */
    PyObject *sources, *targets; /* Tuples with an object for each of those. */
    Py_buffer *buffers;          /* The memory of those objects, held until the call ends. */
    Py_ssize_t held;
} call;

/* NULL with an exception if the object is not contiguous, or not as `flags` ask. */
static Py_buffer *hold(call *c, PyObject *object, int flags) {
    Py_buffer *buffer = &c->buffers[c->held];
    if (PyObject_GetBuffer(object, buffer, PyBUF_C_CONTIGUOUS | flags) < 0)
        return NULL;
    c->held++;
    return buffer;
}

/* NULL, with no exception, unless the object is an array of the tensor's type and shape. */
static Py_buffer *hold_array_like(call *c, const linnet_tensor *tensor, PyObject *array, int flags) {
    PyObject *dtype = PyObject_GetAttr(array, state_of(c->owner)->dtype_name);
    Py_buffer *buffer = dtype ? hold(c, array, flags) : NULL;
    bool suits = buffer && is_laid_out_as(c->owner, tensor, dtype, buffer);
    Py_XDECREF(dtype);
    PyErr_Clear();
    return suits ? buffer : NULL;
}

/* These two give the position in the selected signature, or SIZE_MAX, which the runner refuses. */
static size_t find_input(const call *c, Py_ssize_t i) {
    return (size_t)input_position(c->owner, c->subgraph, PyLong_AsSsize_t(PyTuple_GetItem(c->inputs, i)));
}

static size_t find_output(const call *c, Py_ssize_t i) {
    Py_ssize_t index = PyLong_AsSsize_t(PyTuple_GetItem(c->outputs, i));
    for (size_t output = 0; output < c->owner->selected->output_count; output++)
        if (c->owner->selected->outputs[output] == index)
            return output;
    return SIZE_MAX;
}

static bool succeeded(linnet_status status, const linnet_error *error) {
    return status == LINNET_OK || raise_error(PyExc_RuntimeError, error);
}

static bool call_without_gil(const call *c, linnet_status function(linnet_runner *, linnet_error *)) {
    linnet_error error;
    PyThreadState *thread = PyEval_SaveThread();
    linnet_status status = function(c->owner->runner, &error);
    PyEval_RestoreThread(thread);
    return succeeded(status, &error);
}

static bool bind_input(const call *c, size_t input, const Py_buffer *buffer) {
    linnet_error error;
    return succeeded(linnet_runner_bind_input(c->owner->runner, input, buffer->buf, (size_t)buffer->len, &error),
                     &error);
}

static bool bind_output(const call *c, size_t output, const Py_buffer *buffer) {
    linnet_error error;
    return succeeded(linnet_runner_bind_output(c->owner->runner, output, buffer->buf, (size_t)buffer->len, &error),
                     &error);
}

/* False, with no exception, if the array does not suit the input as it is. */
static bool bind_input_array(call *c, Py_ssize_t i) {
    linnet_runner *runner = c->owner->runner;
    size_t input = find_input(c, i);
    const linnet_tensor *tensor = linnet_runner_input(runner, input);
    const Py_buffer *buffer = tensor ? hold_array_like(c, tensor, PyTuple_GetItem(c->sources, i), 0) : NULL;
    return buffer && linnet_runner_bind_input(runner, input, buffer->buf, (size_t)buffer->len, NULL) == LINNET_OK;
}

static const Py_buffer *hold_target(call *c, const linnet_tensor *tensor, PyObject *array) {
    const Py_buffer *buffer = hold_array_like(c, tensor, array, PyBUF_WRITABLE);
    if (!buffer)
        PyErr_Format(PyExc_ValueError,
                     "the array for output '%s' must be writable and contiguous, and have its type and shape",
                     linnet_tensor_name(tensor));
    return buffer;
}

/* Writes only the blocks that differ. Reading costs less than writing, and pages of zeros that are never written take
 * no memory. */
static void copy_changes(char *to, const char *from, size_t bytes) {
    enum { BLOCK = 1024 };
    for (size_t start = 0; start < bytes; start += BLOCK) {
        size_t length = bytes - start < BLOCK ? bytes - start : BLOCK;
        if (memcmp(to + start, from + start, length) != 0)
            memcpy(to + start, from + start, length);
    }
}

/* If the output is an update of an input, the run would copy that whole. But recycled memory holds an earlier version
 * of it, so it is cheaper to bring that up to date, and let the run update it in place. */
static bool continue_in(const call *c, size_t output, const Py_buffer *recycled) {
    int input = linnet_runner_updated_input(c->owner->runner, output);
    for (Py_ssize_t i = 0; input >= 0 && i < PyTuple_Size(c->inputs); i++)
        if (find_input(c, i) == (size_t)input && c->buffers[i].len == recycled->len) {
            copy_changes(recycled->buf, c->buffers[i].buf, (size_t)recycled->len);
            return bind_input(c, (size_t)input, recycled);
        }
    return true;
}

/* Gives the array that the run will fill, or None if the output has to be read afterwards. The target is that array,
 * or a function like numpy.empty that recycles one, or None for a new one. */
static PyObject *bind_output_array(call *c, Py_ssize_t i) {
    const session *self = c->owner;
    size_t output = find_output(c, i);
    const linnet_tensor *tensor = linnet_runner_output(self->runner, output);
    if (!tensor || dtype_of(self, tensor) == Py_None || linnet_runner_output_is_dynamic(self->runner, output))
        return Py_NewRef(Py_None);
    PyObject *target = PyTuple_GetItem(c->targets, i);
    if (!target)
        return NULL;
    bool is_recycled = PyCallable_Check(target);
    PyObject *array = is_recycled         ? new_array_like(self, tensor, target)
                      : target == Py_None ? new_array_like(self, tensor, self->new_array)
                                          : Py_NewRef(target);
    const Py_buffer *buffer = array ? hold_target(c, tensor, array) : NULL;
    if (!buffer || !bind_output(c, output, buffer) || (is_recycled && !continue_in(c, output, buffer)))
        Py_CLEAR(array);
    return array;
}

/* Gives the outputs their shapes. The GIL is given up only if that may take long, since getting it back may too. */
static bool prepare(const call *c) {
    session *self = c->owner;
    if (!self->is_prepared)
        self->is_prepared = call_without_gil(c, linnet_runner_prepare);
    return self->is_prepared;
}

static PyObject *run_on_arrays(call *c) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(c->inputs); i++)
        if (!bind_input_array(c, i))
            return Py_NewRef(Py_None);
    if (!prepare(c))
        return NULL;
    PyObject *results = PyList_New(PyTuple_Size(c->outputs));
    for (Py_ssize_t i = 0; results && i < PyTuple_Size(c->outputs); i++) {
        PyObject *result = bind_output_array(c, i);
        if (!result || PyList_SetItem(results, i, result) < 0)
            Py_CLEAR(results);
    }
    if (results && !call_without_gil(c, linnet_runner_run))
        Py_CLEAR(results);
    return results;
}

static PyObject *run_on_bytes(call *c) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(c->inputs); i++) {
        const Py_buffer *buffer = hold(c, PyTuple_GetItem(c->sources, i), 0);
        if (!buffer || !bind_input(c, find_input(c, i), buffer))
            return NULL;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(c->outputs); i++) {
        const Py_buffer *buffer = hold(c, PyTuple_GetItem(c->targets, i), PyBUF_WRITABLE);
        if (!buffer || !bind_output(c, find_output(c, i), buffer))
            return NULL;
    }
    return call_without_gil(c, linnet_runner_run) ? Py_NewRef(Py_None) : NULL;
}

static void release_buffers(call *c) {
    linnet_runner *runner = c->owner->runner;
    for (size_t i = 0; i < linnet_runner_input_count(runner); i++)
        linnet_runner_bind_input(runner, i, NULL, 0, NULL);
    for (size_t i = 0; i < linnet_runner_output_count(runner); i++)
        linnet_runner_bind_output(runner, i, NULL, 0, NULL);
    while (c->held)
        PyBuffer_Release(&c->buffers[--c->held]);
}

/* The arguments are a subgraph, the indices of inputs with a source for each, and those of outputs with a target for
 * each. Other inputs keep what was written to them. */
static PyObject *make_call(PyObject *object, PyObject *args, PyObject *bind_and_run(call *)) {
    call c = {.owner = (session *)object};
    if (!PyArg_ParseTuple(args, "nO!O!O!O!", &c.subgraph, &PyTuple_Type, &c.inputs, &PyTuple_Type, &c.sources,
                          &PyTuple_Type, &c.outputs, &PyTuple_Type, &c.targets))
        return NULL;
    if (PyTuple_Size(c.inputs) != PyTuple_Size(c.sources) || PyTuple_Size(c.outputs) != PyTuple_Size(c.targets))
        return PyErr_Format(PyExc_TypeError, "each input needs a source, and each output a target");
    if (!begin_change(c.owner, c.subgraph))
        return NULL;
    c.buffers = PyMem_Calloc((size_t)(PyTuple_Size(c.inputs) + PyTuple_Size(c.outputs)), sizeof *c.buffers);
    if (!c.buffers)
        return PyErr_NoMemory();
    c.owner->busy = true; /* From here on, since making an array runs Python, which may let another thread in. */
    PyObject *results = bind_and_run(&c);
    release_buffers(&c);
    c.owner->busy = false;
    PyMem_Free(c.buffers);
    return results;
}

/* Gives a list of the outputs, or None, with nothing run, if an array needs converting or its input resizing. */
PyObject *session_call(PyObject *object, PyObject *args) { return make_call(object, args, run_on_arrays); }

/* Sources and targets are plain memory, whose types and shapes are the caller's business. */
PyObject *session_call_on_bytes(PyObject *object, PyObject *args) { return make_call(object, args, run_on_bytes); }
