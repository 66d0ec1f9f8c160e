"""Each rewrite fires where it should, leaves alone what it must, and changes no result."""

import numpy as np
import pytest

from agreement import assert_outputs_agree
from engines import BACKENDS, open_linnet, open_litert, run
from sampler_model import sparse_constant
from tflite_file import ModelWriter, unpack

SAME, VALID = 0, 1
TYPES = ["float32", "int8", "uint8"]


class Sketch(ModelWriter):
    """A writer whose tensors all have one type and, unless told otherwise, one quantization."""

    def __init__(self, dtype="float32", shape=(1, 6, 8, 3)):
        super().__init__()
        self.dtype, self.random = np.dtype(dtype), np.random.default_rng(1)
        self.quantization = {} if dtype == "float32" else {"scale": 0.05, "zero_point": 7 if dtype == "int8" else 120}
        self.x = self.input(shape, self.dtype, **self.quantization)
        self.feeds = [self.values(shape)]

    def values(self, shape):
        if not self.quantization:
            return (self.random.standard_normal(shape) * 3).astype(np.float32)
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min + 1, limits.max, shape).astype(self.dtype)

    def op(self, name, inputs, options=None, output=None, **fields):
        result = self.tensor([], self.dtype, **{**self.quantization, **(output or {})})
        self.node(name, inputs, [result], options, **fields)
        return result

    def conv(self, x, depthwise=False, weights=None, channels=3, **fields):
        scales = {"scale": 0.002, "zero_point": 128 * (self.dtype == np.uint8)} if self.quantization else {}
        if weights is None:
            weights = self.constant(self.values((1 if depthwise else 3, 3, 2, channels)), **scales)
        bias = self.constant(np.int32([900, 0, -900]), scale=1e-4) if scales else self.constant(self.values(3))
        fields = {"padding": VALID, "strideH": 1, "strideW": 1, **fields}
        if depthwise:
            return self.op(
                "DEPTHWISE_CONV_2D", [x, weights, bias], "DepthwiseConv2DOptions", depthMultiplier=1, **fields
            )
        return self.op("CONV_2D", [x, weights, bias], "Conv2DOptions", **fields)

    def ints(self, values):
        return self.constant(np.int32(values))


def steps_of(interpreter):
    return [sorted(step.nodes) for step in interpreter.get_steps() if step.nodes]


def check(sketch, outputs, name, rewritten, untouched=None):
    """The reference backend has a step for each node that is left, so its steps show what the pass did."""
    content = sketch.finish(outputs)
    on, off = open_linnet(content, "reference"), open_linnet(content, "reference", disable_passes=name)
    for got, wanted in zip(run(on, sketch.feeds), run(off, sketch.feeds), strict=True):
        np.testing.assert_array_equal(got, wanted)
    one_each = [[node] for node in range(len(sketch.graph.operators))]
    assert steps_of(on) == (one_each if rewritten is None else rewritten)
    assert steps_of(off) == (untouched or one_each)
    expected = run(open_litert(content, "BUILTIN_REF"), sketch.feeds)
    for backend in BACKENDS:
        assert_outputs_agree(unpack(content), run(open_linnet(content, backend), sketch.feeds), expected)


def composite(s, inputs, outputs=1, subgraph=1):
    results = [s.tensor([], s.dtype, **s.quantization) for _ in range(outputs)]
    options = {"name": "test.layer", "decompositionSubgraphIndex": subgraph}
    s.node("STABLEHLO_COMPOSITE", inputs, results, "StableHLOCompositeOptions", **options)
    return results


