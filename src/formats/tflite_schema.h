/* The tables of LiteRT 2.4.1's schema, apart from options: the fields of each in order, and then their number.
 *
 * The reader refuses any later field, since it cannot know what that would change. A comment names the fields that it
 * passes over because they cannot change a result. */
#ifndef LN_FORMATS_TFLITE_SCHEMA_H
#define LN_FORMATS_TFLITE_SCHEMA_H

/* Not read: metadata_buffer; and external_buffer_groups, which only names files. */
enum Model {
    MODEL_VERSION,
    MODEL_OPERATOR_CODES,
    MODEL_SUBGRAPHS,
    MODEL_DESCRIPTION,
    MODEL_BUFFERS,
    MODEL_METADATA_BUFFER,
    MODEL_METADATA,
    MODEL_SIGNATURE_DEFS,
    MODEL_EXTERNAL_BUFFER_GROUPS,
    MODEL_EXTERNAL_BUFFERS,
    MODEL_FIELDS
};

enum Buffer { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE, BUFFER_FIELDS };

enum ExternalBuffer {
    EXTERNAL_ID,
    EXTERNAL_GROUP,
    EXTERNAL_OFFSET,
    EXTERNAL_LENGTH,
    EXTERNAL_PACKING,
    EXTERNAL_FIELDS
};

enum OperatorCode {
    OPCODE_DEPRECATED_BUILTIN_CODE,
    OPCODE_CUSTOM_CODE,
    OPCODE_VERSION,
    OPCODE_BUILTIN_CODE,
    OPCODE_FIELDS
};

/* Not read: name and debug_metadata_index. */
enum SubGraph {
    SUBGRAPH_TENSORS,
    SUBGRAPH_INPUTS,
    SUBGRAPH_OUTPUTS,
    SUBGRAPH_OPERATORS,
    SUBGRAPH_NAME,
    SUBGRAPH_DEBUG_METADATA_INDEX,
    SUBGRAPH_FIELDS
};

/* Not read: debug_metadata_index; and mutating_variable_inputs, which repeats the tensors' is_variable. The custom
 * options of a builtin operator have no meaning. */
enum Operator {
    OPERATOR_OPCODE_INDEX,
    OPERATOR_INPUTS,
    OPERATOR_OUTPUTS,
    OPERATOR_BUILTIN_OPTIONS_TYPE,
    OPERATOR_BUILTIN_OPTIONS,
    OPERATOR_CUSTOM_OPTIONS,
    OPERATOR_CUSTOM_OPTIONS_FORMAT,
    OPERATOR_MUTATING_VARIABLE_INPUTS,
    OPERATOR_INTERMEDIATES,
    OPERATOR_LARGE_CUSTOM_OPTIONS_OFFSET,
    OPERATOR_LARGE_CUSTOM_OPTIONS_SIZE,
    OPERATOR_BUILTIN_OPTIONS2_TYPE,
    OPERATOR_BUILTIN_OPTIONS2,
    OPERATOR_DEBUG_METADATA_INDEX,
    OPERATOR_FIELDS
};

/* Not read: has_rank, since shapes are inferred; and variant_tensors, since no operator looks inside a variant.
 * Sparsity describes stored values, so it has no meaning on a tensor without any. */
enum Tensor {
    TENSOR_SHAPE,
    TENSOR_TYPE,
    TENSOR_BUFFER,
    TENSOR_NAME,
    TENSOR_QUANTIZATION,
    TENSOR_IS_VARIABLE,
    TENSOR_SPARSITY,
    TENSOR_SHAPE_SIGNATURE,
    TENSOR_HAS_RANK,
    TENSOR_VARIANT_TENSORS,
    TENSOR_EXTERNAL_BUFFER,
    TENSOR_FIELDS
};

/* Not read: min and max, from which the converter made the scales. */
enum QuantizationParameters {
    QUANT_MIN,
    QUANT_MAX,
    QUANT_SCALE,
    QUANT_ZERO_POINT,
    QUANT_DETAILS_TYPE,
    QUANT_DETAILS,
    QUANT_QUANTIZED_DIMENSION,
    QUANT_FIELDS
};

enum BlockwiseQuantization {
    BLOCKWISE_SCALES,
    BLOCKWISE_ZERO_POINTS,
    BLOCKWISE_BLOCK_SIZE,
    BLOCKWISE_BLOCK_SHAPE,
    BLOCKWISE_FIELDS
};

enum MultiAxisQuantization {
    MULTI_AXIS_SCALES,
    MULTI_AXIS_ZERO_POINTS,
    MULTI_AXIS_BLOCK_SIZE,
    MULTI_AXIS_QUANTIZED_DIMENSIONS,
    MULTI_AXIS_FIELDS
};

enum SparsityParameters { SPARSITY_TRAVERSAL_ORDER, SPARSITY_BLOCK_MAP, SPARSITY_DIM_METADATA, SPARSITY_FIELDS };

enum DimensionMetadata {
    LEVEL_FORMAT,
    LEVEL_DENSE_SIZE,
    LEVEL_ARRAY_SEGMENTS_TYPE,
    LEVEL_ARRAY_SEGMENTS,
    LEVEL_ARRAY_INDICES_TYPE,
    LEVEL_ARRAY_INDICES,
    LEVEL_FIELDS
};

/* Uint16Vector and Uint8Vector are alike. */
enum Int32Vector { INDEX_VECTOR_VALUES, INDEX_VECTOR_FIELDS };

/* Not read: the tag, which the schema has withdrawn. */
enum SignatureDef {
    SIGNATURE_INPUTS,
    SIGNATURE_OUTPUTS,
    SIGNATURE_SIGNATURE_KEY,
    SIGNATURE_DEPRECATED_TAG,
    SIGNATURE_SUBGRAPH_INDEX,
    SIGNATURE_FIELDS
};

enum TensorMap { TENSOR_MAP_NAME, TENSOR_MAP_TENSOR_INDEX, TENSOR_MAP_FIELDS };

/* A model runs without its metadata, so here later fields are passed over too. */
enum Metadata { METADATA_NAME, METADATA_BUFFER, METADATA_FIELDS };

/* The members of the union QuantizationDetails. */
enum { DETAILS_NONE, DETAILS_CUSTOM, DETAILS_BLOCKWISE, DETAILS_MULTI_AXIS };

/* Where ONE's .circle format, as of its schema 0.10, differs. */
enum { CIRCLE_MODEL_FIELDS = MODEL_SIGNATURE_DEFS + 1, CIRCLE_BLOCKWISE_FIELDS = BLOCKWISE_BLOCK_SIZE + 1 };
enum { CIRCLE_SUBGRAPH_DATA_FORMAT = SUBGRAPH_NAME + 1, CIRCLE_SUBGRAPH_DEBUG_METADATA_INDEX, CIRCLE_SUBGRAPH_FIELDS };
enum { CIRCLE_TENSOR_COMPRESSION_TYPE = TENSOR_EXTERNAL_BUFFER };
enum { CIRCLE_DETAILS_MX = DETAILS_CUSTOM + 1, CIRCLE_DETAILS_BLOCKWISE };

#endif
