/* What a model's file holds apart from its nodes: inputs and outputs, signatures, metadata and weights. */
#include "base/job.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/rows.h"
#include "base/scope.h"
#include "base/utf8.h"
#include "common/labels.h"
#include "inspect/inspect.h"

enum { LONGEST_SHOWN_TEXT = 200 };

static json_t *json_floats(const float *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        append(list, json_measure(values[i]));
    return list;
}

static json_t *describe_port(const linnet_tensor *tensor, const linnet_tensor *original, const char *name) {
    size_t rank;
    const int32_t *declared = linnet_tensor_declared_dims(original, &rank);
    json_t *port = json_tensor(tensor, name);
    put(port, "declared_shape", json_shape(declared, rank));
    put(port, "tensor", json_size(linnet_tensor_index(tensor)));
    put(port, "tensor_name", json_name(linnet_tensor_name(tensor)));
    return port;
}

static void add_input_metadata(json_t *port, const linnet_model *model, size_t position) {
    const linnet_normalization *stated = linnet_model_input_normalization(model, position);
    if (stated)
        put(port, "normalization",
            json_pack("{s:o, s:o}", "mean", json_floats(stated->mean, stated->count), "std",
                      json_floats(stated->std, stated->count)));
    if (linnet_model_input_sample_rate(model, position))
        put(port, "sample_rate", json_size(linnet_model_input_sample_rate(model, position)));
}

static void add_output_metadata(json_t *port, const linnet_model *model, size_t position) {
    const linnet_blob *packed = linnet_model_output_labels(model, position);
    if (!packed)
        return;
    label_list labels;
    size_t count = parse_labels(packed->data, packed->size, &labels) ? 0 : labels.count;
    free_labels(&labels);
    put(port, "labels", json_pack("{s:o, s:o}", "file", json_name(packed->name), "count", json_size(count)));
}

static void add_ports(json_t *entry, const job *self) {
    for (side which = INPUT; which <= OUTPUT; which++) {
        json_t *ports = json_array();
        put(entry, which == INPUT ? "inputs" : "outputs", ports);
        for (size_t i = 0; i < port_count(self, which); i++) {
            const linnet_tensor *tensor = port_tensor(self, which, i);
            const linnet_tensor *original =
                linnet_model_tensor(self->model, self->entry->subgraph, linnet_tensor_index(tensor));
            bool is_open = which == OUTPUT && self->runner && linnet_runner_output_is_dynamic(self->runner, i);
            json_t *port =
                append(ports, describe_port(is_open ? original : tensor, original, port_name(self, which, i)));
            (which == INPUT ? add_input_metadata : add_output_metadata)(port, self->model,
                                                                        main_position(self, which, i));
            if (is_open)
                put(port, "known_after_run", json_true());
        }
    }
}

static json_t *describe_signatures(const job *self) {
    json_t *signatures = json_array();
    for (size_t i = 0; i < linnet_model_signature_count(self->model); i++) {
        const linnet_signature *entry = linnet_model_signature(self->model, i);
        json_t *signature =
            json_pack("{s:o, s:o}", "key", json_name(entry->key), "subgraph", json_size(entry->subgraph));
        add_ports(append(signatures, signature), &(job){.model = self->model, .entry = entry, .signature = entry->key});
    }
    return signatures;
}

/* Some buffers are text padded with NULs, such as "min_runtime_version". */
static json_t *describe_blob(const linnet_blob *blob) {
    json_t *entry = json_pack("{s:o, s:o}", "name", json_name(blob->name), "bytes", json_size(blob->size));
    const char *text = blob->data;
    size_t length = blob->size;
    while (length && (text[length - 1] == '\0' || text[length - 1] == '\n'))
        length--;
    bool is_text = length && length <= LONGEST_SHOWN_TEXT && is_utf8(text, length);
    for (size_t i = 0; is_text && i < length; i++)
        is_text = (unsigned char)text[i] >= ' ';
    if (is_text)
        put(entry, "text", json_text(text, length));
    return entry;
}

static json_t *describe_blobs(const linnet_model *model, const linnet_blob *(*blob_at)(const linnet_model *, size_t)) {
    json_t *blobs = json_array();
    for (size_t i = 0; blob_at(model, i); i++)
        append(blobs, describe_blob(blob_at(model, i)));
    return blobs;
}

static json_t *describe_properties(const linnet_model *model) {
    static const char *const keys[] = {"name", "description", "version", "author", "license"};
    json_t *properties = json_object();
    for (size_t i = 0; i < COUNT(keys); i++)
        if (linnet_model_property(model, keys[i]))
            put(properties, keys[i], json_name(linnet_model_property(model, keys[i])));
    return properties;
}

static json_t *describe_parts(const linnet_model *model) {
    json_t *parts = json_array();
    const linnet_part *part;
    for (size_t i = 0; (part = linnet_model_part(model, i)); i++)
        append(parts, json_pack("{s:s, s:o, s:o}", "kind", part->kind, "name", json_name(part->name), "bytes",
                                json_size(part->size)));
    return parts;
}

/* By type. Tensors that share a buffer count once. */
static json_t *describe_weights(const linnet_model *model) {
    json_t *weights = json_object(), *counted = json_temporary(json_object());
    for (size_t s = 0; s < linnet_model_subgraph_count(model); s++)
        for (size_t i = 0; i < linnet_model_tensor_count(model, s); i++) {
            const linnet_tensor *tensor = linnet_model_tensor(model, s, i);
            const char *address = format_text("%ju", (uintmax_t)linnet_tensor_constant_id(tensor)),
                       *type = linnet_type_name(linnet_tensor_type(tensor));
            if (!linnet_tensor_is_constant(tensor) || !linnet_tensor_byte_size(tensor) || at(counted, address))
                continue;
            put(counted, address, json_true());
            uint64_t elements =
                (uint64_t)number_at(at(weights, type), "elements") + linnet_tensor_element_count(tensor);
            uint64_t bytes = (uint64_t)number_at(at(weights, type), "bytes") + linnet_tensor_byte_size(tensor);
            put(weights, type, json_pack("{s:o, s:o}", "elements", json_size(elements), "bytes", json_size(bytes)));
        }
    return weights;
}

void add_contents(json_t *report, const job *self) {
    put(report, "file_bytes", json_size(self->file_bytes));
    put(report, "parts", describe_parts(self->model));
    put(report, "description", json_name(linnet_model_description(self->model)));
    put(report, "properties", describe_properties(self->model));
    put(report, "metadata", describe_blobs(self->model, linnet_model_metadata));
    put(report, "files", describe_blobs(self->model, linnet_model_file));
    put(report, "subgraph_count", json_size(linnet_model_subgraph_count(self->model)));
    for (size_t s = 0; s < linnet_model_subgraph_count(self->model); s++)
        add_count(report, "node_count", (double)linnet_model_node_count(self->model, s));
    put(report, "subgraph", json_size(self->entry->subgraph));
    add_ports(report, self);
    put(report, "signatures", describe_signatures(self));
    put(report, "weights", describe_weights(self->model));
}
