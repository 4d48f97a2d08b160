"""AutoFilter on kinds of stream that need different members."""

import numpy as np
import pytest
import rkaf
from rkaf.datasets import embed
from support import measured_series, score, stream

rng, clock = np.random.default_rng(0), np.arange(3000)
normal = rng.normal(size=(3000, 20))
noise = 0.1 * rng.normal(size=3000)
moving = 0.5 * normal[:, :2] + clock[:, None] / 200


@pytest.mark.parametrize(
    ("name", "lags", "target"), [("santafe.dat", 10, -26.8), ("mg30.dat", 7, -33.1), ("lorenz.dat", 6, -67.7)]
)
def test_measured_series(name, lags, target):
    X, y = embed(measured_series(name), lags)
    assert score(rkaf.AutoFilter().run(X, y), y) < target


@pytest.mark.parametrize(
    ("X", "clean", "slack"),
    [
        pytest.param(normal[:, :5], 0 * noise, 0.2, id="pure noise"),
        pytest.param(normal[:200], normal[:200] @ np.arange(20), 1.5, id="short and linear"),
        pytest.param(
            normal, np.sin(2 * normal[:, 0]) + np.cos(2 * normal[:, 1]), 4, id="irrelevant features"
        ),
        pytest.param(moving, np.sin(2 * moving[:, 0]) + np.cos(moving[:, 1]), 3, id="drifting inputs"),
        pytest.param(normal[:, :2], np.sin(2 * normal[:, 0]) * np.sign(1000 - clock), 1.5, id="a switch"),
        pytest.param(np.c_[clock, normal[:, 0]], 0.01 * clock + np.tanh(3 * normal[:, 0]), 2, id="a trend"),
    ],
)
def test_it_comes_close_to_the_noise(X, clean, slack):
    y = clean + noise[: len(clean)]
    assert score(rkaf.AutoFilter().run(X, y), y) < score(clean, y) + slack


def test_it_matches_the_last_value_on_a_random_walk():
    X, y = embed(np.cumsum(noise), 6)
    assert score(rkaf.AutoFilter().run(X, y), y) < score(X[:, -1], y) + 0.2


def test_it_says_which_members_carry_the_weight():
    assert rkaf.AutoFilter().weights_ == {}
    weights = rkaf.AutoFilter().fit(*stream(1000)).weights_
    assert sum(weights.values()) == pytest.approx(1)
    assert sum(weight for name, weight in weights.items() if "kernel" in name) > 0.99


def test_a_regime_that_returns_is_remembered():
    X, y = stream(5000, 4)
    X[3000:4500] += 40
    y[3000:4500] = X[3000:4500, 0]
    errors = (rkaf.AutoFilter().run(X, y) - y) ** 2
    assert errors[4650:4750].mean() < 2 * errors[2500:3000].mean()


def test_memory_levels_off():
    f, sizes = rkaf.AutoFilter(), []
    for seed in range(3):
        f.run(*stream(4000, 3, seed))
        sizes.append(len(f.to_bytes()))
    assert sizes[2] < 1.01 * sizes[0] < 2e6
