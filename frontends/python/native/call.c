/* A whole run in one call, straight from the caller's arrays into new ones. */
#include "session.h"

typedef struct call {
    session *owner;
    Py_ssize_t subgraph;
    Py_buffer *buffers; /* The inputs', then the outputs'. The runner is bound to them until the call ends. */
    Py_ssize_t held;
} call;

/* 1 if the array now stands for the input, 0 if it does not suit it as it is, -1 with an exception. */
static int bind_input(call *c, PyObject *number, PyObject *array) {
    session *self = c->owner;
    int input = input_position(self, c->subgraph, PyLong_AsSsize_t(number));
    if (input < 0)
        return PyErr_Occurred() ? -1 : 0;
    Py_buffer *buffer = &c->buffers[c->held];
    PyObject *dtype = PyObject_GetAttr(array, state_of(self)->dtype_name);
    if (!dtype || PyObject_GetBuffer(array, buffer, PyBUF_C_CONTIGUOUS) < 0) {
        Py_XDECREF(dtype);
        PyErr_Clear();
        return 0;
    }
    c->held++;
    const linnet_tensor *tensor = linnet_runner_input(self->runner, (size_t)input);
    bool suits = is_laid_out_as(self, tensor, dtype, buffer);
    Py_DECREF(dtype);
    return suits &&
           linnet_runner_bind_input(self->runner, (size_t)input, buffer->buf, (size_t)buffer->len, NULL) == LINNET_OK;
}

/* A new array that the run will fill, or None if the output has to be read afterwards. */
static PyObject *bind_output(call *c, PyObject *number) {
    session *self = c->owner;
    Py_ssize_t index = PyLong_AsSsize_t(number);
    size_t output = 0;
    while (output < self->selected->output_count && self->selected->outputs[output] != index)
        output++;
    const linnet_tensor *tensor = linnet_runner_output(self->runner, output);
    if (!tensor || dtype_of(self, tensor) == Py_None || linnet_runner_output_is_dynamic(self->runner, output))
        return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    Py_buffer *buffer = &c->buffers[c->held];
    PyObject *array = new_array_like(self, tensor, buffer);
    if (!array)
        return NULL;
    c->held++;
    linnet_error error;
    if (linnet_runner_bind_output(self->runner, output, buffer->buf, (size_t)buffer->len, &error) == LINNET_OK)
        return array;
    Py_DECREF(array);
    return raise_error(PyExc_RuntimeError, &error);
}

static PyObject *bind_and_run(call *c, PyObject *inputs, PyObject *arrays, PyObject *outputs) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(inputs); i++) {
        PyObject *array = PyTuple_GetItem(arrays, i);
        int bound = array ? bind_input(c, PyTuple_GetItem(inputs, i), array) : -1;
        if (bound <= 0)
            return bound < 0 ? NULL : Py_NewRef(Py_None);
    }
    linnet_error error;
    if (linnet_runner_prepare(c->owner->runner, &error) != LINNET_OK) /* It gives the outputs their shapes. */
        return raise_error(PyExc_RuntimeError, &error);
    PyObject *results = PyList_New(PyTuple_Size(outputs));
    for (Py_ssize_t i = 0; results && i < PyTuple_Size(outputs); i++) {
        PyObject *result = bind_output(c, PyTuple_GetItem(outputs, i));
        if (!result || PyList_SetItem(results, i, result) < 0)
            Py_CLEAR(results);
    }
    if (!results)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    linnet_status status = linnet_runner_run(c->owner->runner, &error);
    PyEval_RestoreThread(thread);
    if (status == LINNET_OK)
        return results;
    Py_DECREF(results);
    return raise_error(PyExc_RuntimeError, &error);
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

/* Takes a subgraph, tensor indices with an array for each, and the indices of the outputs. Other inputs keep what was
 * written to them. The result is None, with nothing run, if an array needs converting or its input resizing. */
PyObject *session_call(PyObject *object, PyObject *args) {
    call c = {.owner = (session *)object};
    PyObject *inputs, *arrays, *outputs;
    if (!PyArg_ParseTuple(args, "nO!O!O!", &c.subgraph, &PyTuple_Type, &inputs, &PyTuple_Type, &arrays, &PyTuple_Type,
                          &outputs) ||
        !begin_change(c.owner, c.subgraph))
        return NULL;
    c.buffers = PyMem_Calloc((size_t)(PyTuple_Size(inputs) + PyTuple_Size(outputs)), sizeof *c.buffers);
    if (!c.buffers)
        return PyErr_NoMemory();
    c.owner->busy = true; /* From here on, since making an array runs Python, which may let another thread in. */
    PyObject *results = bind_and_run(&c, inputs, arrays, outputs);
    release_buffers(&c);
    c.owner->busy = false;
    PyMem_Free(c.buffers);
    return results;
}
