/* What a model and its runner say about themselves, as plain tuples that the Python half names. */
#include "session.h"

#include "labels.h"

typedef PyObject *describe_fn(const session *self, size_t group, size_t index);

static PyObject *describe_each(const session *self, size_t group, size_t count, describe_fn *describe) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = describe(self, group, i);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *bytes_object(const void *data, size_t size) {
    return PyBytes_FromStringAndSize(data, data ? (Py_ssize_t)size : 0);
}

PyObject *session_content(PyObject *object, PyObject *unused) {
    (void)unused;
    size_t size;
    const void *data = linnet_model_data(((session *)object)->model, &size);
    if (!data)
        return PyErr_Format(PyExc_OSError, "the model's file has changed since it was opened");
    return bytes_object(data, size);
}

PyObject *session_tensor(PyObject *object, PyObject *args) {
    session *self = (session *)object;
    Py_ssize_t subgraph, index;
    if (!PyArg_ParseTuple(args, "nn", &subgraph, &index))
        return NULL;
    const linnet_tensor *tensor = find_tensor(self, subgraph, index);
    if (!tensor)
        return NULL;
    static const linnet_quantization none;
    const linnet_quantization *given = linnet_tensor_quantization(tensor), *quantization = given ? given : &none;
    size_t declared_rank = 0;
    const int32_t *declared_dims = linnet_tensor_declared_dims(tensor, &declared_rank);
    self->views++; /* Making a tuple may collect garbage, and so run Python. */
    PyObject *description = Py_BuildValue(
        "NiNNNNii", text_object(linnet_tensor_name(tensor)), (int)linnet_tensor_type(tensor),
        int_tuple(linnet_tensor_dims(tensor), linnet_tensor_rank(tensor)), int_tuple(declared_dims, declared_rank),
        bytes_object(quantization->scales, quantization->count * sizeof(float)),
        bytes_object(quantization->zero_points, quantization->count * sizeof(int32_t)), (int)quantization->axis,
        (int)quantization->block_size);
    self->views--;
    return description;
}

static PyObject *describe_tensor_count(const session *self, size_t group, size_t subgraph) {
    (void)group;
    return PyLong_FromSize_t(linnet_model_tensor_count(self->model, subgraph));
}

PyObject *session_tensor_counts(PyObject *object, PyObject *unused) {
    (void)unused;
    const session *self = (session *)object;
    return describe_each(self, 0, linnet_model_subgraph_count(self->model), describe_tensor_count);
}

static PyObject *describe_node(const session *self, size_t subgraph, size_t index) {
    const linnet_node *node = linnet_model_node(self->model, subgraph, index);
    return Py_BuildValue("NNN", text_object(node->op), int_tuple(node->inputs, node->input_count),
                         int_tuple(node->outputs, node->output_count));
}

PyObject *session_nodes(PyObject *object, PyObject *args) {
    const session *self = (session *)object;
    Py_ssize_t subgraph;
    if (!PyArg_ParseTuple(args, "n", &subgraph))
        return NULL;
    return describe_each(self, (size_t)subgraph, linnet_model_node_count(self->model, (size_t)subgraph), describe_node);
}

PyObject *session_ports(PyObject *object, PyObject *args) {
    const session *self = (session *)object;
    Py_ssize_t subgraph;
    if (!PyArg_ParseTuple(args, "n", &subgraph))
        return NULL;
    size_t input_count, output_count;
    const int32_t *inputs = linnet_model_subgraph_inputs(self->model, (size_t)subgraph, &input_count);
    const int32_t *outputs = linnet_model_subgraph_outputs(self->model, (size_t)subgraph, &output_count);
    return Py_BuildValue("NN", int_tuple(inputs, input_count), int_tuple(outputs, output_count));
}

/* Entry 0 is the main one, and the file's signatures follow. */
static const linnet_signature *entry_at(const session *self, size_t entry) {
    return entry ? linnet_model_signature(self->model, entry - 1) : linnet_model_find_signature(self->model, NULL);
}

static PyObject *describe_input(const session *self, size_t entry, size_t index) {
    const linnet_signature *signature = entry_at(self, entry);
    return Py_BuildValue("Ni", text_object(signature->input_names[index]), (int)signature->inputs[index]);
}

static PyObject *describe_output(const session *self, size_t entry, size_t index) {
    const linnet_signature *signature = entry_at(self, entry);
    return Py_BuildValue("Ni", text_object(signature->output_names[index]), (int)signature->outputs[index]);
}

static PyObject *describe_entry(const session *self, size_t group, size_t entry) {
    (void)group;
    const linnet_signature *signature = entry_at(self, entry);
    return Py_BuildValue("NnNN", text_object(signature->key), (Py_ssize_t)signature->subgraph,
                         describe_each(self, entry, signature->input_count, describe_input),
                         describe_each(self, entry, signature->output_count, describe_output));
}

