"""What the papers prove, held against the Rust filters."""

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from rkaf import datasets, theory
from rkaf.experiments import chen
from support import stream

KERNEL = rkaf.Gaussian(1.0)


def test_energy_is_conserved_at_every_step():
    """Chen's eq. 18, for the error function g = f* - f."""

    def squared_norm():
        centers = np.r_[[[-1.0], [1.0]], f.centers_.reshape(-1, 1)]
        weights = np.r_[0.2, 0.2, -f.coef_]
        return weights @ KERNEL(centers, centers) @ weights

    def g(u):
        return datasets.static_target(u[None])[0] - f.predict_one(u)

    f, quantizer = rkaf.QKLMS(KERNEL, step_size=0.6, quantization=0.5), rkaf.Quantizer(0.5)
    X, y = datasets.static_function(300, seed=1)
    for u, target, index in zip(X, y, quantizer.quantize(X)):
        center = quantizer.centers_[index]
        before, prior, at_center, k = squared_norm(), g(u), g(center), KERNEL([center], [u])[0, 0]
        f.update(u, target)
        beta = 2 * (g(u) - prior) * (at_center * k - prior) / k**2
        assert squared_norm() + (prior / k) ** 2 == pytest.approx(before + (g(u) / k) ** 2 + beta, abs=1e-13)


def test_the_emse_of_klms_and_its_minimum_under_quantization():
    def emse(f):
        return chen.excess_errors(f, 2000)[0][-100:].mean()

    klms = emse(rkaf.KLMS(KERNEL, step_size=0.6))
    assert klms == pytest.approx(0.0171, rel=0.02)
    assert klms == pytest.approx(theory.steady_state_emse(0.6, 0.04), rel=0.02)
    sweep = {g: emse(rkaf.QKLMS(KERNEL, step_size=0.6, quantization=g)) for g in (0.1, 0.8, 1.5, 2, 3, 4)}
    assert min(sweep, key=sweep.get) == 2
    assert sweep[2] < klms
    for gamma, value in sweep.items():
        lower, upper = theory.emse_bounds(0.6, 0.04, gamma, chen.STATIC_TARGET_NORM)
        assert lower <= value <= upper


def test_formulas():
    assert theory.feature_space_quantization(2) == pytest.approx((2 - 2 * np.exp(-2)) ** 0.5)
    assert theory.emse_bounds(0.6, 0.04, 2, chen.STATIC_TARGET_NORM) == pytest.approx((0, 0.188), abs=5e-4)
    assert theory.max_step_size([1, -1], [0.5, -0.5], 1.0) == 0.5
    with pytest.raises(ValueError, match="step_size"):
        theory.steady_state_emse(2, 0.04)


def test_rkhs_norm():
    X, y = stream()
    f = rkaf.QKLMS(KERNEL).fit(X, y)
    assert theory.rkhs_norm(f) ** 2 == pytest.approx(f.coef_ @ KERNEL(f.centers_, f.centers_) @ f.coef_)
    f = rkaf.MKNLMSCS([KERNEL, rkaf.Linear()]).fit(X, y)
    parts = [h @ kernel(f.centers_, f.centers_) @ h for kernel, h in zip(f.kernels, f.coef_.T)]
    assert theory.rkhs_norm(f) ** 2 == pytest.approx(sum(parts))
    assert theory.rkhs_norm(f.reset()) == 0


def test_remark_1_gives_the_same_dictionary():
    X, y = stream(500)
    others = [rkaf.Gaussian(0.2), rkaf.Gaussian(0.6)]
    one = rkaf.KNLMS(KERNEL, coherence=0.9).fit(X, y)
    two = rkaf.MKNLMSCS(others, coherence=theory.matching_coherence(0.9, KERNEL, others)).fit(X, y)
    assert_array_equal(one.centers_, two.centers_)
    with pytest.raises(ValueError, match="Gaussian"):
        theory.matching_coherence(0.9, KERNEL, rkaf.Linear())


def test_without_penalty_or_slab_bt_is_cs():
    X, y = stream()
    kernels = [KERNEL, rkaf.Gaussian(0.3)]
    expected = rkaf.MKNLMSCS(kernels, coherence=1, regularization=0).run(X, y)
    assert_allclose(rkaf.MKNLMSBT(kernels, penalty=0).run(X, y), expected, atol=1e-13)


@pytest.mark.parametrize("step_size", [0.3, 1.0, 1.9])
def test_bt_approximates_monotonically(step_size):
    """A step moves the coefficients closer to the minimiser of that step's cost (Yukawa, eq. 11)."""
    kernels, penalty, tolerance, threshold, small = [KERNEL, rkaf.Gaussian(0.4)], 0.01, 0.02, 0.02, 0.1
    f = rkaf.MKNLMSBT(
        kernels,
        step_size=step_size,
        tolerance=tolerance,
        penalty=penalty,
        norm_threshold=threshold,
        small_weight=small,
    )
    X, y = stream(80, 2)
    f.update(X[0], y[0])
    for x, target in zip(X[1:], y[1:]):
        centers, before = np.r_[f.centers_, [x]], np.r_[f.coef_, [[0, 0]]]
        K = np.hstack([kernel(centers, [x]) for kernel in kernels])
        weights = np.where(np.linalg.norm(before, axis=1) > threshold, small, 1)

        # The minimiser spends everything on the centre that buys the most for its weight.
        best, lengths = np.zeros_like(K), np.linalg.norm(K, axis=1)
        j = np.argmax(lengths / weights)
        reach = abs(target) - tolerance - penalty * weights[j] * np.sum(K**2) / lengths[j]
        best[j] = np.sign(target) * max(reach, 0) * K[j] / lengths[j] ** 2

        f.update(x, target)
        after = np.zeros_like(before)
        after[np.isin(centers[:, 0], f.centers_[:, 0])] = f.coef_
        assert np.linalg.norm(after - best) < np.linalg.norm(before - best)
