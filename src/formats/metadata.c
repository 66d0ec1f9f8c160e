/* Normalization, labels and the like, from the FlatBuffer that a model keeps under the name TFLITE_METADATA. */
#include "formats/flatbuffer.h"
#include "formats/tflite.h"

/* Fields and values of the metadata schema. */
enum { MODEL_NAME, MODEL_DESCRIPTION, MODEL_VERSION, MODEL_SUBGRAPHS, MODEL_AUTHOR, MODEL_LICENSE };
enum { SUBGRAPH_INPUTS = 2, SUBGRAPH_OUTPUTS };
enum { TENSOR_CONTENT = 3, TENSOR_PROCESS_UNITS, TENSOR_FILES = 6 };
enum { CONTENT_PROPERTIES = 0, PROPERTIES_AUDIO = 4, AUDIO_SAMPLE_RATE = 0 };
enum { UNIT_OPTIONS = 0, OPTIONS_NORMALIZATION = 1 };
enum { NORMALIZATION_MEAN, NORMALIZATION_STD };
enum { FILE_NAME, FILE_TYPE = 2 };
enum { TYPE_AXIS_LABELS = 2, TYPE_VALUE_LABELS };

const linnet_blob *ln_find_blob(const linnet_blob *blobs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(blobs[i].name, name) == 0)
            return &blobs[i];
    return NULL;
}

/* `count` floats: the vector's, or its only one repeated. */
static const float *read_floats(ln_fb_vector vector, size_t count, ln_arena *arena, linnet_error *err) {
    float *values = ln_arena_alloc(arena, count, sizeof(float), err);
    for (size_t i = 0; values && i < count; i++)
        memcpy(&values[i], vector.items + (vector.count > 1 ? i : 0) * sizeof(float), sizeof(float));
    return values;
}

static linnet_status read_normalization(ln_fb_table tensor, linnet_normalization *result, ln_arena *arena,
                                        linnet_error *err) {
    ln_fb_vector units = ln_fb_tables(tensor, TENSOR_PROCESS_UNITS);
    for (size_t i = 0; i < units.count; i++) {
        ln_fb_table options = ln_fb_union(ln_fb_table_at(units, i), UNIT_OPTIONS, OPTIONS_NORMALIZATION);
        ln_fb_vector mean = ln_fb_items(options, NORMALIZATION_MEAN, 4),
                     std = ln_fb_items(options, NORMALIZATION_STD, 4);
        if (mean.count != 1 && std.count != 1 && mean.count != std.count)
            continue;
        if (!mean.count || !std.count)
            continue;
        result->count = ln_max(mean.count, std.count);
        result->mean = read_floats(mean, result->count, arena, err);
        result->std = read_floats(std, result->count, arena, err);
        return result->mean && result->std ? LINNET_OK : LINNET_OUT_OF_MEMORY;
    }
    return LINNET_OK;
}

/* The first list of labels; later ones are translations. */
static const linnet_blob *find_labels(ln_fb_table tensor, const ln_extras *extras) {
    ln_fb_vector files = ln_fb_tables(tensor, TENSOR_FILES);
    for (size_t i = 0; i < files.count; i++) {
        ln_fb_table file = ln_fb_table_at(files, i);
        uint64_t type = ln_fb_uint(file, FILE_TYPE, 1);
        if (type != TYPE_AXIS_LABELS && type != TYPE_VALUE_LABELS)
            continue;
        const char *name = ln_fb_text(file, FILE_NAME);
        bool affordable = ln_fb_spend(tensor.fb, (uint64_t)extras->file_count * (1 + strlen(name) / 16));
        return affordable ? ln_find_blob(extras->files, extras->file_count, name) : NULL;
    }
    return NULL;
}

static uint32_t read_sample_rate(ln_fb_table tensor) {
    ln_fb_table audio = ln_fb_union(ln_fb_child(tensor, TENSOR_CONTENT), CONTENT_PROPERTIES, PROPERTIES_AUDIO);
    return (uint32_t)ln_fb_uint(audio, AUDIO_SAMPLE_RATE, 4);
}

static void read_properties(ln_fb_table root, ln_extras *extras) {
    static const struct {
        const char *key;
        unsigned field;
    } known[LN_PROPERTY_COUNT] = {{"name", MODEL_NAME},
                                  {"description", MODEL_DESCRIPTION},
                                  {"version", MODEL_VERSION},
                                  {"author", MODEL_AUTHOR},
                                  {"license", MODEL_LICENSE}};
    for (size_t i = 0; i < LN_COUNT(known); i++) {
        const char *text = ln_fb_text(root, known[i].field);
        if (*text)
            extras->properties[extras->property_count++] = (linnet_blob){known[i].key, text, strlen(text)};
    }
}

linnet_status ln_read_tensor_metadata(ln_extras *extras, ln_arena *arena, linnet_error *err) {
    const linnet_blob *blob = ln_find_blob(extras->metadata, extras->metadata_count, "TFLITE_METADATA");
    ln_fb fb = ln_fb_open(blob ? blob->data : NULL, blob ? blob->size : 0);
    if (!ln_fb_has_identifier(&fb, "M001"))
        return LINNET_OK;
    read_properties(ln_fb_root(&fb), extras);
    ln_fb_vector subgraphs = ln_fb_tables(ln_fb_root(&fb), MODEL_SUBGRAPHS);
    if (!subgraphs.count)
        return LINNET_OK;
    ln_fb_table subgraph = ln_fb_table_at(subgraphs, 0);
    ln_fb_vector inputs = ln_fb_tables(subgraph, SUBGRAPH_INPUTS), outputs = ln_fb_tables(subgraph, SUBGRAPH_OUTPUTS);
    linnet_normalization *normalizations;
    uint32_t *sample_rates;
    const linnet_blob **labels;
    LN_NEW(normalizations, arena, inputs.count, err);
    LN_NEW(sample_rates, arena, inputs.count, err);
    LN_NEW(labels, arena, outputs.count, err);
    for (size_t i = 0; i < inputs.count; i++) {
        LN_TRY(read_normalization(ln_fb_table_at(inputs, i), &normalizations[i], arena, err));
        sample_rates[i] = read_sample_rate(ln_fb_table_at(inputs, i));
    }
    for (size_t i = 0; i < outputs.count; i++)
        labels[i] = find_labels(ln_fb_table_at(outputs, i), extras);
    if (fb.damaged)
        return LINNET_OK;
    extras->normalizations = normalizations;
    extras->sample_rates = sample_rates;
    extras->labels = labels;
    extras->described_inputs = inputs.count;
    extras->described_outputs = outputs.count;
    return LINNET_OK;
}
