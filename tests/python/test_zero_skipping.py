"""Leaving out the inputs that are zero changes no result. test_kernels_sparse.c shows that they are left out."""

import numpy as np
import pytest

from engines import open_linnet, run
from float_graph import FloatGraph


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("special", [1, np.inf, np.nan])
@pytest.mark.parametrize("place", ["inputs", "weights"])
def test_results_equal_those_of_the_dense_kernel(place, special, threads):
    g = FloatGraph()
    x, weights = np.maximum(g.normal(120, 100) - 0.6, 0), g.normal(490, 100)
    (x if place == "inputs" else weights)[-1, 7] = weights[200, 50] = special
    content = g.finish([g.op("FULLY_CONNECTED", g.fed(x), weights, g.normal(490), options="FullyConnectedOptions")])
    sparse, dense = (run(open_linnet(content, skip_zeros=on, threads=threads), g.feeds)[0] for on in (True, False))
    np.testing.assert_array_equal(sparse, dense)
    assert np.isnan(sparse[x[:, 50] == 0, 200]).all() == (special != 1)
