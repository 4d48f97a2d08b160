"""The least-squares and robust filters, over long and awkward streams."""

import os

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose
from support import score, stream

KERNEL = rkaf.Gaussian(0.6)
LENGTH = int(os.environ.get("RKAF_ORDEAL", 1_000_000))


@pytest.fixture(scope="module", params=[pytest.param(LENGTH, marks=pytest.mark.soak)])
def ordeal(request):
    """Repeated and nearly repeated inputs, silences and flips of sign; then 3000 ordinary samples."""
    n = request.param
    rng, (X, _) = np.random.default_rng(1), stream(n, 2)
    for part, rows in enumerate(np.array_split(np.arange(n - 3000), 20)):
        X[rows] = [X[rows], X[rows].round(), X[rows].round() + 1e-7 * X[rows], 0 * X[rows], X[rows[:1]]][
            part % 5
        ]
    signs = np.where(np.arange(n) // (n // 7 + 1) % 2 == 0, 1, -1)
    return X, signs * np.sin(2 * X.sum(1)) + 0.05 * rng.normal(size=n) * X.any(1)


def ridge(centers, targets, ridges, queries):
    return KERNEL(queries, centers) @ np.linalg.solve(KERNEL(centers, centers) + np.diag(ridges), targets)


@pytest.mark.parametrize("regularization", [1e-2, 1e-6])
@pytest.mark.parametrize("cls", [rkaf.SWKRLS, rkaf.FBKRLS])
def test_windows_still_equal_ridge_regression(cls, regularization, ordeal):
    X, y = ordeal
    f, rows = cls(KERNEL, max_centers=40, regularization=regularization), np.c_[X, y]
    f.run(X, y)
    # Each centre's target, from a = (G + ρI)⁻¹ t, must be that of a sample at that input.
    targets = (KERNEL(f.centers_, f.centers_) + regularization * np.eye(40)) @ f.coef_
    for center, target in zip(f.centers_, targets):
        assert np.abs(rows[(center == X).all(1), 2] - target).min() < 1e-6
    if cls is rkaf.SWKRLS:
        assert_allclose(
            f.predict(X[-99:]), ridge(X[-40:], y[-40:], [regularization] * 40, X[-99:]), atol=1e-6
        )


def test_qkrls_still_equals_ridge_regression_on_the_quantized_inputs(ordeal):
    X, y = ordeal
    f, quantizer = rkaf.QKRLS(KERNEL, quantization=0.3).fit(X, y), rkaf.Quantizer(0.3)
    counts = np.bincount(cells := quantizer.quantize(X))
    expected = ridge(quantizer.centers_, np.bincount(cells, y) / counts, 0.01 / counts, X[-99:])
    assert_allclose(f.predict(X[-99:]), expected, atol=1e-6)


def test_krls_still_equals_least_squares_on_its_centres(ordeal):
    X, y = ordeal
    f = rkaf.KRLS(KERNEL, ald_threshold=0.01).fit(X[:5000], y[:5000])
    # From here on it admits nothing. The first samples count through their expansions at the time.
    twin = rkaf.reference.KRLS(KERNEL, ald_threshold=0.01).fit(X[:5000], y[:5000])
    f.ald_threshold = 1.0
    f.run(X[5000:], y[5000:])
    inverse = np.linalg.inv(KERNEL(f.centers_, f.centers_))
    B = KERNEL(X[5000:], f.centers_) @ inverse
    values = np.linalg.solve(twin.normal + B.T @ B, twin.moments[:, 0] + B.T @ y[5000:])
    assert_allclose(f.predict(f.centers_), values, atol=1e-6)


def test_rls_still_equals_weighted_least_squares(ordeal):
    X, y = ordeal
    f, weights = rkaf.RLS(forgetting=0.99), 0.99 ** (np.arange(3000)[::-1] / 2)
    assert np.abs(f.run(X, y)).max() < 100
    assert_allclose(
        f.coef_, np.linalg.lstsq(X[-3000:] * weights[:, None], y[-3000:] * weights, rcond=None)[0], atol=1e-9
    )


@pytest.mark.parametrize("forgetting", [0.9, 0.99, 0.999])
def test_rls_takes_no_step_on_rounding_error(forgetting):
    """While one input repeats, the weights across it have no cause to move, whatever the target does."""
    n = round(80 / (1 - forgetting))
    for seed in range(10):
        X, y = stream(2000, 3, seed)
        f = rkaf.RLS(forgetting=forgetting).fit(X, y)
        f.run(np.broadcast_to(X[0], (n, 3)), np.ones(n))
        f.run(np.broadcast_to(X[0], (n, 3)), -np.ones(n))
        assert np.linalg.norm(f.coef_) * np.linalg.norm(X[0]) < 3


def test_rls_tracks_beside_dead_and_collinear_columns():
    X, _ = stream(200_000, 2)
    y = np.where(np.arange(200_000) < 199_000, 1, -1) * X[:, 0] + 0.01 * np.random.default_rng(1).normal(
        size=200_000
    )
    guesses = rkaf.RLS(forgetting=0.98).run(np.c_[0 * y, X, 3 * X[:, 0], 0 * y + 1, 0 * y + 0.3], y)
    assert score(guesses[-1000:], y[-1000:]) < -33


@pytest.mark.parametrize(
    "f",
    [
        rkaf.KRLST(KERNEL, max_centers=40, forgetting=0.999),
        rkaf.KRLST(KERNEL, max_centers=40, forgetting=0.99, regularization=1e-6),
        rkaf.KRLST(max_centers=40, forgetting=0.999),
        rkaf.KAP(KERNEL),
        rkaf.QKAPA(KERNEL),
        rkaf.SWKRLS(KERNEL, max_centers=60),
    ],
    ids=repr,
)
def test_trackers_still_track(f, ordeal):
    X, y = ordeal
    f.run(X, y)
    X, y = X[-3000:], -y[-3000:]
    assert score(f.run(X, y), y) < -15


def test_kap_without_regularization_survives_repeated_inputs(ordeal):
    X, y = ordeal
    assert np.isfinite(rkaf.KAP(KERNEL, regularization=0.0).run(X, y)).all()


def test_krlst_without_forgetting_stays_sound(ordeal):
    X, _ = ordeal
    y = np.sin(2 * X.sum(1))
    f = rkaf.KRLST(KERNEL, max_centers=40, forgetting=1.0, regularization=1e-6)
    assert score(f.run(X, y)[-3000:], y[-3000:]) < -35


@pytest.mark.parametrize("f", [rkaf.KRLST(), rkaf.KRLST(KERNEL, regularization=0.05)], ids=repr)
def test_krlst_uncertainty_is_calibrated(f):
    X, y = stream(6000, 2, noise=0.15)
    mean, std = f.fit(X[:3000], 40 * y[:3000]).predict(X[3000:], return_std=True)
    assert 0.87 < np.mean(abs(40 * y[3000:] - mean) < 1.645 * std) < 0.93
    assert f.predict([[9, 9]], return_std=True)[1] > 3 * std.mean()


def test_krlst_uncertainty_equals_the_reference():
    X, y = stream(200, 2)
    ours, theirs = (
        m.KRLST(KERNEL, max_centers=25, forgetting=0.99).fit(X, np.c_[y, y**2])
        for m in (rkaf, rkaf.reference)
    )
    assert_allclose(ours.predict(2 * X, return_std=True), theirs.predict(2 * X, return_std=True), atol=1e-8)


@pytest.mark.parametrize("kernel", [KERNEL, None])
def test_qkmcc_shrugs_off_wild_outliers(kernel):
    rng, (X, y) = np.random.default_rng(2), stream(8000, 2)
    wild = np.where(rng.random(8000) < 0.05, rng.choice([-1, 1], 8000) * rng.uniform(5, 50, 8000), y)
    assert score(rkaf.QKMCC(kernel).run(X, wild), y) < score(rkaf.QKMCC(kernel).run(X, y), y) + 3
    assert score(rkaf.QKLMS(kernel).run(X, wild), y) > score(rkaf.QKLMS(kernel).run(X, y), y) + 15