PyObject *session_signatures(PyObject *object, PyObject *unused) {
    (void)unused;
    const session *self = (session *)object;
    return describe_each(self, 0, 1 + linnet_model_signature_count(self->model), describe_entry);
}

enum { METADATA, PACKED_FILES };

static PyObject *describe_blob(const session *self, size_t group, size_t index) {
    const linnet_blob *blob =
        group == METADATA ? linnet_model_metadata(self->model, index) : linnet_model_file(self->model, index);
    return Py_BuildValue("NN", text_object(blob->name), bytes_object(blob->data, blob->size));
}

PyObject *session_metadata(PyObject *object, PyObject *unused) {
    (void)unused;
    const session *self = (session *)object;
    return describe_each(self, METADATA, linnet_model_metadata_count(self->model), describe_blob);
}

PyObject *session_files(PyObject *object, PyObject *unused) {
    (void)unused;
    const session *self = (session *)object;
    return describe_each(self, PACKED_FILES, linnet_model_file_count(self->model), describe_blob);
}

static PyObject *describe_part(const session *self, size_t group, size_t index) {
    (void)group;
    const linnet_part *part = linnet_model_part(self->model, index);
    return Py_BuildValue("sNn", part->kind, text_object(part->name), (Py_ssize_t)part->size);
}

PyObject *session_parts(PyObject *object, PyObject *unused) {
    (void)unused;
    const session *self = (session *)object;
    return describe_each(self, 0, linnet_model_part_count(self->model), describe_part);
}

PyObject *session_read_part(PyObject *object, PyObject *args) {
    const linnet_model *model = ((session *)object)->model;
    Py_ssize_t index;
    if (!PyArg_ParseTuple(args, "n", &index))
        return NULL;
    const linnet_part *part = linnet_model_part(model, (size_t)index);
    size_t size = part ? part->size : 0;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    linnet_error error;
    if (!bytes || linnet_model_read_part(model, (size_t)index, PyBytes_AsString(bytes), size, &error) == LINNET_OK)
        return bytes;
    Py_DECREF(bytes);
    return raise_error(PyExc_OSError, &error);
}

PyObject *session_normalization(PyObject *object, PyObject *args) {
    Py_ssize_t input;
    if (!PyArg_ParseTuple(args, "n", &input))
        return NULL;
    const linnet_normalization *rule = linnet_model_input_normalization(((session *)object)->model, (size_t)input);
    if (!rule)
        return Py_NewRef(Py_None);
    size_t size = rule->count * sizeof(float);
    return Py_BuildValue("NN", bytes_object(rule->mean, size), bytes_object(rule->std, size));
}

PyObject *session_labels(PyObject *object, PyObject *args) {
    Py_ssize_t output;
    if (!PyArg_ParseTuple(args, "n", &output))
        return NULL;
    const linnet_blob *labels = linnet_model_output_labels(((session *)object)->model, (size_t)output);
    if (!labels)
        return Py_NewRef(Py_None);
    label_list parsed;
    const char *problem = parse_labels(labels->data, labels->size, &parsed);
    PyObject *list = problem ? PyErr_Format(PyExc_ValueError, "cannot read the labels '%s': %s", labels->name, problem)
                             : PyList_New((Py_ssize_t)parsed.count);
    for (size_t i = 0; list && i < parsed.count; i++) {
        PyObject *name = text_object(parsed.names[i] ? parsed.names[i] : "");
        if (!name || PyList_SetItem(list, (Py_ssize_t)i, name) < 0)
            Py_CLEAR(list);
    }
    free_labels(&parsed);
    return list;
}

static PyObject *describe_step(const session *self, size_t group, size_t index) {
    (void)group;
    const linnet_step *step = linnet_runner_step(self->runner, index);
    return Py_BuildValue(
        "NNNnNKKKN", text_object(step->backend), text_object(step->kernel), text_object(step->fallback),
        (Py_ssize_t)step->subgraph, int_tuple(step->nodes, step->node_count), (unsigned long long)step->multiply_adds,
        (unsigned long long)step->bytes, (unsigned long long)step->nanoseconds, PyBool_FromLong(step->integer));
}

PyObject *session_steps(PyObject *object, PyObject *unused) {
    (void)unused;
    session *self = (session *)object;
    if (!check_idle(self))
        return NULL;
    self->views++; /* The list must not be planned anew while it is being copied. */
    PyObject *steps = describe_each(self, 0, self->runner ? linnet_runner_step_count(self->runner) : 0, describe_step);
    self->views--;
    return steps;
}

static PyObject *describe_option(const session *self, size_t group, size_t index) {
    (void)self, (void)group;
    const linnet_option_info *option = linnet_option_at(index);
    return Py_BuildValue("ssss", option->name, option->type, option->default_value, option->help);
}

PyObject *module_options(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return describe_each(NULL, 0, linnet_option_count(), describe_option);
}
