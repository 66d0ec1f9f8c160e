"""Normalizations, rotary embedding and gated activations are one step each, however they are written."""

import numpy as np
import pytest

from float_graph import FloatGraph

EPSILON = 1e-3
ISAS = pytest.mark.parametrize("options", [{}, {"isa": "portable"}], ids=str)


class Norms(FloatGraph):
    """Each method spells a normalization of `x` over `axes`, as some exporter does."""

    def __init__(self, shape, axes):
        super().__init__()
        self.shape, self.axes = shape, axes
        self.x = self.fed(self.normal(*shape) * 3 + 1)
        self.kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
        self.gain, self.bias = (self.normal(*shape[axes[0] :]) for _ in range(2))

    def mean(self, x, keep=True):
        return self.reduce("MEAN", x, self.axes, keep)

    def factor(self, squares, keep=True):
        return self.op("RSQRT", self.op("ADD", self.mean(squares, keep), EPSILON))

    def affine(self, y):
        return self.op("ADD", self.bias, self.op("MUL", self.gain, y))

    def rms(self):
        r = self.reshape(self.factor(self.op("MUL", self.x, self.x), keep=False), *self.kept)
        return self.op("MUL", self.op("MUL", self.x, r), self.gain)

    def rms_of_a_reshape(self):
        return self.op("MUL", self.x, self.factor(self.op("MUL", self.x, self.reshape(self.x, *self.shape))))

    def rms_by_powers(self):
        total = self.reduce("SUM", self.op("POW", self.x, 2.0), self.axes, True)
        mean = self.op("DIV", total, float(np.prod(self.shape) / np.prod(self.kept)))
        return self.op("MUL", self.op("POW", self.op("ADD", EPSILON, mean), -0.5), self.x)

    def textbook(self):
        centered = self.op("SUB", self.x, self.mean(self.x))
        root = self.op("SQRT", self.op("ADD", self.mean(self.op("SQUARE", centered)), EPSILON))
        return self.affine(self.op("DIV", centered, root))

    def pytorch(self):
        mean = self.mean(self.x, keep=False)
        r = self.factor(self.op("SQUARED_DIFFERENCE", self.x, self.reshape(mean, *self.kept)), keep=False)
        shift = self.reshape(self.op("SUB", 0.0, self.op("MUL", r, mean)), *self.kept)
        return self.affine(self.op("ADD", self.op("MUL", self.x, self.reshape(r, *self.kept)), shift))

    def keras(self):
        mean = self.mean(self.x)
        multiplier = self.op("MUL", self.factor(self.op("SQUARED_DIFFERENCE", self.x, mean)), self.gain)
        shift = self.op("SUB", self.bias, self.op("MUL", mean, multiplier))
        return self.op("ADD", self.op("MUL", self.x, multiplier), shift)


SPELLINGS = ["rms", "rms_of_a_reshape", "rms_by_powers", "textbook", "pytorch", "keras"]


@ISAS
@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    ("shape", "axes"), [((1, 1, 64), [2]), ((2, 5, 83), [2]), ((2, 3, 4, 5), [2, 3]), ((2, 9000), [1])], ids=str
)
def test_a_normalization_is_one_step(spelling, shape, axes, options):
    g = Norms(shape, axes)
    kernel = "rms norm f32" if spelling.startswith("rms") else "layer norm f32"
    assert g.kernels_if_right([getattr(g, spelling)()], **options) == [kernel]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_statistics_that_are_broadcast_across_their_runs_are_no_normalization(spelling):
    g = Norms((6, 6), [1])
    g.kept, mean = [1, 6], g.mean
    g.mean = lambda x, keep=True: mean(x, False)
    if spelling == "rms_by_powers":
        g.axes = [0]
    assert not any("norm" in kernel for kernel in g.kernels_if_right([getattr(g, spelling)()]))


