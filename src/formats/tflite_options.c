/* A node's table of options. Each field in it becomes an attribute, cannot change a result, or has the node refused. */
#include "formats/attrs.h"
#include "formats/flexbuffer.h"
#include "formats/tflite_reader.h"

#define NAME(table) #table,
static const char *const table_names[] = {NULL,
                                          LN_BUILTIN_OPTIONS(NAME) LN_BUILTIN_OPTIONS_2(NAME) LN_CIRCLE_OPTIONS(NAME)};
#undef NAME

/* The fields of each table that has any, in the schema's order. */
#define FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})
static const char *const *const table_fields[LN_COUNT(table_names)] = {
    [LN_Conv2DOptions] = FIELDS("padding", "stride_w", "stride_h", "fused_activation_function", "dilation_w_factor",
                                "dilation_h_factor", "quantized_bias_type"),
    [LN_DepthwiseConv2DOptions] = FIELDS("padding", "stride_w", "stride_h", "depth_multiplier",
                                         "fused_activation_function", "dilation_w_factor", "dilation_h_factor"),
    [LN_ConcatEmbeddingsOptions] = FIELDS("num_channels", "num_columns_per_channel", "embedding_dim_per_channel"),
    [LN_LSHProjectionOptions] = FIELDS("type"),
    [LN_Pool2DOptions] =
        FIELDS("padding", "stride_w", "stride_h", "filter_width", "filter_height", "fused_activation_function"),
    [LN_SVDFOptions] = FIELDS("rank", "fused_activation_function", "asymmetric_quantize_inputs"),
    [LN_RNNOptions] = FIELDS("fused_activation_function", "asymmetric_quantize_inputs"),
    [LN_FullyConnectedOptions] = FIELDS("fused_activation_function", "weights_format", "keep_num_dims",
                                        "asymmetric_quantize_inputs", "quantized_bias_type", "quant_spec"),
    [LN_SoftmaxOptions] = FIELDS("beta"),
    [LN_ConcatenationOptions] = FIELDS("axis", "fused_activation_function"),
    [LN_AddOptions] = FIELDS("fused_activation_function", "pot_scale_int16"),
    [LN_L2NormOptions] = FIELDS("fused_activation_function"),
    [LN_LocalResponseNormalizationOptions] = FIELDS("radius", "bias", "alpha", "beta"),
    [LN_LSTMOptions] =
        FIELDS("fused_activation_function", "cell_clip", "proj_clip", "kernel_type", "asymmetric_quantize_inputs"),
    [LN_ResizeBilinearOptions] = FIELDS("new_height", "new_width", "align_corners", "half_pixel_centers"),
    [LN_CallOptions] = FIELDS("subgraph"),
    [LN_ReshapeOptions] = FIELDS("new_shape"),
    [LN_SkipGramOptions] = FIELDS("ngram_size", "max_skip_size", "include_all_ngrams"),
    [LN_SpaceToDepthOptions] = FIELDS("block_size"),
    [LN_EmbeddingLookupSparseOptions] = FIELDS("combiner"),
    [LN_MulOptions] = FIELDS("fused_activation_function"),
    [LN_GatherOptions] = FIELDS("axis", "batch_dims"),
    [LN_ReducerOptions] = FIELDS("keep_dims"),
    [LN_SubOptions] = FIELDS("fused_activation_function", "pot_scale_int16"),
    [LN_DivOptions] = FIELDS("fused_activation_function"),
    [LN_SqueezeOptions] = FIELDS("squeeze_dims"),
    [LN_SequenceRNNOptions] = FIELDS("time_major", "fused_activation_function", "asymmetric_quantize_inputs"),
    [LN_StridedSliceOptions] =
        FIELDS("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"),
    [LN_SplitOptions] = FIELDS("num_splits"),
    [LN_CastOptions] = FIELDS("in_data_type", "out_data_type"),
    [LN_ArgMaxOptions] = FIELDS("output_type"),
    [LN_TransposeConvOptions] =
        FIELDS("padding", "stride_w", "stride_h", "fused_activation_function", "quantized_bias_type"),
    [LN_SparseToDenseOptions] = FIELDS("validate_indices"),
    [LN_ShapeOptions] = FIELDS("out_type"),
    [LN_ArgMinOptions] = FIELDS("output_type"),
    [LN_FakeQuantOptions] = FIELDS("min", "max", "num_bits", "narrow_range"),
    [LN_PackOptions] = FIELDS("values_count", "axis"),
    [LN_OneHotOptions] = FIELDS("axis"),
    [LN_UnpackOptions] = FIELDS("num", "axis"),
    [LN_BidirectionalSequenceLSTMOptions] = FIELDS("fused_activation_function", "cell_clip", "proj_clip",
                                                   "merge_outputs", "time_major", "asymmetric_quantize_inputs"),
    [LN_BidirectionalSequenceRNNOptions] =
        FIELDS("time_major", "fused_activation_function", "merge_outputs", "asymmetric_quantize_inputs"),
    [LN_UnidirectionalSequenceLSTMOptions] = FIELDS("fused_activation_function", "cell_clip", "proj_clip", "time_major",
                                                    "asymmetric_quantize_inputs", "diagonal_recurrent_tensors"),
    [LN_ResizeNearestNeighborOptions] = FIELDS("align_corners", "half_pixel_centers"),
    [LN_LeakyReluOptions] = FIELDS("alpha"),
    [LN_MirrorPadOptions] = FIELDS("mode"),
    [LN_SplitVOptions] = FIELDS("num_splits"),
    [LN_UniqueOptions] = FIELDS("idx_out_type"),
    [LN_ReverseSequenceOptions] = FIELDS("seq_dim", "batch_dim"),
    [LN_IfOptions] = FIELDS("then_subgraph_index", "else_subgraph_index"),
    [LN_WhileOptions] = FIELDS("cond_subgraph_index", "body_subgraph_index"),
    [LN_DepthToSpaceOptions] = FIELDS("block_size"),
    [LN_BatchMatMulOptions] = FIELDS("adj_x", "adj_y", "asymmetric_quantize_inputs"),
    [LN_CumsumOptions] = FIELDS("exclusive", "reverse"),
    [LN_CallOnceOptions] = FIELDS("init_subgraph_index"),
    [LN_Conv3DOptions] = FIELDS("padding", "stride_d", "stride_w", "stride_h", "fused_activation_function",
                                "dilation_d_factor", "dilation_w_factor", "dilation_h_factor"),
    [LN_HashtableOptions] = FIELDS("table_id", "key_dtype", "value_dtype"),
    [LN_VarHandleOptions] = FIELDS("container", "shared_name"),
    [LN_RandomOptions] = FIELDS("seed", "seed2"),
    [LN_BucketizeOptions] = FIELDS("boundaries"),
    [LN_GeluOptions] = FIELDS("approximate"),
    [LN_StablehloConcatenateOptions] = FIELDS("dimension"),
    [LN_StablehloBroadcastInDimOptions] = FIELDS("broadcast_dimensions"),
    [LN_StablehloSliceOptions] = FIELDS("start_indices", "limit_indices", "strides"),
    [LN_StablehloConvolutionOptions] =
        FIELDS("window_strides", "padding", "lhs_dilation", "rhs_dilation", "window_reversal", "input_batch_dimension",
               "input_feature_dimension", "input_spatial_dimensions", "kernel_input_feature_dimension",
               "kernel_output_feature_dimension", "kernel_spatial_dimensions", "output_batch_dimension",
               "output_feature_dimension", "output_spatial_dimensions", "feature_group_count", "batch_group_count",
               "precision_config"),
    [LN_StablehloCustomCallOptions] = FIELDS("call_target_name", "has_side_effect", "backend_config", "api_version",
                                             "called_computations", "custom_attributes"),
    [LN_StablehloReduceOptions] = FIELDS("dimensions", "body_subgraph_index"),
    [LN_StablehloScatterOptions] =
        FIELDS("indices_are_sorted", "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims",
               "index_vector_dim", "unique_indices", "update_computation_subgraph_index"),
    [LN_StablehloCompareOptions] = FIELDS("comparison_direction", "compare_type"),
    [LN_StablehloDynamicSliceOptions] = FIELDS("slice_sizes"),
    [LN_StablehloPadOptions] = FIELDS("edge_padding_low", "edge_padding_high", "interior_padding"),
    [LN_StablehloIotaOptions] = FIELDS("iota_dimension"),
    [LN_StablehloDotGeneralOptions] =
        FIELDS("lhs_batching_dimensions", "rhs_batching_dimensions", "lhs_contracting_dimensions",
               "rhs_contracting_dimensions", "precision_config"),
    [LN_StablehloReduceWindowOptions] = FIELDS("window_dimensions", "window_strides", "base_dilations",
                                               "window_dilations", "padding", "body_subgraph_index"),
    [LN_StablehloSortOptions] = FIELDS("dimension", "is_stable", "comparator_subgraph_index"),
    [LN_StablehloWhileOptions] = FIELDS("cond_subgraph_index", "body_subgraph_index"),
    [LN_StablehloGatherOptions] = FIELDS("offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim",
                                         "slice_sizes", "indices_are_sorted"),
    [LN_StablehloTransposeOptions] = FIELDS("permutation"),
    [LN_StablehloRngBitGeneratorOptions] = FIELDS("algorithm"),
    [LN_ReduceWindowOptions] = FIELDS("reduce_function"),
    [LN_StableHLOCompositeOptions] = FIELDS("name", "decomposition_subgraph_index", "composite_attributes",
                                            "composite_attributes_format", "version"),
    [LN_StablehloCaseOptions] = FIELDS("branch_subgraph_indices"),
    [LN_InstanceNormOptions] = FIELDS("epsilon", "fused_activation_function"),
    [LN_BCQFullyConnectedOptions] = FIELDS("weights_hidden_size", "fused_activation_function"),
    [LN_BCQGatherOptions] = FIELDS("input_hidden_size", "axis"),
    [LN_GRUOptions] = FIELDS("fused_activation_function", "return_sequences", "time_major"),
    [LN_RmsNormOptions] = FIELDS("epsilon"),
    [LN_RoPEOptions] = FIELDS("mode"),
    [LN_RunModelOptions] = FIELDS("location", "signature"),
};

