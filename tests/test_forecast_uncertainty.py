"""Quantiles, scores, and the backtest."""

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal

rng, clock = np.random.default_rng(1), np.arange(3000)
CYCLE, NOISE = 10 * np.sin(2 * np.pi * clock / 24), rng.normal(size=3000)
kinds = pytest.mark.parametrize(
    "make", [rkaf.Forecaster, lambda **more: rkaf.Forecaster(rkaf.RLS(), 24, **more)], ids=["experts", "lags"]
)


def test_quantiles_follow_a_skewed_noise():
    noise, chances = np.random.default_rng(2).exponential(size=3000), [0.05, 0.5, 0.95]
    quantiles = rkaf.Forecaster().fit(CYCLE + noise).quantiles(24, chances) - CYCLE[:24, None]
    assert_allclose(quantiles.mean(0), -np.log(1 - np.array(chances)), atol=0.4)


@kinds
def test_quantiles_rise_and_give_the_interval(make):
    forecaster = make().fit(pd.Series((CYCLE + NOISE)[:300], pd.date_range("2024", periods=300, freq="h")))
    table, (_, lower, upper) = (
        forecaster.quantiles(400, [1e-9, 0.01, 0.1, 0.5, 0.9, 0.999]),
        forecaster.forecast(400, 0.8),
    )
    assert (np.diff(table) > 0).all()
    assert table.index.equals(lower.index)
    assert_allclose(table[[0.1, 0.9]].T, [lower, upper])
    for bad in (0, 1, np.nan):
        with pytest.raises(ValueError, match="quantile"):
            forecaster.quantiles(2, [0.5, bad])


@kinds
def test_intervals_hold_their_level_with_inputs(make):
    exog = np.convolve(np.random.default_rng(3).normal(size=3000), np.ones(9) / 3, "same")
    result = rkaf.backtest(make(), CYCLE + 4 * exog + NOISE, 12, exog=exog, origins=400)
    assert_allclose(result.coverage, 0.9, atol=0.06)


@kinds
def test_scores_are_tail_probabilities(make):
    y = CYCLE + NOISE
    y[1000] = np.nan
    guesses, scores = make().run(y, return_scores=True)
    assert_array_equal(guesses, make().run(y))
    assert_array_equal(np.flatnonzero(np.isnan(scores)), [1000])
    for chance in (0.5, 0.1, 0.02):
        assert np.mean(scores[500:] < chance) == pytest.approx(chance, rel=0.5)


@kinds
@pytest.mark.parametrize("size", [15, -1e4])
def test_only_the_spike_is_flagged(make, size):
    y = (CYCLE + NOISE)[:800] + size * (clock[:800] == 600)
    forecaster = make()
    forecaster.run(y)
    assert [step for step in forecaster.anomalies_ if step > 100] == [600]


@kinds
def test_the_threshold_is_the_users(make):
    y, forecaster = (CYCLE + NOISE)[:600], make(threshold=0.05)
    _, scores = forecaster.run(y[:400], return_scores=True)
    assert_array_equal(forecaster.anomalies_, flagged := np.flatnonzero(scores < 0.05))
    assert len(flagged) > 5
    forecaster.threshold = 0.0
    forecaster = rkaf.from_bytes(forecaster.to_bytes())
    forecaster.run(y[400:] + 100)
    assert_array_equal(forecaster.anomalies_, flagged)


@pytest.mark.parametrize(
    "settings",
    [{"periods": [1]}, {"periods": [np.inf]}, {"periods": [12], "lags": 3}, {"threshold": 1}],
    ids=str,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        rkaf.Forecaster(**settings)


def test_a_backtest_forecasts_as_a_stream_does():
    hours = pd.date_range("2024", periods=400, freq="h")
    y, model = pd.Series((CYCLE + NOISE)[:400], hours).drop(hours[[50, 310, 311]]), rkaf.Forecaster()
    result = rkaf.backtest(model, y, 30, origins=7)
    assert (model.n_samples_seen_, result.model.n_samples_seen_) == (0, 400)
    for row, origin in enumerate(result.origins):
        past = y.reindex(hours[:origin])
        expected = model.fit(past).forecast(30)
        assert_array_equal([result.forecasts["rkaf"][row], result.lower[row], result.upper[row]], expected)
        assert_array_equal(result.truth[row], y.reindex(expected.mean.index))
        assert_array_equal(result.forecasts["last value"][row], past.ffill().iloc[-1])
        assert_array_equal(
            result.forecasts["last season"][row], np.resize(past.fillna(past.shift(24))[-24:], 30)
        )
    assert result.mae["rkaf"].mean() < result.mae["last season"].mean() < result.mae["last value"].mean()
    assert "last season" in repr(result)
    assert [len(axes.lines) for axes in result.plot().axes] == [3, 2]


@pytest.mark.parametrize(("data", "steps"), [(NOISE[:10], 6), ([], 1), (np.full(50, np.nan), 1), (NOISE, 0)])
def test_a_backtest_needs_enough_values(data, steps):
    with pytest.raises(ValueError, match="steps"):
        rkaf.backtest(rkaf.Forecaster(), data, steps)


def test_intervals_follow_the_noise_through_the_day():
    is_day = clock % 24 >= 12
    _, lower, upper = rkaf.Forecaster().fit(CYCLE + np.where(is_day, 3, 0.5) * NOISE).forecast(24)
    assert_allclose((upper - lower).reshape(2, 12).mean(1), [3.29 * 0.5, 3.29 * 3], rtol=0.4)
