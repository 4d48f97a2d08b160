"""AutoFilter's local process against its twin, and the twin's gradient against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rkaf import _native
from rkaf.reference.local import LocalProcess

sizes = pytest.mark.parametrize(
    ("neighbors", "inputs", "outputs"), [(1, 1, 1), (9, 2, 3), (47, 5, 1), (30, 35, 2)]
)


def problem(neighbors, inputs, outputs):
    rng = np.random.default_rng(neighbors)
    process = LocalProcess(
        covariance=rng.normal([-1, -2, 0, -2], 0.3),
        scales=rng.normal(-np.log(2 * inputs) / 2, 0.3, inputs),
        mixing=rng.normal(0, 0.1, (min(inputs, 32), inputs)),
        slopes=rng.normal(0, 0.3, (outputs, inputs)),
    )
    Z = rng.normal(size=(neighbors + 1, inputs))
    Z[0, 0], Z[neighbors // 2] = 5, Z[neighbors // 3]
    return process, Z, rng.normal(size=(neighbors, outputs)), rng.normal(size=outputs)


@sizes
def test_the_core_agrees_to_single_precision(neighbors, inputs, outputs):
    process, Z, Y, weights = problem(neighbors, inputs, outputs)
    means, variances, gradient = _native.local_process(
        Z.T, Y.T, [group.ravel() for group in process], weights
    )
    assert_allclose((means, variances), process.predict(Z, Y), rtol=1e-4, atol=1e-5)
    for ours, theirs in zip(gradient, process.gradient(Z, Y, weights)):
        assert_allclose(ours, theirs.ravel(), atol=1e-5 + 1e-3 * abs(theirs).max())


@sizes
def test_the_gradient_is_that_of_the_prediction(neighbors, inputs, outputs):
    process, Z, Y, weights = problem(neighbors, inputs, outputs)
    for name, slopes in process.gradient(Z, Y, weights)._asdict().items():
        for seed in range(5):
            step = 1e-6 * np.random.default_rng(seed).normal(size=slopes.shape)
            ends = [process._replace(**{name: getattr(process, name) + sign * step}) for sign in (1, -1)]
            above, below = (weights @ end.predict(Z, Y)[0] for end in ends)
            assert (above - below) / 2 == pytest.approx((slopes * step).sum(), rel=1e-5, abs=1e-13)