/* The fields that no operator reads, because they cannot change a result. */
static const struct {
    ln_options_kind table;
    const char *field;
} inert_fields[] = {
    /* They repeat the type or the number of the node's tensors. */
    {LN_ArgMaxOptions, "output_type"},
    {LN_ArgMinOptions, "output_type"},
    {LN_CastOptions, "in_data_type"},
    {LN_CastOptions, "out_data_type"},
    {LN_ShapeOptions, "out_type"},
    {LN_UniqueOptions, "idx_out_type"},
    {LN_PackOptions, "values_count"},
    {LN_UnpackOptions, "num"},
    {LN_SplitOptions, "num_splits"},
    {LN_SplitVOptions, "num_splits"},
    /* They choose among LiteRT's ways to approach the same real value: a narrower sum, or shifts for multipliers. */
    {LN_Conv2DOptions, "quantized_bias_type"},
    {LN_FullyConnectedOptions, "quantized_bias_type"},
    {LN_TransposeConvOptions, "quantized_bias_type"},
    {LN_AddOptions, "pot_scale_int16"},
    {LN_SubOptions, "pot_scale_int16"},
    /* They make promises about indices, on which Linnet does not rely. */
    {LN_SparseToDenseOptions, "validate_indices"},
    {LN_StablehloGatherOptions, "indices_are_sorted"},
    {LN_StablehloScatterOptions, "indices_are_sorted"},
    {LN_StablehloScatterOptions, "unique_indices"},
    /* They describe a composite, whose meaning is its subgraph. */
    {LN_StableHLOCompositeOptions, "composite_attributes"},
    {LN_StableHLOCompositeOptions, "composite_attributes_format"},
    {LN_StableHLOCompositeOptions, "version"},
    /* The schema has withdrawn them. The size is an input. */
    {LN_ResizeBilinearOptions, "new_height"},
    {LN_ResizeBilinearOptions, "new_width"},
};

