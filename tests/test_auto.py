"""AutoFilter on kinds of stream that need different members, and what it promises of any."""

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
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
    f, sizes = rkaf.AutoFilter(max_centers=3000), []
    for seed in range(3):
        f.run(*stream(4000, 3, seed))
        sizes.append(len(f.to_bytes()))
    assert f.n_centers_ == 3000
    assert sizes[2] < 1.01 * sizes[0] < 2e6


@pytest.mark.parametrize("max_centers", [1, 2, 47, 100])
def test_a_small_memory_goes_round(max_centers):
    X, y = stream(700, 2)
    whole, single = (rkaf.AutoFilter(max_centers=max_centers) for _ in range(2))
    guesses = whole.run(X, y)
    assert_array_equal([single.update(*sample) for sample in zip(X, y)], guesses)
    assert_array_equal(rkaf.from_bytes(whole.to_bytes()).run(X, y), whole.run(X, y))
    assert score(guesses, y) < (-15 if max_centers > 2 else 1)


def test_it_goes_on_improving():
    X = np.random.default_rng(1).normal(size=(12_000, 6))
    y = np.sin(X[:, :3].sum(1)) * np.cos(X[:, 3] - X[:, 4])
    guesses = rkaf.AutoFilter().run(X, y)
    assert score(guesses, y) < score(guesses[:3000], y[:3000]) - 4


def test_it_follows_a_change_in_which_features_count():
    X = np.random.default_rng(1).normal(size=(6000, 10))
    clean = np.where(np.arange(6000) < 3000, np.sin(2 * X[:, 0]) * X[:, 1], np.sin(2 * X[:, 5]) * X[:, 6])
    f = rkaf.AutoFilter()
    assert score(f.run(X, clean + np.tile(noise, 2))[3000:], clean[3000:]) < -17
    assert set(np.argsort(f.relevance_)[-2:]) == {5, 6}
    assert f.relevance_[[5, 6]].sum() > 0.8
    assert f.relevance_.sum() == pytest.approx(1)


def test_predict_follows_a_slow_drift():
    y = np.sin(2 * normal[:, 0] + clock / 1500) + noise
    assert rkaf.AutoFilter().fit(normal[:, :3], y).score(normal[:, :3], np.sin(2 * normal[:, 0] + 2)) > 0.8


def test_predict_keeps_a_long_noisy_sweep():
    X = np.linspace(-20, 20, 3000)[:, None]
    assert rkaf.AutoFilter().fit(X, np.sin(X[:, 0]) + noise).score(X, np.sin(X[:, 0])) > 0.97


def test_predict_is_a_function_of_each_row_alone():
    X, y = embed(np.cumsum(noise), 4)
    f, order = rkaf.AutoFilter().fit(X, y), np.random.default_rng(1).permutation(len(X))
    guesses = f.predict(X)
    assert_array_equal(f.predict(X[order]), guesses[order])
    assert_array_equal(f.predict(X[7:8]), guesses[7:8])
    assert f.score(X, y) > 0.99
    f.update(X[-1], -9999.0)
    assert f.score(X, y) > 0.99


def test_only_the_next_sample_uses_the_last_target():
    y = np.cumsum(noise)
    f = rkaf.AutoFilter().fit(normal[:, :2], y)
    assert abs(f.predict_one([0, 0]) - y[-1]) < 0.1
    assert f.predict_one([0, 0]) == f.update([0, 0], 1.0)


def strange_columns(rng, n):
    """Two columns that count, and a dead, a rare, a collinear, a heavy-tailed and a sentinel one."""
    a, b = rng.normal(size=(2, n))
    rare, sentinel = rng.random(n) < 0.004, np.where(rng.random(n) < rng.choice([0.002, 0.2]), -9999, b)
    columns = [a, np.full(n, 3.0), 1e-6 * rare, a + 1e-7 * b, rng.standard_cauchy(n) ** 3, sentinel]
    return np.column_stack(columns) * 10.0 ** rng.integers(-6, 7, 6), 20 + a + np.sin(b)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("cls", [rkaf.AutoFilter, rkaf.QKLMS, rkaf.KRLS, rkaf.KRLST])
