"""When two results of an operator, or of a graph of a few, agree."""

from dataclasses import dataclass

import numpy as np

from tflite_file import TYPE_NAMES, op_name, scales_of

CONVOLUTIONS = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D", "CONV_3D_TRANSPOSE"}
PRODUCTS = CONVOLUTIONS | {"FULLY_CONNECTED", "BATCH_MATMUL"}
# LiteRT computes these without tables, so their 16-bit results are held to one step and their rounding is checked.
ROUNDED_ONCE = PRODUCTS | {"ADD", "SUB", "MUL"}
RECURRENT = {"LSTM", "RNN", "SVDF"} | {
    f"{way}DIRECTIONAL_SEQUENCE_{cell}" for way in ("UNI", "BI") for cell in ("LSTM", "RNN")
}
# These add no error of their own, so they do not loosen the bound of an operator beside them.
CARRIERS = {
    *("BATCH_TO_SPACE_ND", "BROADCAST_TO", "CONCATENATION", "DEQUANTIZE", "EXPAND_DIMS", "PACK", "PAD", "QUANTIZE"),
    *("RESHAPE", "SHAPE", "SLICE", "SPACE_TO_BATCH_ND", "SPLIT", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE", "UNPACK"),
}
NARROW_INTEGERS = {"int8", "uint8", "int4", "uint4", "int2"}


@dataclass(frozen=True)
class Bound:
    """How far a result may be from the expected one. The default is equality."""

    of_largest: float = 0
    of_each: float = 0
    absolute: float = 0
    steps: int = 0
    step: float = 1
    mostly_equal: bool = False


EQUAL = Bound()
FLOAT = Bound(of_largest=1e-4, absolute=1e-6)
FLOAT_MODEL = Bound(of_largest=1e-3)


def is_hybrid(model):
    """Whether some operator multiplies float activations by integer weights."""
    for graph in model.subgraphs:
        for node in graph.operators or []:
            if op_name(model, node) in PRODUCTS | RECURRENT:
                types = {TYPE_NAMES[graph.tensors[index].type] for index in node.inputs if index >= 0}
                if TYPE_NAMES[graph.tensors[node.outputs[0]].type] == "float32" and types & NARROW_INTEGERS:
                    return True
    return False


def is_quantized(tensor):
    return TYPE_NAMES[tensor.type] in ("int8", "uint8", "int16") and len(scales_of(tensor)) > 0


def _quantized_bound(tensor, ops, step):
    computing = set(ops) - CARRIERS
    rounded_once = bool(computing) and computing <= ROUNDED_ONCE
    if TYPE_NAMES[tensor.type] == "int16":
        steps = 1 if rounded_once else 64
    else:
        steps = 2 if len(ops) > 1 or "RESIZE_BILINEAR" in ops else 1
    return Bound(steps=steps, step=step, mostly_equal=rounded_once)


def output_bounds(model):
    """The bound of each output of a schema.ModelT."""
    graph = model.subgraphs[0]
    nodes = graph.operators or []
    ops = [op_name(model, node) for node in nodes]
    producers = {int(index): (op, node) for op, node in zip(ops, nodes, strict=True) for index in node.outputs}

    def bound(index):
        tensor = graph.tensors[index]
        kind = TYPE_NAMES[tensor.type]
        op, node = producers.get(index, (None, None))
        if is_quantized(tensor):
            return _quantized_bound(tensor, ops, 1)
        if op == "DEQUANTIZE" and is_quantized(source := graph.tensors[node.inputs[0]]):
            return _quantized_bound(source, ops, float(scales_of(source).max()))
        if kind == "float16":
            return Bound(of_largest=2e-3)
        if not kind.startswith(("float", "complex")):
            return EQUAL
        if is_hybrid(model):
            return Bound(of_largest=3e-2)
        if op in ("EXP", "POW"):
            return Bound(of_each=1e-4, absolute=float(np.finfo(np.float32).tiny))
        return FLOAT

    return [bound(int(index)) for index in graph.outputs]


def _report(problem, wrong, actual, expected):
    at = tuple(int(i) for i in np.argwhere(wrong)[0]) if wrong.ndim else ()
    return f"{problem} in {wrong.sum()} of {wrong.size} elements; at {at}: {actual[at]!r}, expected {expected[at]!r}"


def disagreement(actual, expected, bound):
    """Says how two arrays break the bound, or gives None if they keep it."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.dtype.kind in "SO" and actual.dtype.kind in "SO":
        # An array of fixed-width strings cannot hold NULs at an end.
        kind = "S" if "S" in (actual.dtype.kind, expected.dtype.kind) else "O"
        actual, expected = actual.astype(kind), expected.astype(kind)
    elif actual.dtype != expected.dtype:
        return f"type {actual.dtype}, expected {expected.dtype}"
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, expected {expected.shape}"
    if bound == EQUAL:
        wrong = (actual != expected) & ((actual == actual) | (expected == expected))
        return _report("unequal", wrong, actual, expected) if wrong.any() else None

    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    with np.errstate(invalid="ignore"):  # Signalling NaNs.
        got, wanted = actual.astype(wide), expected.astype(wide)
    finite = np.isfinite(got) & np.isfinite(wanted)
    wrong = ~finite & (got != wanted) & ~(np.isnan(got) & np.isnan(wanted))
    if wrong.any():
        return _report("NaN or infinity differs", wrong, actual, expected)

    got, wanted = np.where(finite, got, 0), np.where(finite, wanted, 0)
    distance = abs(got - wanted)
    if bound.steps:
        distance, allowed = np.rint(distance / bound.step), bound.steps
    else:
        allowed = bound.of_largest * abs(wanted).max(initial=0) + bound.of_each * abs(wanted) + bound.absolute
    if (wrong := distance > allowed).any():
        return _report(f"off by up to {distance.max():.4g}, over {np.max(allowed):.4g},", wrong, actual, expected)
    if bound.mostly_equal and distance.size >= 64 and (distance > 0).mean() > 0.25:
        return _report("rounded differently", distance > 0, actual, expected)
    return None


def assert_agrees(actual, expected, bound):
    __tracebackhide__ = True
    if problem := disagreement(actual, expected, bound):
        raise AssertionError(problem)


def assert_outputs_agree(model, actual, expected):
    """Compares all outputs of a schema.ModelT, each by its own bound."""
    __tracebackhide__ = True
    for position, (got, wanted, bound) in enumerate(zip(actual, expected, output_bounds(model), strict=True)):
        if problem := disagreement(got, wanted, bound):
            raise AssertionError(f"output {position}: {problem}")
