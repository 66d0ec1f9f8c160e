/* Where a file keeps a node's attributes: in one of the schema's tables of options, or in custom options. */
#ifndef LN_OPS_OPTIONS_H
#define LN_OPS_OPTIONS_H

/* clang-format off */
/* The members of the union BuiltinOptions, from 1 upwards. */
#define LN_BUILTIN_OPTIONS(X) \
    X(Conv2DOptions) X(DepthwiseConv2DOptions) X(ConcatEmbeddingsOptions) X(LSHProjectionOptions) X(Pool2DOptions) \
    X(SVDFOptions) X(RNNOptions) X(FullyConnectedOptions) X(SoftmaxOptions) X(ConcatenationOptions) X(AddOptions) \
    X(L2NormOptions) X(LocalResponseNormalizationOptions) X(LSTMOptions) X(ResizeBilinearOptions) X(CallOptions) \
    X(ReshapeOptions) X(SkipGramOptions) X(SpaceToDepthOptions) X(EmbeddingLookupSparseOptions) X(MulOptions) \
    X(PadOptions) X(GatherOptions) X(BatchToSpaceNDOptions) X(SpaceToBatchNDOptions) X(TransposeOptions) \
    X(ReducerOptions) X(SubOptions) X(DivOptions) X(SqueezeOptions) X(SequenceRNNOptions) X(StridedSliceOptions) \
    X(ExpOptions) X(TopKV2Options) X(SplitOptions) X(LogSoftmaxOptions) X(CastOptions) X(DequantizeOptions) \
    X(MaximumMinimumOptions) X(ArgMaxOptions) X(LessOptions) X(NegOptions) X(PadV2Options) X(GreaterOptions) \
    X(GreaterEqualOptions) X(LessEqualOptions) X(SelectOptions) X(SliceOptions) X(TransposeConvOptions) \
    X(SparseToDenseOptions) X(TileOptions) X(ExpandDimsOptions) X(EqualOptions) X(NotEqualOptions) X(ShapeOptions) \
    X(PowOptions) X(ArgMinOptions) X(FakeQuantOptions) X(PackOptions) X(LogicalOrOptions) X(OneHotOptions) \
    X(LogicalAndOptions) X(LogicalNotOptions) X(UnpackOptions) X(FloorDivOptions) X(SquareOptions) \
    X(ZerosLikeOptions) X(FillOptions) X(BidirectionalSequenceLSTMOptions) X(BidirectionalSequenceRNNOptions) \
    X(UnidirectionalSequenceLSTMOptions) X(FloorModOptions) X(RangeOptions) X(ResizeNearestNeighborOptions) \
    X(LeakyReluOptions) X(SquaredDifferenceOptions) X(MirrorPadOptions) X(AbsOptions) X(SplitVOptions) \
    X(UniqueOptions) X(ReverseV2Options) X(AddNOptions) X(GatherNdOptions) X(CosOptions) X(WhereOptions) \
    X(RankOptions) X(ReverseSequenceOptions) X(MatrixDiagOptions) X(QuantizeOptions) X(MatrixSetDiagOptions) \
    X(HardSwishOptions) X(IfOptions) X(WhileOptions) X(DepthToSpaceOptions) X(NonMaxSuppressionV4Options) \
    X(NonMaxSuppressionV5Options) X(ScatterNdOptions) X(SelectV2Options) X(DensifyOptions) X(SegmentSumOptions) \
    X(BatchMatMulOptions) X(CumsumOptions) X(CallOnceOptions) X(BroadcastToOptions) X(Rfft2dOptions) \
    X(Conv3DOptions) X(HashtableOptions) X(HashtableFindOptions) X(HashtableImportOptions) X(HashtableSizeOptions) \
    X(VarHandleOptions) X(ReadVariableOptions) X(AssignVariableOptions) X(RandomOptions) X(BucketizeOptions) \
    X(GeluOptions) X(DynamicUpdateSliceOptions) X(UnsortedSegmentProdOptions) X(UnsortedSegmentMaxOptions) \
    X(UnsortedSegmentMinOptions) X(UnsortedSegmentSumOptions) X(ATan2Options) X(SignOptions) X(BitcastOptions) \
    X(BitwiseXorOptions) X(RightShiftOptions)

/* The same for BuiltinOptions2. */
#define LN_BUILTIN_OPTIONS_2(X) \
    X(StablehloConcatenateOptions) X(StablehloBroadcastInDimOptions) X(StablehloSliceOptions) \
    X(StablehloConvolutionOptions) X(StablehloCustomCallOptions) X(StablehloReduceOptions) \
    X(StablehloScatterOptions) X(StablehloCompareOptions) X(StablehloDynamicSliceOptions) X(StablehloPadOptions) \
    X(StablehloIotaOptions) X(StablehloDotGeneralOptions) X(StablehloReduceWindowOptions) X(StablehloSortOptions) \
    X(StablehloWhileOptions) X(StablehloGatherOptions) X(StablehloTransposeOptions) X(DilateOptions) \
    X(StablehloRngBitGeneratorOptions) X(ReduceWindowOptions) X(StableHLOCompositeOptions) \
    X(StablehloShiftLeftOptions) X(StablehloCaseOptions)

/* What the .circle format adds to BuiltinOptions, from 254 downwards. */
#define LN_CIRCLE_OPTIONS(X) \
    X(InstanceNormOptions) X(BCQFullyConnectedOptions) X(BCQGatherOptions) X(GRUOptions) X(RmsNormOptions) \
    X(RoPEOptions) X(RunModelOptions) X(AttentionOptions)

#define LN_OPTIONS_TABLE(name) LN_##name,
typedef enum ln_options_kind {
    LN_NO_OPTIONS,
    LN_BUILTIN_OPTIONS(LN_OPTIONS_TABLE)
    LN_BUILTIN_OPTIONS_2(LN_OPTIONS_TABLE)
    LN_CIRCLE_OPTIONS(LN_OPTIONS_TABLE)
    /* Custom options: a FlexBuffers map, by name. */
    LN_OPTIONS_FLEX,
    /* Custom options: little-endian 32-bit words, in the order of the operator's attributes. */
    LN_OPTIONS_WORDS
} ln_options_kind;
#undef LN_OPTIONS_TABLE
/* clang-format on */

#endif