def inlined_and_called(content, feeds):
    """The steps of subgraph 0 with the pass, and the subgraphs that have steps with it and without."""
    on, off = (open_linnet(content, "reference", disable_passes=name) for name in ("", "inline_composites"))
    expected = run(off, feeds)
    for got, wanted in zip(run(on, feeds), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    assert_outputs_agree(unpack(content), run(open_linnet(content, "cpu"), feeds), expected)
    assert {step.subgraph for step in off.get_steps()} == {0, 1}
    return [(step.subgraph, sorted(step.nodes)) for step in on.get_steps()]


@pytest.mark.parametrize("dtype", TYPES)
def test_a_composite_is_replaced_by_its_decomposition_and_fuses_with_its_neighbours(dtype):
    s = Sketch(dtype)
    margins = s.ints([[0, 0], [1, 1], [1, 0], [0, 0]])
    (first,) = composite(s, [s.x, margins])
    s.outputs([s.op("RELU", composite(s, [first, margins]))])
    s.subgraph()
    inputs = [s.input([1, 6, 8, 3], dtype, **s.quantization), s.input([4, 2], np.int32)]
    content = s.finish([s.conv(s.op("PAD", inputs))])
    assert inlined_and_called(content, s.feeds) == [(0, [0]), (0, [1, 2])]


@pytest.mark.parametrize("results", ["an input", "one tensor twice", "other scales"])
def test_a_composite_whose_results_need_a_copy_is_called(results):
    s = Sketch("int8")
    s.outputs(composite(s, [s.x], 2))
    s.subgraph()
    x = s.input([1, 6, 8, 3], np.int8, **s.quantization)
    y = s.op("RELU", [x])
    other = {"an input": x, "one tensor twice": y, "other scales": s.op("RELU6", [x], output={"scale": 0.1})}
    assert (1, [0]) in inlined_and_called(s.finish([y, other[results]]), s.feeds)


def nested_composites(depth):
    """Each subgraph runs the next one twice, and the last one adds 1."""
    s = Sketch(shape=(2,))
    x = s.x
    for level in range(1, depth + 1):
        s.outputs(composite(s, composite(s, [x], subgraph=level), subgraph=level))
        s.subgraph()
        x = s.input([2], np.float32)
    return s.finish([s.op("ADD", [x, s.constant(np.float32([1]))])])


def test_composites_inside_composites_are_inlined():
    interpreter = open_linnet(nested_composites(3), "reference")
    np.testing.assert_array_equal(run(interpreter, [np.float32([1, 2])])[0], [9, 10])
    assert [(step.subgraph, list(step.nodes)) for step in interpreter.get_steps()] == [(0, [0])] * 4 + [(0, [1])] * 4


def test_nested_composites_do_not_grow_without_end():
    interpreter = open_linnet(nested_composites(12), "reference")
    np.testing.assert_array_equal(run(interpreter, [np.float32([1, 2])])[0], [4097, 4098])
    assert len(interpreter.get_steps()) < 2048
    assert memory_used(nested_composites(30)) < 8_000_000


WIDTH = 16


def layer_subgraph(s, outputs=lambda turns, y, weights: [y]):
    s.subgraph()
    turns, x, weights = s.input([], np.int32), s.input([1, WIDTH], np.float32), s.input([WIDTH, WIDTH], np.float32)
    s.outputs(outputs(turns, s.op("FULLY_CONNECTED", [x, weights, -1], "FullyConnectedOptions"), weights))


def loops(matrices, next_weights=lambda s, weights: weights):
    """For each matrix, a loop that multiplies by it three times. All share their subgraphs."""
    s = Sketch(shape=(1, WIDTH))
    x = s.x
    for matrix in matrices:
        results = [s.tensor([], np.int32), s.tensor([], np.float32), s.tensor([], np.float32)]
        s.node(
            "WHILE",
            [s.ints(0), x, s.constant(matrix)],
            results,
            "WhileOptions",
            condSubgraphIndex=1,
            bodySubgraphIndex=2,
        )
        x = results[1]
    s.outputs([x])

    def with_one_result(op, inputs, dtype):
        s.node(op, inputs, [result := s.tensor([], dtype)])
        return result

    layer_subgraph(s, lambda turns, y, weights: [with_one_result("LESS", [turns, s.ints(3)], np.bool_)])
    layer_subgraph(s, lambda turns, y, w: [with_one_result("ADD", [turns, s.ints(1)], np.int32), y, next_weights(s, w)])
    return s


def matrices(count):
    return np.random.default_rng(2).integers(-1, 2, (count, WIDTH, WIDTH)).astype(np.float32)


ROW = np.ones((1, WIDTH), np.float32)


def result_and_packing(interpreter, feeds):
    """The first output, and whether a step of each run packs weights."""
    result = run(interpreter, feeds)[0]
    return result, any("pack" in step.kernel for step in interpreter.get_steps())


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("disabled", ["", "constant_arguments"])
def test_weights_that_a_loop_hands_on_are_packed_once(count, disabled):
    interpreter = open_linnet(loops(matrices(count)).finish(), "cpu", disable_passes=disabled)
    result, packs = result_and_packing(interpreter, [ROW])
    np.testing.assert_array_equal(result, np.linalg.multi_dot([ROW, *[m.T for m in matrices(count) for _ in range(3)]]))
    assert packs == bool(disabled)
    assert {step.subgraph for step in interpreter.get_steps()} == {0, 1, 2}


def test_weights_that_a_loop_changes_are_no_constant():
    (m,) = matrices(1)
    content = loops([m], lambda s, weights: s.op("NEG", [weights])).finish()
    np.testing.assert_array_equal(run(open_linnet(content, "cpu"), [ROW])[0], ROW @ m.T @ -m.T @ m.T)


@pytest.mark.parametrize("op", ["IF", "STABLEHLO_CASE"])
def test_a_branch_keeps_its_weights_constant_and_still_serves_a_signature(op):
    first, second = matrices(2)
    s = Sketch(shape=(1, WIDTH))
    arguments, y = [s.ints(0), s.x, s.constant(first)], s.tensor([], np.float32)
    if op == "IF":
        s.node(op, [s.constant(True), *arguments], [y], "IfOptions", thenSubgraphIndex=1, elseSubgraphIndex=1)
    else:
        s.node(op, [s.ints(1), *arguments], [y], "StablehloCaseOptions", branchSubgraphIndices=[1, 1])
    s.outputs([y])
    s.signature("main", {"x": s.x}, {"y": y})
    layer_subgraph(s)
    s.signature("layer", dict(zip(("turns", "x", "w"), s.graph.inputs, strict=True)), {"y": s.graph.outputs[0]})
    interpreter = open_linnet(s.finish(), "cpu")
    result, packs = result_and_packing(interpreter, [ROW])
    np.testing.assert_array_equal(result, ROW @ first.T)
    assert not packs
    layer = interpreter.get_signature_runner("layer")
    np.testing.assert_array_equal(layer(turns=np.array(0, np.int32), x=ROW, w=second)["y"], ROW @ second.T)


def test_dead_nodes_go():
    s = Sketch()
    s.op("ABS", [s.op("NEG", [s.x])])
    check(s, [s.op("FLOOR", [s.x])], "dead_nodes", [[2]])


def test_a_node_with_an_effect_is_not_dead():
    s = Sketch()
    s.node("VAR_HANDLE", [], [handle := s.tensor([], "resource")], "VarHandleOptions", sharedName="v")
    result = s.op("FLOOR", [s.x])
    s.node("ASSIGN_VARIABLE", [handle, s.op("NEG", [s.x])], [])
    check(s, [result], "dead_nodes", None)


@pytest.mark.parametrize("shared", [False, True])
def test_a_cast_that_changes_nothing_goes_unless_its_input_is_needed(shared):
    s = Sketch()
    joined = s.op("CONCATENATION", [s.x, s.x], "ConcatenationOptions")
    check(s, [s.op("CAST", [joined]), *[joined] * shared], "idle_casts", None if shared else [[0]])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_bytes_that_are_only_moved_keep_their_signedness(dtype):
    s = Sketch(dtype)
    joined = s.op("CONCATENATION", [s.x, s.x], "ConcatenationOptions", axis=2)
    turned = s.op("TRANSPOSE", [joined, s.ints([0, 2, 1, 3])])
    interpreter = open_linnet(s.finish([turned]), "cpu")
    np.testing.assert_array_equal(run(interpreter, s.feeds)[0], np.concatenate(s.feeds * 2, 2).swapaxes(1, 2))
    assert {step.backend for step in interpreter.get_steps()} == {"cpu"}
    assert not any("flip" in step.kernel for step in interpreter.get_steps())


def test_float16_weights_reach_their_layer_unwidened():
    s = Sketch()
    widened = s.op("DEQUANTIZE", [s.constant(s.values((3, 3, 2, 3)).astype(np.float16))])
    check(s, [s.conv(s.x, weights=widened)], "float16_weights", [[0, 1]], [[1]])


def test_sparse_float16_weights_do_too():
    s = Sketch()
    sparse = sparse_constant(s, np.maximum(s.values((3, 3, 2, 3)), 0).astype(np.float16), [0, 1, 2, 3], {}, [3])
    s.node("DENSIFY", [sparse], [dense := s.tensor((3, 3, 2, 3), np.float16)])
    check(s, [s.conv(s.x, weights=s.op("DEQUANTIZE", [dense]))], "float16_weights", [[1, 2]], [[2]])


def test_float16_weights_that_are_also_an_output_stay_available():
    s = Sketch()
    widened = s.op("DEQUANTIZE", [s.constant(s.values((3, 3, 2, 3)).astype(np.float16))])
    check(s, [s.conv(s.x, weights=widened), widened], "float16_weights", [[1]], [[1]])


@pytest.mark.parametrize("axis", [0, 3])
def test_quantized_weights_reach_their_float_layer_if_their_scales_are_by_channel(axis):
    s = Sketch()
    values = s.random.integers(-128, 128, (3, 3, 2, 3)).astype(np.int8)
    stored = s.constant(values, scale=[0.01, 0.02, 0.03], zero_point=[3, 0, -9], axis=axis)
    layer = s.conv(s.x, weights=s.op("DEQUANTIZE", [stored]))
    check(s, [layer], "quantized_weights", [[1]] if axis else [[0, 1]], [[1]])


def memory_used(content, **options):
    interpreter = open_linnet(content, "reference", **options)
    interpreter.allocate_tensors()
    return interpreter.get_program_info().memory_used


def test_folding_keeps_only_the_last_constant_of_a_chain():
    s = Sketch(shape=(1,))
    value = s.constant(s.values(300_000))
    for _ in range(8):
        value = s.op("NEG", [value])
    check(s, [s.op("ADD", [s.x, value])], "fold_constants", [[8]], [[8]])
    assert memory_used(s.finish()) < 3 * 1_200_000 < 8 * 1_200_000 < memory_used(s.finish(), disable_passes="all")


def test_folded_padding_lets_a_later_pass_fire():
    s = Sketch()
    margins = s.tensor([], np.int32)
    s.node("RESHAPE", [s.ints([0, 0, 1, 1, 1, 1, 0, 0]), s.ints([4, 2])], [margins])
    check(s, [s.conv(s.op("PAD", [s.x, margins]))], "fold_constants", [[1, 2]], [[1], [2]])


def test_folding_spares_a_huge_broadcast_and_a_failing_node_in_a_branch_not_taken():
    s = Sketch(shape=(1,))
    s.node(
        "IF",
        [s.constant(True), s.x],
        [y := s.tensor([], np.float32)],
        "IfOptions",
        thenSubgraphIndex=1,
        elseSubgraphIndex=2,
    )
    s.outputs([y])
    s.subgraph()
    s.outputs([s.input([1], np.float32)])
    s.subgraph()
    s.input([1], np.float32)
    huge = s.op("BROADCAST_TO", [s.op("NEG", [s.constant(np.float32([1]))]), s.ints([20_000, 20_000])])
    wrong = s.op("GATHER", [s.op("NEG", [s.constant(np.float32([1]))]), s.ints([5])])
    content = s.finish([s.op("ADD", [huge, wrong])])
    np.testing.assert_array_equal(run(open_linnet(content, memory_limit="4M"), s.feeds)[0], s.feeds[0])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(("padding", "stride"), [(VALID, 1), (VALID, 2), (SAME, 2)])
def test_padding_joins_the_convolution(dtype, depthwise, padding, stride):
    s = Sketch(dtype)
    padded = s.op("PAD", [s.x, s.ints([[0, 0], [1, 4], [3, 0], [0, 0]])])
    check(s, [s.conv(padded, depthwise, padding=padding, strideH=stride, strideW=stride)], "fuse_padding", [[0, 1]])


@pytest.mark.parametrize(("value", "rewritten"), [(7, [[0, 1]]), (0, None)])
def test_only_padding_with_real_zeros_joins(value, rewritten):
    s = Sketch("int8")
    inputs = [s.x, s.ints([[0, 0], [1, 1], [1, 1], [0, 0]]), s.constant(np.int8(value), **s.quantization)]
    check(s, [s.conv(s.op("PADV2", inputs))], "fuse_padding", rewritten)


def test_padded_channels_stay_apart():
    s = Sketch()
    padded = s.op("PAD", [s.x, s.ints([[0, 0], [1, 1], [1, 1], [0, 1]])])
    check(s, [s.conv(padded, channels=4)], "fuse_padding", None)


def test_a_padded_tensor_that_is_an_output_stays():
    s = Sketch()
    padded = s.op("PAD", [s.x, s.ints([[0, 0], [1, 1], [1, 1], [0, 0]])])
    check(s, [padded, s.conv(padded)], "fuse_padding", None)


POOL = {"filterWidth": 2, "filterHeight": 2, "strideW": 1, "strideH": 1}
WRITERS = {
    "conv": lambda s: s.conv(s.x),
    "depthwise": lambda s: s.conv(s.x, depthwise=True),
    "add": lambda s: s.op("ADD", [s.x, s.x], "AddOptions"),
    "mul": lambda s: s.op("MUL", [s.x, s.constant(s.values(3), **s.quantization)], "MulOptions"),
    "average": lambda s: s.op("AVERAGE_POOL_2D", [s.x], "Pool2DOptions", **POOL),
    "max": lambda s: s.op("MAX_POOL_2D", [s.x], "Pool2DOptions", **POOL),
}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("activation", ["RELU", "RELU6", "RELU_N1_TO_1"])
@pytest.mark.parametrize("writer", WRITERS)
def test_an_activation_joins_the_node_before_it(dtype, activation, writer):
    s = Sketch(dtype)
    check(s, [s.op(activation, [WRITERS[writer](s)])], "fuse_activations", [[0, 1]])


@pytest.mark.parametrize("dtype", TYPES)
def test_a_tensor_that_is_an_output_and_an_activations_input_keeps_its_values(dtype):
    s = Sketch(dtype)
    sums = s.conv(s.x)
    check(s, [sums, s.op("RELU", [sums])], "fuse_activations", None)


def test_an_activation_that_requantizes_stays():
    s = Sketch("int8")
    check(s, [s.op("RELU", [s.conv(s.x)], output={"scale": 0.07})], "fuse_activations", None)


def test_a_second_activation_stays():
    s = Sketch()
    check(s, [s.op("RELU", [s.conv(s.x, fusedActivationFunction=2)])], "fuse_activations", None)


def spelled_out(s, pads, crops, **fields):
    split = s.op("SPACE_TO_BATCH_ND", [s.x, s.ints([2, 3]), s.ints(pads)])
    return s.op("BATCH_TO_SPACE_ND", [s.conv(split, **fields), s.ints([2, 3]), s.ints(crops)])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("depthwise", [False, True])
def test_blocks_around_a_convolution_become_its_dilation(dtype, depthwise):
    s = Sketch(dtype, (2, 6, 8, 3))
    y = spelled_out(s, [[2, 2], [1, 3]], [[1, 0], [0, 1]], depthwise=depthwise)
    check(s, [y], "dilate_convolutions", [[0, 1, 2]])
    s.feeds = [s.values((1, 10, 5, 3))]
    check(s, [y], "dilate_convolutions", [[0, 1, 2]])


@pytest.mark.parametrize(
    ("crops", "fields"),
    [([[3, 0], [0, 0]], {}), ([[0, 0], [0, 0]], {"strideH": 2}), ([[0, 0], [0, 0]], {"padding": SAME})],
)
def test_blocks_that_are_no_dilation_stay(crops, fields):
    s = Sketch()
    check(s, [spelled_out(s, [[2, 2], [1, 3]], crops, **fields)], "dilate_convolutions", None)