@ISAS
@pytest.mark.parametrize("groups", [1, 3, 6])
def test_group_normalization_has_a_gain_for_each_channel(groups, options):
    g, grouped = FloatGraph(), (2, groups, 6 // groups, 1)
    x = g.fed(g.normal(2, 6, 5, 7) + 2)
    runs = g.reshape(x, *grouped[:3], 35)
    mean = g.reduce("MEAN", runs, [2, 3], True)
    centered = g.op("SUB", runs, mean)
    r = g.op("RSQRT", g.op("ADD", g.reduce("MEAN", g.op("MUL", centered, centered), [2, 3], True), EPSILON))
    multiplier = g.op("MUL", r, g.normal(*grouped[1:]))
    shift = g.op("ADD", g.op("MUL", g.op("MUL", mean, -1.0), multiplier), g.normal(*grouped[1:]))
    y = g.op("ADD", g.op("MUL", x, g.reshape(multiplier, 2, 6, 1, 1)), g.reshape(shift, 2, 6, 1, 1))
    assert g.kernels_if_right([y], **options) == ["layer norm f32"]


@pytest.mark.parametrize(("operator", "shape"), [("MUL", (6, 6)), ("MUL", ()), ("SUB", (6,)), ("DIV", (6,))])
def test_other_arithmetic_stays_outside(operator, shape):
    g = Norms((6, 6), [1])
    kernels = g.kernels_if_right([g.op(operator, g.rms_of_a_reshape(), g.normal(*shape))])
    assert (kernels[0], len(kernels)) == ("rms norm f32", 2)


def test_normalizations_in_a_row_are_one_step_each():
    g = Norms((4, 6), [1])
    for spelling in SPELLINGS:
        g.x = g.op("ADD", g.x, getattr(g, spelling)())
    assert sum("norm" in kernel for kernel in g.kernels_if_right([g.x])) == len(SPELLINGS)


def halves(g, x, shape, swapped=False):
    size = [*shape[:-1], shape[-1] // 2]
    return [g.op("SLICE", x, [0, 0, 0, start], size) for start in (0, size[-1])][:: -1 if swapped else 1]


def rotated_whole(g, x, shape, swapped=False):
    cosines, sines = (g.fed(g.normal(shape[2], shape[3])) for _ in range(2))
    low, high = halves(g, x, shape, swapped)
    return g.op("ADD", g.op("MUL", x, cosines), g.op("MUL", g.join([g.op("MUL", high, -1.0), low], 3), sines))


def rotated_by_halves(g, x, shape, swapped=False):
    cosines, sines = (g.fed(g.normal(shape[0], 1, shape[2], shape[3] // 2)) for _ in range(2))
    low, high = halves(g, x, shape, swapped)
    new_low = g.op("SUB", g.op("MUL", low, cosines), g.op("MUL", sines, high))
    return g.join([new_low, g.op("ADD", g.op("MUL", high, cosines), g.op("MUL", low, sines))], -1)


@ISAS
@pytest.mark.parametrize("rotated", [rotated_whole, rotated_by_halves])
@pytest.mark.parametrize("shape", [(1, 3, 1, 64), (2, 3, 7, 38), (1, 1, 5, 4)], ids=str)
def test_rotary_embedding_is_one_step_with_the_transposes_around_it(rotated, shape, options):
    g = FloatGraph()
    x = g.transpose(g.fed(g.normal(shape[0], shape[2], shape[1], shape[3])), 0, 2, 1, 3)
    assert g.kernels_if_right([g.transpose(rotated(g, x, shape), 2, 0, 1, 3)], 0, **options) == ["rotary f32"]


@pytest.mark.parametrize("rotated", [rotated_whole, rotated_by_halves])
def test_halves_in_the_other_order_are_no_rotary_embedding(rotated):
    g, shape = FloatGraph(), (1, 2, 3, 8)
    assert "rotary f32" not in g.kernels_if_right([rotated(g, g.fed(g.normal(*shape)), shape, swapped=True)])


@ISAS
@pytest.mark.parametrize("other_shape", [(5, 70), (70,), (5, 1)], ids=str)
@pytest.mark.parametrize("function", ["swish", "gelu", "approximate gelu"])
def test_a_gated_activation_is_one_step(function, other_shape, options):
    g = FloatGraph()
    x, other = g.fed(g.normal(5, 70) * 4), g.fed(g.normal(*other_shape))
    if function == "swish":
        gate = g.op("MUL", g.op("LOGISTIC", x), x)
    else:
        gate = g.op("GELU", x, options="GeluOptions", approximate=function != "gelu")
    assert g.kernels_if_right([g.op("MUL", other, gate)], **options) == [f"{function.split()[-1]} gate f32"]


@ISAS
@pytest.mark.parametrize("function", ["SIN", "COS"])
def test_the_angles_of_any_position_keep_their_precision(function, options):
    g = FloatGraph()
    angles = np.float32([*np.geomspace(1e-20, 1e30, 3000), *range(-131072, 131072, 7), np.inf, np.nan])
    assert g.kernels_if_right([g.op(function, g.fed(angles))], 2e-7, **options) == [f"{function.lower()} f32"]
