"""Fused attention gives what its nodes give, in every layout and under every mask."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines import open_linnet, open_litert, run
from float_graph import FloatGraph
from sampling import FURTHER_ONE_IN

LOWEST = float(np.finfo(np.float32).min)
ATTENTION_KERNELS = {"attention f32", "mask summary", "attention merge"}


@dataclasses.dataclass
class Layer:
    batch: int = 1
    key_heads: int = 2
    heads_per_key: int = 2
    positions: int = 3
    keys: int = 200
    depth: int = 16
    value_depth: int = 16
    # The axes of each operand in memory: batch, head, position and depth.
    query_axes: str = "bhpd"
    key_axes: str = "bhpd"
    value_axes: str = "bhdp"
    result_axes: str = "bhpd"
    folds_heads: bool = True  # Heads that share keys become more queries. If not, the keys are repeated.
    cache_type: type = np.float32
    scaled: str = "queries"
    cap: float = 0
    mask: str = "added"
    hidden: float = -np.inf
    pattern: str = "causal"
    gain: float = 1


def operand(g, shape, axes, dtype=np.float32, gain=1):
    stored = g.fed((gain * g.normal(*[shape["bhpd".index(axis)] for axis in axes])).astype(dtype))
    x = stored if dtype == np.float32 else g.op("CAST", stored)
    return x if axes == "bhpd" else g.transpose(x, *map(axes.index, "bhpd"))


def shown_keys(g, layer):
    """By position and key."""
    keys = np.arange(layer.keys)
    ends = g.random.integers(layer.keys) + np.arange(layer.positions)[:, None]
    causal, window = keys <= ends, keys > np.minimum(ends, layer.keys - 1) - 40
    return {
        "causal": causal,
        "window": causal & window,
        "window and sink": causal & (window | (keys < 2)),
        "scattered": g.random.random(causal.shape) < 0.5,
        "padded": causal & (np.arange(layer.positions)[:, None] % 3 == 1),
    }[layer.pattern]


def masked(g, layer, scores, copies):
    shown = shown_keys(g, layer)[None, None]
    if layer.mask in ("added", "bias"):
        bias = g.normal(*shown.shape) * 20 * (layer.mask == "bias")
        mask = g.fed(np.where(shown, bias, layer.hidden).astype(np.float32))
        return g.op("ADD", g.join([mask] * copies, 2), scores)
    if layer.mask == "bool added":
        return g.op("ADD", scores, g.join([g.op("SELECT_V2", g.fed(shown), 0.0, layer.hidden)] * copies, 2))
    mask = g.join([g.op("CAST", g.fed(shown == (layer.mask == "true shows")))] * copies, 2)
    choices = (scores, layer.hidden) if layer.mask == "true shows" else (layer.hidden, scores)
    return g.op("SELECT_V2", g.op("NOT_EQUAL", mask, 0.0, dtype=bool), *choices)


def attention(g, layer):
    b, groups, copies, p = layer.batch, layer.key_heads, layer.heads_per_key, layer.positions
    q = operand(g, (b, groups * copies, p, layer.depth), layer.query_axes, gain=layer.gain)
    k = operand(g, (b, groups, layer.keys, layer.depth), layer.key_axes, layer.cache_type)
    v = operand(g, (b, groups, layer.keys, layer.value_depth), layer.value_axes, layer.cache_type)
    scale = layer.depth**-0.5
    if layer.scaled == "both":
        q, k = g.op("MUL", q, scale**0.5), g.op("MUL", scale**0.5, k)
    elif layer.scaled == "queries":
        q = g.op("MUL", q, scale)

    def repeated(x):
        x = g.reshape(x, b, groups, 1, layer.keys, -1)
        return g.reshape(g.op("TILE", x, (1, 1, copies, 1, 1)), b, groups * copies, layer.keys, -1)

    if layer.folds_heads:
        scores = g.matmul(g.reshape(q, b, groups, copies * p, -1), k, adj_y=True)
    else:
        scores, v = g.matmul(q, g.transpose(repeated(k), 0, 1, 3, 2)), repeated(v)
    if layer.scaled == "scores":
        scores = g.op("DIV", scores, 1 / scale)
    if layer.cap:
        scores = g.op("MUL", g.op("TANH", g.op("MUL", scores, 1 / layer.cap)), layer.cap)
    if layer.mask != "none":
        scores = masked(g, layer, scores, copies if layer.folds_heads else 1)
    result = g.reshape(g.matmul(g.softmax(scores), v), b, groups * copies, p, -1)
    return g.transpose(result, *map("bhpd".index, layer.result_axes))


def check(layer, seed=0, tolerance=2e-5, **options):
    g = FloatGraph(seed)
    kernels = g.kernels_if_right([attention(g, layer)], tolerance, **options)
    assert "attention f32" in kernels
    assert set(kernels) <= ATTENTION_KERNELS
    return g, kernels


AXES = st.sampled_from(["bhpd", "bphd", "bhdp"])
DEPTHS = st.sampled_from([1, 3, 8, 16, 20, 64, 72])
layers = st.builds(
    Layer,
    batch=st.integers(1, 2),
    key_heads=st.integers(1, 3),
    heads_per_key=st.integers(1, 3),
    positions=st.sampled_from([1, 1, 2, 5, 9, 22, 33, 67]),
    keys=st.sampled_from([2, 7, 32, 33, 100, 290, 1100]),
    depth=DEPTHS,
    value_depth=DEPTHS,
    query_axes=AXES,
    key_axes=AXES,
    value_axes=AXES,
    result_axes=AXES,
    folds_heads=st.booleans(),
    cache_type=st.sampled_from([np.float32, np.float16]),
    scaled=st.sampled_from(["queries", "both", "scores"]),
    cap=st.sampled_from([0, 0, 1.5]),
    mask=st.sampled_from(["none", "added", "bias", "bool added", "true shows", "true hides"]),
    hidden=st.sampled_from([-np.inf, LOWEST, -1e12, -30.0]),
    pattern=st.sampled_from(["causal", "window", "window and sink", "scattered", "padded"]),
)


@settings(max_examples=300 // FURTHER_ONE_IN, derandomize=True, deadline=None, database=None)
@given(layers, st.integers(0, 99), st.sampled_from([{}, {"isa": "portable"}]))
def test_attention_agrees_with_its_nodes(layer, seed, options):
    g = FloatGraph(seed)
    assert g.kernels_if_right([attention(g, layer)], 2e-5, **options).count("attention f32") == 1
    on_threads = run(open_linnet(g.finish(), threads=3, **options), g.feeds)
    np.testing.assert_array_equal(on_threads[0], g.results[0])


@pytest.mark.parametrize("positions", [1, 40])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"cache_type": np.float16},
        {"mask": "true shows", "hidden": -1e4},
        {"mask": "bool added"},
        {"cap": 5.0, "key_axes": "bhdp"},
        {"folds_heads": False, "scaled": "both"} | dict.fromkeys(["query_axes", "key_axes", "value_axes"], "bphd"),
    ],
    ids=str,
)
def test_the_exporters_layouts_need_no_copy_and_agree_with_litert(layout, positions):
    g, _ = check(Layer(positions=positions, result_axes="bphd", **layout))
    np.testing.assert_allclose(g.results[0], run(open_litert(g.finish()), g.feeds)[0], 0, 1e-5)


@pytest.mark.parametrize("positions", [1, 40])
@pytest.mark.parametrize(("mask", "hidden"), [("added", -np.inf), ("added", -1e4), ("true shows", -1e4)])
def test_keys_far_behind_the_visible_ones_are_never_read(mask, hidden, positions):
    g, _ = check(Layer(positions=positions, keys=4000, mask=mask, hidden=hidden), seed=3)
    _, k, v, given_mask = g.feeds
    unused = np.flatnonzero((given_mask if mask == "true shows" else given_mask == 0).any((0, 1, 2))).max() + 32
    assert unused < 4000
    k[:, :, unused:] = v[:, :, :, unused:] = np.nan
    np.testing.assert_array_equal(run(open_linnet(g.finish()), g.feeds)[0], g.results[0])


@pytest.mark.parametrize("positions", [1, 40])
@pytest.mark.parametrize("mask", ["added", "true shows"])
def test_a_finite_mask_does_not_hide_from_huge_scores(mask, positions):
    g = FloatGraph()
    result = attention(g, Layer(positions=positions, keys=1000, mask=mask, hidden=-1e4, pattern="window"))
    q, k, _, given_mask = g.feeds
    shown = (given_mask if mask == "true shows" else given_mask == 0).any((0, 1, 2))
    q[...], k[...] = 1, np.where(shown, -4096, 0)[:, None]  # Visible scores are -16,384, and hidden ones 0.
    assert "attention f32" in g.kernels_if_right([result])


@pytest.mark.parametrize("positions", [1, 40])
@pytest.mark.parametrize("feed", range(4))
def test_nan_in_a_visible_place_comes_through(feed, positions):
    g = FloatGraph()
    result = attention(g, Layer(positions=positions))
    g.feeds[feed].flat[0] = np.nan
    assert "attention f32" in g.kernels_if_right([result])
    assert np.isnan(g.results[0]).any()


@pytest.mark.parametrize("positions", [300, 700])
def test_many_queries_without_a_mask_go_in_large_bands(positions):
    check(Layer(key_heads=6, positions=positions, keys=100, mask="none", folds_heads=False))


def test_few_queries_share_out_their_keys():
    assert "attention merge" in check(Layer(positions=1, key_heads=1, keys=2000, mask="none"))[1]


def test_memory_is_linear_in_the_length():
    g = FloatGraph()
    content = g.finish([attention(g, Layer(positions=1500, keys=1500, depth=4, value_depth=4, mask="none"))])
    run(open_linnet(content, memory_limit=2**20), g.feeds)
    with pytest.raises(MemoryError):
        run(open_linnet(content, memory_limit=2**20, disable_passes="attention"), g.feeds)


def test_layers_that_share_a_repeated_mask_are_all_fused():
    g = FloatGraph()
    x, k = g.fed(g.normal(1, 2, 12, 8)), g.fed(g.normal(1, 2, 70, 8))
    mask = g.join([g.fed(np.triu(np.full((1, 1, 4, 70), -np.inf, np.float32), 5))] * 3, 2)
    for _ in range(3):
        x = g.matmul(g.softmax(g.op("ADD", g.matmul(x, k, adj_y=True), mask)), k)
    assert g.kernels_if_right([x]).count("attention f32") == 3


def test_channels_first_attention_has_its_weights_on_the_right():
    g = FloatGraph()
    q, k, v = (g.fed(g.normal(1, 2, depth, 50)) for depth in (8, 8, 12))
    weights = g.softmax(g.matmul(q, k, adj_x=True), beta=0.3)
    assert g.kernels_if_right([g.matmul(v, g.transpose(weights, 0, 1, 3, 2))]) == ["attention f32"]


def test_a_single_head_may_be_fully_connected_layers():
    g = FloatGraph()
    q, k, v = g.fed(g.normal(4, 8)), g.fed(g.normal(50, 8)), g.fed(g.normal(8, 50))
    weights = g.softmax(g.op("FULLY_CONNECTED", q, k, options="FullyConnectedOptions"))
    assert g.kernels_if_right([g.op("FULLY_CONNECTED", weights, v, options="FullyConnectedOptions")]) == [
        "attention f32"
    ]


def test_weights_that_are_an_output_too_are_computed():
    g = FloatGraph()
    x = g.fed(g.normal(2, 9, 8))
    weights = g.softmax(g.matmul(x, x, adj_y=True))
    assert "attention f32" not in g.kernels_if_right([g.matmul(weights, x), weights])


def test_shapes_that_are_computed_do_not_prevent_the_fusion():
    g = FloatGraph()
    x = g.fed(g.normal(2, 9, 8))
    k = g.op("RESHAPE", x, g.op("SHAPE", x, options="ShapeOptions", outType=2, dtype=np.int32))
    assert g.kernels_if_right([g.matmul(g.softmax(g.matmul(x, k, adj_y=True)), x)]) == ["attention f32"]


@pytest.mark.parametrize("positions", [1, 40])
def test_a_profile_leaves_out_the_work_that_the_mask_hides(positions):
    g = FloatGraph(0)
    content = g.finish([int(attention(g, Layer(positions=positions, keys=2000, pattern="window")))])
    steps = []
    for profile in (False, True):
        interpreter = open_linnet(content, profile=profile)
        for _ in range(2):
            run(interpreter, g.feeds)
        steps += [step for step in interpreter.get_steps() if step.kernel == "attention f32"]
    whole, done = steps
    assert 40 / 2000 <= done.multiply_adds / whole.multiply_adds <= 160 / 2000
    assert 40 / 2000 <= done.bytes / whole.bytes <= 0.15