static bool is_inert(ln_options_kind table, const char *field) {
    for (size_t i = 0; i < LN_COUNT(inert_fields); i++)
        if (inert_fields[i].table == table && strcmp(inert_fields[i].field, field) == 0)
            return true;
    return false;
}

/* LN_NO_OPTIONS for a member that is newer than the reader. */
static ln_options_kind find_table(const ln_reader *r, size_t union_field, size_t member) {
    enum { LAST_CIRCLE_MEMBER = 254, FIRST_OF_2 = LN_StablehloConcatenateOptions };
    enum { FIRST_OF_CIRCLE = LN_InstanceNormOptions, CIRCLE_COUNT = LN_OPTIONS_FLEX - LN_InstanceNormOptions };
    if (union_field == OPERATOR_BUILTIN_OPTIONS2_TYPE)
        return member <= FIRST_OF_CIRCLE - FIRST_OF_2 ? (ln_options_kind)(FIRST_OF_2 + member - 1) : LN_NO_OPTIONS;
    if (r->circle && LAST_CIRCLE_MEMBER - member < CIRCLE_COUNT)
        return (ln_options_kind)(FIRST_OF_CIRCLE + LAST_CIRCLE_MEMBER - member);
    return member < FIRST_OF_2 ? (ln_options_kind)member : LN_NO_OPTIONS;
}