def test_no_prediction_is_absurd(cls, seed):
    rng = np.random.default_rng(seed)
    X, y = strange_columns(rng, int(rng.choice([40, 400, 1500])))
    f = cls()
    guesses = f.run(X, y)[1:]
    queries = X[rng.integers(len(X), size=200)]
    queries[np.arange(200), rng.integers(6, size=200)] += rng.choice([-1, 1], 200) * 10.0 ** rng.integers(
        -6, 30, 200
    )
    for values, truth in ((guesses, y[1:]), (f.predict(queries), y.mean())):
        assert abs(values - y.mean()).max() < 2 * np.ptp(y)
        assert np.mean((values - truth) ** 2) < (3 if cls is rkaf.AutoFilter else 9) * y.var()


def test_a_frequent_sentinel_does_not_hide_its_column():
    is_missing = np.random.default_rng(1).random(3000) < 0.3
    X, y = np.where(is_missing, -9999, normal[:, 0])[:, None], np.sin(2 * normal[:, 0])
    assert rkaf.AutoFilter().fit(X, y).score(X[~is_missing], y[~is_missing]) > 0.9


@pytest.mark.parametrize("shape", [np.sign, abs], ids=["a step", "a funnel"])
def test_error_bars_hold_and_follow_the_noise(shape):
    X = np.random.default_rng(1).uniform(-2, 2, (8000, 2))
    sizes = 0.1 * 3.0 ** shape(X[:, 1])
    y = np.sin(2 * X[:, 0]) + sizes * np.random.default_rng(2).normal(size=8000)
    f = rkaf.AutoFilter().fit(X[:6000], y[:6000])
    X, y, sizes = X[6000:], y[6000:], sizes[6000:]
    for mean, std in (f.predict(X, return_std=True), f.run(X, y, return_std=True)):
        assert 0.85 < np.mean(abs(mean - y) < 1.645 * std) < 0.95
        assert np.corrcoef(np.log(std), np.log(sizes))[0, 1] > 0.8
    assert f.predict([[30, 0]], return_std=True)[1] > 2 * f.predict([[0, 0]], return_std=True)[1]


@pytest.mark.parametrize("cls", [rkaf.AutoFilter, rkaf.KRLST])
def test_error_bars_come_in_the_targets_form_and_change_nothing(cls):
    X, y = stream(200, 4)
    X, y = X.view(complex), np.c_[y, y**2] * (1 + 2j)
    f, single = cls(), cls()
    mean, std = f.run(X, y, return_std=True)
    assert_allclose(mean, cls().run(X, y), atol=1e-9)
    assert (std.shape, std.dtype, (std[2:] > 0).all()) == (y.shape, float, True)
    single.run(X[:-1], y[:-1])
    assert_allclose(single.predict_one(X[-1], return_std=True), (mean[-1], std[-1]), atol=1e-9)
    assert cls().predict_one([1.0], return_std=True) == (0, 1)


def test_several_outputs_each_get_their_own_blend():
    X = normal[:, :3]
    y = np.c_[1e6 * X @ [1, 2, 3], 1e-6 * np.sign(X[:, 0]) * np.cos(X[:, 1])]
    guesses = rkaf.AutoFilter().run(X, y)
    assert score(guesses[:, 0], y[:, 0]) < -60
    assert score(guesses[:, 1], y[:, 1]) < -10


def test_relevance_has_one_share_for_each_complex_feature():
    X = normal[:800, :6].copy().view(complex)
    assert rkaf.AutoFilter().fit(X, X[:, 1] * abs(X[:, 1])).relevance_.round().tolist() == [0, 1, 0]
    assert not hasattr(rkaf.AutoFilter(), "relevance_")


def test_error_bars_outlast_an_idle_stretch():
    X, y = stream(1500, 2)
    f = rkaf.AutoFilter().fit(X[:1000], y[:1000]).partial_fit(np.zeros((1000, 2)), np.zeros(1000))
    for mean, std in (f.predict(X[1000:], return_std=True), f.run(X[1000:], y[1000:], return_std=True)):
        assert np.mean(abs(mean - y[1000:]) < 1.645 * std) > 0.8
