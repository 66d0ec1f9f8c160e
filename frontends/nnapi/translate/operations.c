/* Every kind of operation: first the lists of operands that kinds share, and then the kinds by their codes. */
#include "translate/signature.h"

/* An entry that does not give its presence is LISTED. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* clang-format off */
#define LIST(...) (const parameter[]){__VA_ARGS__, {0}}

/* ---- Element-wise operations ---- */

static const signature unary = {
    .inputs[0] = LIST({"input", MAIN}),
    .outputs = LIST({"output", MAIN})};
static const signature binary = {
    .inputs[0] = LIST({"left", MAIN}, {"right", MAIN}),
    .outputs = LIST({"output", MAIN})};
static const signature fused_binary = {
    .inputs[0] = LIST({"left", MAIN}, {"right", MAIN}, {"activation", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature comparison = {
    .inputs[0] = LIST({"left", MAIN}, {"right", MAIN}),
    .outputs = LIST({"output", BOOL_TENSOR})};
static const signature prelu = {
    .inputs[0] = LIST({"input", MAIN}, {"alpha", MAIN}),
    .outputs = LIST({"output", MAIN})};
static const signature elu = {
    .inputs[0] = LIST({"input", MAIN}, {"alpha", REAL_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature selection = {
    .inputs[0] = LIST({"condition", BOOL_TENSOR}, {"if_true", MAIN}, {"if_false", MAIN}),
    .outputs = LIST({"output", MAIN})};
static const signature cast = {
    .inputs[0] = LIST({"input", MAIN}),
    .outputs = LIST({"output", TENSOR})};
static const signature quantize = {
    .inputs[0] = LIST({"input", MAIN}),
    .outputs = LIST({"output", BYTE_TENSOR})};
static const signature dequantize = {
    .inputs[0] = LIST({"input", MAIN}),
    .outputs = LIST({"output", REAL_TENSOR})};

/* ---- Products, reductions and normalizations ---- */

static const signature fully_connected = {
    .inputs[0] = LIST({"input", MAIN}, {"weights", WEIGHTS}, {"bias", BIAS}, {"activation", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature batch_matmul = {
    .inputs[0] = LIST({"left", MAIN}, {"right", MAIN}, {"transpose_left", BOOL_SCALAR, OPTIONAL},
                      {"transpose_right", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature mean = {
    .inputs[0] = LIST({"input", MAIN}, {"axes", INT_TENSOR}, {"keep_dims", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature reduction = {
    .inputs[0] = LIST({"input", MAIN}, {"axes", INT_TENSOR}, {"keep_dims", BOOL_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature arg_extreme = {
    .inputs[0] = LIST({"input", MAIN}, {"axis", INT_SCALAR}),
    .outputs = LIST({"indices", INT_TENSOR})};
static const signature top_k = {
    .inputs[0] = LIST({"input", MAIN}, {"k", INT_SCALAR}),
    .outputs = LIST({"values", MAIN}, {"indices", INT_TENSOR})};
static const signature softmax = {
    .inputs[0] = LIST({"input", MAIN}, {"beta", REAL_SCALAR}, {"axis", INT_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature log_softmax = {
    .inputs[0] = LIST({"input", MAIN}, {"beta", REAL_SCALAR}, {"axis", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature l2_normalization = {
    .inputs[0] = LIST({"input", MAIN}, {"axis", INT_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature local_response_normalization = {
    .inputs[0] = LIST({"input", MAIN}, {"radius", INT_SCALAR}, {"bias", REAL_SCALAR}, {"alpha", REAL_SCALAR},
                      {"beta", REAL_SCALAR}, {"axis", INT_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature instance_normalization = {
    .inputs[0] = LIST({"input", MAIN}, {"gamma", REAL_SCALAR}, {"beta", REAL_SCALAR}, {"epsilon", REAL_SCALAR},
                      {"layout", BOOL_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature lsh_projection = {
    .inputs[0] = LIST({"hashes", MAIN}, {"input", TENSOR}, {"weights", MAIN}, {"projection_type", INT_SCALAR}),
    .outputs = LIST({"output", INT_TENSOR})};
static const signature multinomial = {
    .inputs[0] = LIST({"logits", MAIN}, {"sample_count", INT_SCALAR}, {"seeds", INT_TENSOR}),
    .outputs = LIST({"samples", INT_TENSOR})};

/* ---- Images ---- */

#define PADDING_CODE {"padding_code", INT_SCALAR}
#define PADS \
    {"padding_left", INT_SCALAR}, {"padding_right", INT_SCALAR}, \
    {"padding_top", INT_SCALAR}, {"padding_bottom", INT_SCALAR}
#define STRIDES {"stride_width", INT_SCALAR}, {"stride_height", INT_SCALAR}

static const signature pool = {
    .inputs[0] = LIST({"input", MAIN}, PADDING_CODE, STRIDES, {"filter_width", INT_SCALAR},
                      {"filter_height", INT_SCALAR}, {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL}),
    .inputs[1] = LIST({"input", MAIN}, PADS, STRIDES, {"filter_width", INT_SCALAR}, {"filter_height", INT_SCALAR},
                      {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature convolution = {
    .inputs[0] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADDING_CODE, STRIDES,
                      {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL},
                      {"dilation_width", INT_SCALAR, OPTIONAL}, {"dilation_height", INT_SCALAR}),
    .inputs[1] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADS, STRIDES, {"activation", INT_SCALAR},
                      {"layout", BOOL_SCALAR, OPTIONAL}, {"dilation_width", INT_SCALAR, OPTIONAL},
                      {"dilation_height", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature depthwise = {
    .inputs[0] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADDING_CODE, STRIDES,
                      {"depth_multiplier", INT_SCALAR}, {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL},
                      {"dilation_width", INT_SCALAR, OPTIONAL}, {"dilation_height", INT_SCALAR}),
    .inputs[1] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADS, STRIDES,
                      {"depth_multiplier", INT_SCALAR}, {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL},
                      {"dilation_width", INT_SCALAR, OPTIONAL}, {"dilation_height", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature grouped_convolution = {
    .inputs[0] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADDING_CODE, STRIDES,
                      {"groups", INT_SCALAR}, {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR}),
    .inputs[1] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADS, STRIDES, {"groups", INT_SCALAR},
                      {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature transposed_convolution = {
    .inputs[0] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, {"output_shape", INT_TENSOR}, PADDING_CODE,
                      STRIDES, {"activation", INT_SCALAR}, {"layout", BOOL_SCALAR}),
    .inputs[1] = LIST({"input", MAIN}, {"filter", WEIGHTS}, {"bias", BIAS}, PADS, STRIDES, {"activation", INT_SCALAR},
                      {"layout", BOOL_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature resize_bilinear = {
    .inputs[0] = LIST({"input", MAIN}, {"width", INT_SCALAR}, {"height", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL},
                      {"align_corners", BOOL_SCALAR, OPTIONAL}, {"half_pixel_centers", BOOL_SCALAR, OPTIONAL}),
    .inputs[1] = LIST({"input", MAIN}, {"width_scale", REAL_SCALAR}, {"height_scale", REAL_SCALAR},
                      {"layout", BOOL_SCALAR, OPTIONAL}, {"align_corners", BOOL_SCALAR, OPTIONAL},
                      {"half_pixel_centers", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature resize_nearest = {
    .inputs[0] = LIST({"input", MAIN}, {"width", INT_SCALAR}, {"height", INT_SCALAR}, {"layout", BOOL_SCALAR},
                      {"align_corners", BOOL_SCALAR, OPTIONAL}, {"half_pixel_centers", BOOL_SCALAR, OPTIONAL}),
    .inputs[1] = LIST({"input", MAIN}, {"width_scale", REAL_SCALAR}, {"height_scale", REAL_SCALAR},
                      {"layout", BOOL_SCALAR}, {"align_corners", BOOL_SCALAR, OPTIONAL},
                      {"half_pixel_centers", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature blocks = {
    .inputs[0] = LIST({"input", MAIN}, {"block_size", INT_SCALAR}, {"layout", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature batch_to_space = {
    .inputs[0] = LIST({"input", MAIN}, {"block_sizes", INT_TENSOR}, {"layout", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature space_to_batch = {
    .inputs[0] = LIST({"input", MAIN}, {"block_sizes", INT_TENSOR}, {"paddings", INT_TENSOR},
                      {"layout", BOOL_SCALAR, OPTIONAL}),
    .outputs = LIST({"output", MAIN})};
static const signature detection = {
    .inputs[0] = LIST({"scores", MAIN}, {"deltas", MAIN}, {"anchors", MAIN}, {"scale_y", REAL_SCALAR},
                      {"scale_x", REAL_SCALAR}, {"scale_height", REAL_SCALAR}, {"scale_width", REAL_SCALAR},
                      {"regular_nms", BOOL_SCALAR}, {"max_detections", INT_SCALAR},
                      {"max_classes_per_detection", INT_SCALAR}, {"max_detections_per_class", INT_SCALAR},
                      {"score_threshold", REAL_SCALAR}, {"iou_threshold", REAL_SCALAR},
                      {"background_in_labels", BOOL_SCALAR}),
    .outputs = LIST({"scores", MAIN}, {"boxes", MAIN}, {"classes", INT_TENSOR}, {"count", INT_TENSOR})};

/* ---- Moving elements ---- */

static const signature concatenation = {
    .inputs[0] = LIST({"input", MAIN}, {"input", MAIN, REPEATED}, {"axis", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature pack = {
    .inputs[0] = LIST({"axis", INT_SCALAR}, {"input", MAIN}, {"input", MAIN, REPEATED}),
    .outputs = LIST({"output", MAIN})};
static const signature split = {
    .inputs[0] = LIST({"input", MAIN}, {"axis", INT_SCALAR}, {"parts", INT_SCALAR}),
    .outputs = LIST({"output", MAIN}, {"output", MAIN, REPEATED})};
static const signature reshape = {
    .inputs[0] = LIST({"input", MAIN}, {"shape", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature along_axes = {
    .inputs[0] = LIST({"input", MAIN}, {"axes", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature expand_dims = {
    .inputs[0] = LIST({"input", MAIN}, {"axis", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature transpose = {
    .inputs[0] = LIST({"input", MAIN}, {"permutation", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature tile = {
    .inputs[0] = LIST({"input", MAIN}, {"multiples", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature pad = {
    .inputs[0] = LIST({"input", MAIN}, {"paddings", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature pad_v2 = {
    .inputs[0] = LIST({"input", MAIN}, {"paddings", INT_TENSOR}, {"value", MAIN_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature mirror_pad = {
    .inputs[0] = LIST({"input", MAIN}, {"paddings", INT_TENSOR}, {"mode", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature slice = {
    .inputs[0] = LIST({"input", MAIN}, {"begin", INT_TENSOR}, {"size", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature strided_slice = {
    .inputs[0] = LIST({"input", MAIN}, {"begin", INT_TENSOR}, {"end", INT_TENSOR}, {"strides", INT_TENSOR},
                      {"begin_mask", INT_SCALAR}, {"end_mask", INT_SCALAR}, {"shrink_axis_mask", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature gather = {
    .inputs[0] = LIST({"input", MAIN}, {"axis", INT_SCALAR}, {"indices", INT_TENSOR}),
    .outputs = LIST({"output", MAIN})};
static const signature embedding_lookup = {
    .inputs[0] = LIST({"lookups", INT_TENSOR}, {"values", MAIN}),
    .outputs = LIST({"output", MAIN})};
static const signature hashtable_lookup = {
    .inputs[0] = LIST({"lookups", INT_TENSOR}, {"keys", INT_TENSOR}, {"values", MAIN}),
    .outputs = LIST({"output", MAIN}, {"hits", BYTE_TENSOR})};
static const signature channel_shuffle = {
    .inputs[0] = LIST({"input", MAIN}, {"groups", INT_SCALAR}, {"axis", INT_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature fill = {
    .inputs[0] = LIST({"shape", INT_TENSOR}, {"value", MAIN_SCALAR}),
    .outputs = LIST({"output", MAIN})};
static const signature rank = {
    .inputs[0] = LIST({"input", MAIN}),
    .outputs = LIST({"rank", INT_SCALAR})};

/* ---- Recurrent layers ---- */

#define RNN_CELL(side) \
    {side "weights", WEIGHTS}, {side "recurrent_weights", WEIGHTS}, {side "bias", BIAS}, {side "hidden_state", MAIN}

/* One operand for each of an LSTM's gates. */
#define GATES(prefix, suffix, type) \
    {prefix "input" suffix, type}, {prefix "forget" suffix, type}, \
    {prefix "cell" suffix, type}, {prefix "output" suffix, type}
#define GATE_WEIGHTS(side, type) \
    GATES(side "input_to_", "_weights", type), GATES(side "recurrent_to_", "_weights", type)
#define PEEPHOLES(side, type) \
    {side "cell_to_input_weights", type}, {side "cell_to_forget_weights", type}, {side "cell_to_output_weights", type}
#define LSTM_CELL(side) \
    GATE_WEIGHTS(side, WEIGHTS), PEEPHOLES(side, WEIGHTS), GATES(side, "_gate_bias", BIAS), \
    {side "projection_weights", WEIGHTS}, {side "projection_bias", BIAS}

static const signature rnn = {
    .inputs[0] = LIST({"input", MAIN}, RNN_CELL(""), {"activation", INT_SCALAR}),
    .outputs = LIST({"hidden_state", MAIN}, {"output", MAIN})};
static const signature sequence_rnn = {
    .inputs[0] = LIST({"input", MAIN}, RNN_CELL(""), {"activation", INT_SCALAR}, {"time_major", INT_SCALAR}),
    .outputs = LIST({"output", MAIN}, {"hidden_state", MAIN, OPTIONAL})};
/* Merged outputs leave out the backward one, and the states move up. */
static const signature bidirectional_rnn = {
    .inputs[0] = LIST({"input", MAIN}, RNN_CELL("forward_"), RNN_CELL("backward_"), {"auxiliary_input", MAIN},
                      {"forward_auxiliary_weights", WEIGHTS}, {"backward_auxiliary_weights", WEIGHTS},
                      {"activation", INT_SCALAR}, {"time_major", BOOL_SCALAR}, {"merge_outputs", BOOL_SCALAR}),
    .outputs = LIST({"output", MAIN}, {"backward_output_or_state", MAIN, OPTIONAL}, {"state", MAIN, OPTIONAL},
                    {"state", MAIN, OPTIONAL})};
static const signature svdf = {
    .inputs[0] = LIST({"input", MAIN}, {"feature_weights", WEIGHTS}, {"time_weights", WEIGHTS}, {"bias", BIAS},
                      {"state", MAIN}, {"rank", INT_SCALAR}, {"activation", INT_SCALAR}),
    .outputs = LIST({"state", MAIN}, {"output", MAIN})};
static const signature lstm = {
    .inputs[0] = LIST({"input", MAIN}, LSTM_CELL(""), {"output_state", MAIN}, {"cell_state", MAIN},
                      {"activation", INT_SCALAR}, {"cell_clip", REAL_SCALAR}, {"projection_clip", REAL_SCALAR},
                      {"input_norm_weights", WEIGHTS, OPTIONAL}, {"forget_norm_weights", WEIGHTS},
                      {"cell_norm_weights", WEIGHTS}, {"output_norm_weights", WEIGHTS}),
    .outputs = LIST({"scratch", MAIN}, {"output_state", MAIN}, {"cell_state", MAIN}, {"output", MAIN})};
static const signature sequence_lstm = {
    .inputs[0] = LIST({"input", MAIN}, LSTM_CELL(""), {"output_state", MAIN}, {"cell_state", MAIN},
                      {"activation", INT_SCALAR}, {"cell_clip", REAL_SCALAR}, {"projection_clip", REAL_SCALAR},
                      {"time_major", BOOL_SCALAR}, {"input_norm_weights", WEIGHTS, OPTIONAL},
                      {"forget_norm_weights", WEIGHTS}, {"cell_norm_weights", WEIGHTS},
                      {"output_norm_weights", WEIGHTS}),
    .outputs = LIST({"output", MAIN}, {"output_state", MAIN, OPTIONAL}, {"cell_state", MAIN})};
/* Merged outputs leave out the backward one, and the states move up. */
static const signature bidirectional_lstm = {
    .inputs[0] = LIST({"input", MAIN}, LSTM_CELL("forward_"), LSTM_CELL("backward_"), {"forward_output_state", MAIN},
                      {"forward_cell_state", MAIN}, {"backward_output_state", MAIN}, {"backward_cell_state", MAIN},
                      {"auxiliary_input", MAIN}, GATES("forward_auxiliary_to_", "_weights", WEIGHTS),
                      GATES("backward_auxiliary_to_", "_weights", WEIGHTS), {"activation", INT_SCALAR},
                      {"cell_clip", REAL_SCALAR}, {"projection_clip", REAL_SCALAR}, {"merge_outputs", BOOL_SCALAR},
                      {"time_major", BOOL_SCALAR}, GATES("forward_", "_norm_weights", WEIGHTS),
                      GATES("backward_", "_norm_weights", WEIGHTS)),
    .outputs = LIST({"output", MAIN}, {"backward_output_or_state", MAIN, OPTIONAL}, {"state", MAIN, OPTIONAL},
                    {"state", MAIN}, {"state", MAIN}, {"state", MAIN, OPTIONAL})};
static const signature quantized_lstm = {
    .inputs[0] = LIST({"input", MAIN}, GATE_WEIGHTS("", WEIGHTS), PEEPHOLES("", SYMMETRIC_16_TENSOR),
                      GATES("", "_gate_bias", INT_TENSOR), {"projection_weights", WEIGHTS},
                      {"projection_bias", INT_TENSOR}, {"output_state", MAIN}, {"cell_state", SYMMETRIC_16_TENSOR},
                      GATES("", "_norm_weights", SYMMETRIC_16_TENSOR), {"cell_clip", REAL_SCALAR},
                      {"projection_clip", REAL_SCALAR}, GATES("", "_intermediate_scale", REAL_SCALAR),
                      {"hidden_zero_point", INT_SCALAR}, {"hidden_scale", REAL_SCALAR}),
    .outputs = LIST({"output_state", MAIN}, {"cell_state", SYMMETRIC_16_TENSOR}, {"output", MAIN})};
static const signature quantized_16_bit_lstm = {
    .inputs[0] = LIST({"input", MAIN}, GATE_WEIGHTS("", MAIN), GATES("", "_gate_bias", INT_TENSOR),
                      {"cell_state", SYMMETRIC_16_TENSOR}, {"output_state", MAIN}),
    .outputs = LIST({"cell_state", SYMMETRIC_16_TENSOR}, {"output", MAIN})};

/* ---- Control flow ---- */

static const signature branch = {
    .inputs[0] = LIST({"condition", BOOL_TENSOR}, {"then_model", MODEL}, {"else_model", MODEL},
                      {"argument", TENSOR_OR_SCALAR, REPEATED}),
    .outputs = LIST({"result", TENSOR_OR_SCALAR}, {"result", TENSOR_OR_SCALAR, REPEATED})};
static const signature loop = {
    .inputs[0] = LIST({"condition_model", MODEL}, {"body_model", MODEL}, {"argument", TENSOR_OR_SCALAR},
                      {"argument", TENSOR_OR_SCALAR, REPEATED}),
    .outputs = LIST({"result", TENSOR_OR_SCALAR}, {"result", TENSOR_OR_SCALAR, REPEATED})};

/* clang-format on */

/* ---- The kinds ---- */

#define REAL REAL_TENSORS
#define BYTE BYTE_TENSORS
#define INT TYPE_BIT(TENSOR_INT32)
#define BOOL TYPE_BIT(TENSOR_BOOL8)
#define NUMBER (REAL | BYTE | INT)
#define ANY ANY_TENSOR

#define KIND(title, operands, types, ...)                                                                              \
    { .name = (title), .signature = &(operands), .main_types = (types), .translate = __VA_ARGS__ }
#define UNSUPPORTED(title)                                                                                             \
    { .name = (title) }

static const operation_kind kinds[] = {
    [0] = KIND("ADD", fused_binary, NUMBER, translate_fused),
    [1] = KIND("AVERAGE_POOL_2D", pool, REAL | BYTE, translate_pool),
    [2] = KIND("CONCATENATION", concatenation, ANY, translate_concatenation),
    [3] = KIND("CONV_2D", convolution, REAL | BYTE, translate_convolution),
    [4] = KIND("DEPTHWISE_CONV_2D", depthwise, REAL | BYTE, translate_depthwise),
    [5] = KIND("DEPTH_TO_SPACE", blocks, ANY, translate_blocks),
    [6] = KIND("DEQUANTIZE", dequantize, BYTE | SYMMETRIC_BYTE_TENSORS, translate_direct),
    [7] = KIND("EMBEDDING_LOOKUP", embedding_lookup, NUMBER, translate_copying),
    [8] = KIND("FLOOR", unary, REAL, translate_direct),
    [9] = KIND("FULLY_CONNECTED", fully_connected, REAL | BYTE, translate_fully_connected),
    [10] = KIND("HASHTABLE_LOOKUP", hashtable_lookup, NUMBER, translate_copying),
    [11] = KIND("L2_NORMALIZATION", l2_normalization, REAL | BYTE, translate_l2_normalization),
    [12] = KIND("L2_POOL_2D", pool, REAL, translate_pool),
    [13] = KIND("LOCAL_RESPONSE_NORMALIZATION", local_response_normalization, REAL, translate_lrn),
    [14] = KIND("LOGISTIC", unary, REAL | BYTE, translate_direct),
    [15] = KIND("LSH_PROJECTION", lsh_projection, REAL, translate_lsh_projection),
    [16] = KIND("LSTM", lstm, REAL, translate_lstm, .offered_types = BYTE),
    [17] = KIND("MAX_POOL_2D", pool, REAL | BYTE, translate_pool),
    [18] = KIND("MUL", fused_binary, NUMBER, translate_fused),
    [19] = KIND("RELU", unary, REAL | BYTE, translate_direct),
    [20] = KIND("RELU1", unary, REAL | BYTE, translate_direct, .op = "RELU_N1_TO_1"),
    [21] = KIND("RELU6", unary, REAL | BYTE, translate_direct),
    [22] = KIND("RESHAPE", reshape, ANY, translate_copying),
    [23] = KIND("RESIZE_BILINEAR", resize_bilinear, REAL | BYTE, translate_resize),
    [24] = KIND("RNN", rnn, REAL, translate_rnn),
    [25] = KIND("SOFTMAX", softmax, REAL | BYTE, translate_softmax),
    [26] = KIND("SPACE_TO_DEPTH", blocks, ANY, translate_blocks),
    [27] = KIND("SVDF", svdf, REAL, translate_svdf),
    [28] = KIND("TANH", unary, REAL | BYTE, translate_direct),
    [29] = KIND("BATCH_TO_SPACE_ND", batch_to_space, ANY, translate_batch_to_space),
    [30] = KIND("DIV", fused_binary, REAL | INT, translate_division),
    [31] = KIND("MEAN", mean, REAL | BYTE, translate_reduction),
    [32] = KIND("PAD", pad, ANY, translate_copying),
    [33] = KIND("SPACE_TO_BATCH_ND", space_to_batch, ANY, translate_space_to_batch),
    [34] = KIND("SQUEEZE", along_axes, ANY, translate_squeeze),
    [35] = KIND("STRIDED_SLICE", strided_slice, ANY, translate_strided_slice),
    [36] = KIND("SUB", fused_binary, NUMBER, translate_fused),
    [37] = KIND("TRANSPOSE", transpose, ANY, translate_transpose),
    [38] = KIND("ABS", unary, REAL | INT, translate_direct),
    [39] = KIND("ARGMAX", arg_extreme, NUMBER, translate_arg_extreme, .op = "ARG_MAX"),
    [40] = KIND("ARGMIN", arg_extreme, NUMBER, translate_arg_extreme, .op = "ARG_MIN"),
    [41] = UNSUPPORTED("AXIS_ALIGNED_BBOX_TRANSFORM"),
    [42] = KIND("BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm, REAL, translate_bidirectional_lstm),
    [43] = KIND("BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn, REAL, translate_bidirectional_rnn),
    [44] = UNSUPPORTED("BOX_WITH_NMS_LIMIT"),
    [45] = KIND("CAST", cast, ANY, translate_cast),
    [46] = KIND("CHANNEL_SHUFFLE", channel_shuffle, ANY, translate_channel_shuffle),
    [47] = KIND("DETECTION_POSTPROCESSING", detection, REAL, translate_detection),
    [48] = KIND("EQUAL", comparison, NUMBER | BOOL, translate_comparison),
    [49] = KIND("EXP", unary, REAL, translate_direct),
    [50] = KIND("EXPAND_DIMS", expand_dims, ANY, translate_copying),
    [51] = KIND("GATHER", gather, ANY, translate_gather),
    [52] = UNSUPPORTED("GENERATE_PROPOSALS"),
    [53] = KIND("GREATER", comparison, NUMBER | BOOL, translate_comparison),
    [54] = KIND("GREATER_EQUAL", comparison, NUMBER | BOOL, translate_comparison),
    [55] = KIND("GROUPED_CONV_2D", grouped_convolution, REAL | BYTE, translate_grouped),
    [56] = UNSUPPORTED("HEATMAP_MAX_KEYPOINT"),
    [57] = KIND("INSTANCE_NORMALIZATION", instance_normalization, REAL, translate_instance_normalization),
    [58] = KIND("LESS", comparison, NUMBER | BOOL, translate_comparison),
    [59] = KIND("LESS_EQUAL", comparison, NUMBER | BOOL, translate_comparison),
    [60] = KIND("LOG", unary, REAL, translate_direct),
    [61] = KIND("LOGICAL_AND", binary, BOOL, translate_direct),
    [62] = KIND("LOGICAL_NOT", unary, BOOL, translate_direct),
    [63] = KIND("LOGICAL_OR", binary, BOOL, translate_direct),
    [64] = KIND("LOG_SOFTMAX", log_softmax, REAL, translate_log_softmax),
    [65] = KIND("MAXIMUM", binary, NUMBER, translate_copying),
    [66] = KIND("MINIMUM", binary, NUMBER, translate_copying),
    [67] = KIND("NEG", unary, REAL | INT, translate_direct),
    [68] = KIND("NOT_EQUAL", comparison, NUMBER | BOOL, translate_comparison),
    [69] = KIND("PAD_V2", pad_v2, NUMBER, translate_pad_v2),
    [70] = KIND("POW", binary, REAL, translate_direct),
    [71] = KIND("PRELU", prelu, REAL | BYTE, translate_direct),
    [72] = KIND("QUANTIZE", quantize, REAL, translate_direct),
    [73] = KIND("QUANTIZED_16BIT_LSTM", quantized_16_bit_lstm, TYPE_BIT(TENSOR_QUANT8_ASYMM), translate_16_bit_lstm),
    [74] = KIND("RANDOM_MULTINOMIAL", multinomial, REAL, translate_multinomial),
    [75] = KIND("REDUCE_ALL", reduction, BOOL, translate_reduction),
    [76] = KIND("REDUCE_ANY", reduction, BOOL, translate_reduction),
    [77] = KIND("REDUCE_MAX", reduction, NUMBER, translate_reduction),
    [78] = KIND("REDUCE_MIN", reduction, NUMBER, translate_reduction),
    [79] = KIND("REDUCE_PROD", reduction, REAL | INT, translate_reduction),
    [80] = KIND("REDUCE_SUM", reduction, REAL | INT, translate_reduction, .op = "SUM"),
    [81] = UNSUPPORTED("ROI_ALIGN"),
    [82] = UNSUPPORTED("ROI_POOLING"),
    [83] = KIND("RSQRT", unary, REAL | BYTE, translate_direct),
    [84] = KIND("SELECT", selection, ANY, translate_select),
    [85] = KIND("SIN", unary, REAL, translate_direct),
    [86] = KIND("SLICE", slice, ANY, translate_copying),
    [87] = KIND("SPLIT", split, ANY, translate_split),
    [88] = KIND("SQRT", unary, REAL, translate_direct),
    [89] = KIND("TILE", tile, ANY, translate_copying),
    [90] = KIND("TOPK_V2", top_k, NUMBER, translate_copying),
    [91] = KIND("TRANSPOSE_CONV_2D", transposed_convolution, REAL | BYTE, translate_transposed),
    [92] = KIND("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm, REAL, translate_sequence_lstm,
                .offered_types = BYTE | TYPE_BIT(TENSOR_QUANT16_SYMM)),
    [93] = KIND("UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn, REAL, translate_sequence_rnn),
    [94] = KIND("RESIZE_NEAREST_NEIGHBOR", resize_nearest, NUMBER, translate_resize),
    [95] = KIND("QUANTIZED_LSTM", quantized_lstm, TYPE_BIT(TENSOR_QUANT8_ASYMM_SIGNED), translate_quantized_lstm),
    [NN_IF] = KIND("IF", branch, 0, NULL),
    [NN_WHILE] = KIND("WHILE", loop, 0, NULL),
    [98] = KIND("ELU", elu, REAL, translate_elu),
    [99] = KIND("HARD_SWISH", unary, REAL | BYTE, translate_direct),
    [100] = KIND("FILL", fill, REAL | INT, translate_direct),
    [101] = KIND("RANK", rank, ANY | TYPE_BIT(TENSOR_QUANT8_SYMM_PER_CHANNEL), translate_direct),
    /* These came after level 30, but need no function of a later one. */
    [102] = KIND("BATCH_MATMUL", batch_matmul, NUMBER, translate_batch_matmul),
    [103] = KIND("PACK", pack, ANY, translate_pack),
    [104] = KIND("MIRROR_PAD", mirror_pad, ANY, translate_mirror_pad),
    [105] = KIND("REVERSE", along_axes, ANY, translate_copying, .op = "REVERSE_V2"),
};

const operation_kind *find_operation_kind(int32_t code) {
    return code >= 0 && (size_t)code < COUNT(kinds) ? &kinds[code] : NULL;
}