/* A quant_spec names other arithmetic for the product, such as inputs of 4 bits. Linnet has none of these. */
static linnet_status refuse_quant_spec(ln_reader *r, ln_fb_vector bytes) {
    if (!bytes.count)
        return LINNET_OK;
    ln_flex map = ln_flex_root(bytes.items, bytes.count), name = ln_flex_find(&map, "spec");
    if (name.kind != LN_FLEX_BYTES)
        return ln_fail(r->err, LINNET_UNSUPPORTED, "it has a quant_spec without a name");
    return ln_fail(r->err, LINNET_UNSUPPORTED, "it has the quant_spec '%.*s', which Linnet lacks",
                   (int)ln_min(name.count, 60), (const char *)name.items);
}

static linnet_status read_fields(ln_reader *r, ln_options_kind kind, ln_fb_table table, const ln_op *op, void *attrs) {
    size_t field = 0;
    for (; table_fields[kind] && table_fields[kind][field]; field++) {
        const char *name = table_fields[kind][field];
        if (!ln_fb_field(table, field, 1))
            continue;
        const ln_attr *attr = kind == op->options ? ln_find_attr(op, name) : NULL;
        if (attr)
            LN_TRY(ln_read_table_attr(attr, attrs, table, field, r->arena, r->err));
        else if (strcmp(name, "quant_spec") == 0)
            LN_TRY(refuse_quant_spec(r, ln_fb_items(table, field, 1)));
        else if (!is_inert(kind, name))
            return ln_fail(r->err, LINNET_UNSUPPORTED, "it sets %s of %s, which is no attribute of this operator", name,
                           table_names[kind]);
    }
    return ln_refuse_newer_fields(r, table, table_names[kind], field);
}

static linnet_status read_union(ln_reader *r, ln_fb_table entry, size_t union_field, const char *union_name,
                                const ln_op *op, void *attrs) {
    size_t member = (size_t)ln_fb_uint(entry, union_field, 1);
    if (!member)
        return LINNET_OK;
    ln_options_kind kind = find_table(r, union_field, member);
    if (kind == LN_NO_OPTIONS)
        return ln_refuse_newer(r, "member", member, union_name);
    return read_fields(r, kind, ln_fb_child(entry, union_field + 1), op, attrs);
}

linnet_status ln_read_options(ln_reader *r, ln_fb_table entry, const ln_op *op, void *attrs) {
    LN_TRY(read_union(r, entry, OPERATOR_BUILTIN_OPTIONS_TYPE, "BuiltinOptions", op, attrs));
    return read_union(r, entry, OPERATOR_BUILTIN_OPTIONS2_TYPE, "BuiltinOptions2", op, attrs);
}
