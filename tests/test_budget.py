"""`max_centers`: the size levels off, and the filter goes on learning."""

import numpy as np
import pytest
import rkaf
from support import KERNEL_FILTERS, build, score, stream


@pytest.mark.parametrize("speed", [1 / 30, 1 / 300, 1 / 2000])
def test_500_centres_follow_a_drift_within_1_db(speed):
    rng = np.random.default_rng(0)
    X = 0.5 * rng.normal(size=(20_000, 2)) + speed * np.arange(20_000)[:, None]
    y = np.sin(2 * X[:, 0]) * np.cos(X[:, 1]) + 0.05 * rng.normal(size=len(X))
    free, bounded = (rkaf.QKLMS(rkaf.Gaussian(0.4), quantization=0.12, max_centers=n) for n in (None, 500))
    assert score(bounded.run(X, y), y) < score(free.run(X, y), y) + 1
    assert bounded.n_centers_ == 500 < free.n_centers_ / 3


def test_500_centres_keep_a_circuit_that_comes_round_again_within_1_db():
    rng, angles = np.random.default_rng(0), np.arange(20_000) / 1200
    X = 0.4 * rng.normal(size=(20_000, 2)) + 8 * np.c_[np.cos(angles), np.sin(angles)]
    y = np.sin(2 * X[:, 0]) * np.cos(1.5 * X[:, 1]) + 0.05 * rng.normal(size=len(X))
    free, bounded = (rkaf.QKLMS(rkaf.Gaussian(0.4), quantization=0.15, max_centers=n) for n in (None, 500))
    assert score(bounded.run(X, y), y) < score(free.run(X, y), y) + 1


@pytest.mark.parametrize("cls", KERNEL_FILTERS)
def test_a_full_filter_learns_a_new_region(cls):
    X, y = stream(3000, 2)
    options = {"global_step_size": 0.05} if cls is rkaf.QKLMSGU else {}
    f = build(cls, rkaf.Gaussian(0.4), max_centers=30, **options).fit(X, y)
    if cls.__name__ == "KRLS":
        pytest.skip("as published, KRLS stops admitting centres when it is full")
    assert score(f.run(X + 10, -y), -y) < -5
    assert f.n_centers_ <= 30


def test_the_size_control_holds_its_band_through_a_change():
    X, y = rkaf.datasets.embed(rkaf.datasets.switching_series(10_000), 2)
    f = rkaf.MKNLMSBT(
        [rkaf.Gaussian(0.7), rkaf.Gaussian(0.35)], step_size=0.09, min_centers=40, max_centers=60
    )
    sizes = rkaf.learning_curve(f, lambda _: (X, y), runs=1).n_centers[200:]
    assert 40 <= sizes.min() <= sizes.max() <= 60
    assert sizes.mean() < 59.5, "the budget alone would keep it at 60"
