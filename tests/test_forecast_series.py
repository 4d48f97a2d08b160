"""What a default forecaster must get right: seasons, inputs, growth, outliers and chaos."""

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def wave(n, period, size=20):
    return size * np.sin(2 * np.pi * np.arange(n) / period)


def rmse(ours, truth):
    return np.sqrt(np.mean((np.asarray(ours) - np.asarray(truth)) ** 2))


def ahead(y, steps, exog=None, **settings):
    """The forecast of the last steps from those before."""
    past, future = (None, None) if exog is None else (exog[:-steps], exog[-steps:])
    return rkaf.Forecaster(**settings).fit(y[:-steps], past).forecast(steps, exog=future)


@pytest.mark.parametrize("periods", [[7], [24], [24, 168], [52.18], [365]], ids=str)
def test_periods_are_found_in_plain_arrays(rng, periods):
    y = sum(wave(1500, period) for period in periods) + 3 * rng.normal(size=1500)
    assert_allclose(rkaf.Forecaster().fit(y).periods_, periods, rtol=0.01)


def test_noise_and_random_walks_have_no_period(rng):
    for n in (40, 150, 1000):
        assert rkaf.Forecaster().fit(rng.normal(size=n)).periods_ == []
        assert rkaf.Forecaster().fit(rng.normal(size=n).cumsum()).periods_ == []


@pytest.mark.parametrize(
    "index",
    [pd.date_range("2020", periods=39, freq="MS"), pd.period_range("2020", periods=39, freq="M"), None],
)
def test_a_known_period_needs_only_two_cycles(rng, index):
    y = 100 + np.resize([-20, -25, -10, 0, 5, 10, 15, 10, 0, -5, 10, 60], 39) + 2 * rng.normal(size=39)
    mean = (ahead(y, 12, periods=[12]) if index is None else ahead(pd.Series(y, index), 12)).mean
    assert rmse(mean, y[-12:]) < 6


def test_the_day_of_the_month_counts(rng):
    days = pd.date_range("2023-01-01", periods=600)
    y = pd.Series(50 + 30 * days.is_month_end + 15 * (days.day == 10) + rng.normal(size=600), days)
    assert rmse(ahead(y, 62).mean, y[-62:]) < 2


def test_hours_follow_the_wall_clock(rng):
    hours = pd.date_range("2024-02-01", "2024-04-02", freq="h", tz="Europe/Berlin")
    y = pd.Series(10 + 8 * ((hours.hour >= 8) & (hours.hour < 17)) + 0.3 * rng.normal(size=len(hours)), hours)
    assert rmse(ahead(y, 96).mean, y[-96:]) < 1


@pytest.mark.parametrize(
    "effect",
    [lambda x: 3 * np.roll(x, 5), lambda x: 3 * abs(x), lambda x: 40.0 * (x > 2.3)],
    ids=["lag", "size", "rare"],
)
def test_an_input_counts_at_its_lag_and_in_its_shape(rng, effect):
    exog = rng.normal(size=(1200, 3))
    exog[-10, 1] = 2.6
    y = wave(1200, 24, 5) + effect(exog[:, 1]) + 0.3 * rng.normal(size=1200)
    exog[:, 2] = exog[:, 1] > 2.3
    assert rmse(ahead(y, 48, exog).mean, y[-48:]) < 0.7


def test_an_input_that_starts_late_loses_no_value(rng):
    exog = rng.normal(size=(600, 2))
    y = 100 + wave(600, 12) + 5 * exog[:, 0] + rng.normal(size=600)
    exog[:400, 1] = np.nan
    forecaster = rkaf.Forecaster()
    guesses = forecaster.run(y[:300], exog[:300])
    later = rkaf.from_bytes(forecaster.to_bytes()).run(y[300:], exog[300:])
    assert rmse(np.r_[guesses, later][200:], y[200:]) < 1.5
    assert (later == forecaster.run(y[300:], exog[300:])).all()


@pytest.mark.parametrize(
    "y",
    [100 * 1.05 ** np.arange(72), 5.0 + 3 * np.arange(19), 1e4 * 0.93 ** np.arange(60)],
    ids=["growth", "line", "decay"],
)
def test_steady_change_goes_on(y):
    assert_allclose(ahead(y, 12).mean, y[-12:], rtol=0.1)


def test_four_values_give_a_sober_forecast():
    (mean,), (lower,), (upper,) = rkaf.Forecaster().fit([83, 101, 101, 128]).forecast()
    assert 0 < lower < 120 < mean < 160 < upper < 400


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_intermittent_demand_is_forecast_by_its_mean(rng, share):
    y = (rng.random(800) < share) * rng.integers(1, 20, 800)
    mean, lower, upper = ahead(y, 100)
    assert mean.mean() == pytest.approx(10 * share, rel=0.5)
    assert lower.min() == 0
    assert np.mean((lower <= y[-100:]) & (y[-100:] <= upper)) > 0.8


def test_what_was_never_negative_stays_so(rng):
    y = rng.poisson(np.linspace(40, 1, 120))
    for forecaster in (rkaf.Forecaster(), rkaf.Forecaster(rkaf.NLMS(), lags=2)):
        assert forecaster.fit(y).quantiles(60, [0.001, 0.5]).min() >= 0
        assert forecaster.fit(np.linspace(100, 1, 100)).forecast(20).mean.min() >= 0


@pytest.mark.parametrize("first", [3, 40, 200])
def test_a_spike_that_recurs_is_forecast(rng, first):
    time = np.arange(1248)
    y = 100 + 5 * rng.normal(size=1248) + 900 * ((time >= first) & (time % 48 == first % 48))
    assert rmse(ahead(y, 48).mean, y[-48:]) < 25


@pytest.mark.parametrize("rows", [[0], [1], [3], [250, 251], [60, 171, 222, 390, 455], [497]], ids=str)
def test_sentinels_leave_the_forecast_as_it_was(rng, rows):
    y = 100 + wave(500, 24) + rng.normal(size=500)
    clean = rkaf.Forecaster().fit(y).forecast(24)
    y[rows] = -9999
    mean, lower, upper = rkaf.Forecaster().fit(y).forecast(24)
    assert rmse(mean, clean.mean) < 0.7
    assert np.mean(upper - lower) == pytest.approx(np.mean(clean.upper - clean.lower), rel=0.25)


@pytest.mark.parametrize("since", [2, 3, 10, 60])
def test_a_shift_is_followed_and_widens_the_intervals_for_a_while(rng, since):
    y = np.r_[np.full(700, 10.0), np.full(since, 100.0)] + rng.normal(size=700 + since)
    (mean,), (lower,), (upper,) = rkaf.Forecaster().fit(y).forecast()
    assert lower < 100 < upper
    assert mean == pytest.approx(100, abs=4)
    assert (upper - lower > 9) == (since < 60)


def test_a_chaotic_flow_is_followed_far_ahead():
    y = rkaf.datasets.mackey_glass(1100)
    assert rmse(ahead(y, 60).mean, y[-60:]) < 0.3 * y.std()


@pytest.mark.parametrize(("n", "promotions", "lag"), [(100, 3, 0), (400, 30, 0), (400, 4, 2)])
def test_great_spikes_that_an_input_marks_are_learned(rng, n, promotions, lag):
    exog = np.zeros(n + 3)
    exog[[*rng.choice(n - 3, promotions, replace=False), n]] = 1
    y = 100 + 50 * np.roll(exog, lag) + rng.normal(size=n + 3)
    assert rmse(ahead(y, 3, exog).mean, y[-3:]) < 5


@pytest.mark.parametrize(("length", "since"), [(2, 1), (2, 3), (5, 30), (20, 30)])
def test_a_glitch_is_forgotten_when_it_ends(rng, length, since):
    y = 10 + rng.normal(size=200 + length + since)
    y[200 : 200 + length] = 9999
    assert_allclose(rkaf.Forecaster().fit(y).forecast(6).mean, 10, atol=3)


@pytest.mark.parametrize("since", [1, 2])
def test_a_trend_goes_on_through_a_gap(rng, since):
    y = 100 + np.arange(361.0 + since) + 0.3 * rng.normal(size=361 + since)
    y[300:360] = np.nan
    assert ahead(y, 1).mean[0] == pytest.approx(y[-1], abs=2)


def test_two_demands_are_no_outliers():
    (mean,), _, (upper,) = rkaf.Forecaster().fit([0] * 20 + [5] + [0] * 20 + [7] + [0] * 20).forecast()
    assert 0.1 < mean < 0.4 < upper


def test_swings_fall_with_the_level(rng):
    y = np.where(np.arange(218) < 200, 1000, 10) * (1 + wave(218, 12, 0.1)) * rng.normal(1, 0.01, 218)
    assert_allclose(ahead(y, 12).mean, y[-12:], rtol=0.15)


def test_resets_that_recur_are_forecast(rng):
    y = np.arange(510) % 100 + rng.normal(size=510)
    assert rmse(ahead(y, 20).mean, y[-20:]) < 15


@pytest.mark.parametrize("y", [3.0 ** np.arange(12), np.r_[[5] * 100, 6:10]], ids=["tripling", "ramp"])
def test_a_rise_is_no_series_of_outliers(y):
    assert rkaf.Forecaster().fit(y).forecast().mean[0] >= y[-1] - 0.5


@pytest.mark.parametrize("every", [2, 3])
def test_steps_that_were_never_observed_are_forecast_too(rng, every):
    truth = 100 + wave(2024, 24)
    y = np.where(np.arange(2024) % every, np.nan, truth + rng.normal(size=2024))
    mean, lower, upper = ahead(y, 24)
    assert rmse(mean, truth[-24:]) < 1.2
    assert 2.5 < (upper - lower).min() < (upper - lower).max() < 6


@pytest.mark.parametrize(
    "ending",
    [
        [500, 1000, 100],
        [500, 1000, 600, 300, 100],
        [1000, 300, 100],
        [9999] * 13 + [100, 101],
        [np.nan] * 30 + [200, 100],
    ],
    ids=["rising", "rising and falling", "decaying", "stuck", "after a gap"],
)
def test_a_fault_of_any_shape_ends_when_the_series_is_back(rng, ending):
    mean, lower, upper = rkaf.Forecaster().fit(np.r_[100 + rng.normal(size=295), ending]).forecast(12)
    assert_allclose(mean, 100, atol=2)
    assert (upper - lower).max() < 10


def test_a_shift_in_a_gap_is_followed(rng):
    y = np.r_[100 + rng.normal(size=969), [np.nan] * 30, 200, 200, 200, 201]
    assert rkaf.Forecaster().fit(y).forecast().mean[0] == pytest.approx(200, abs=4)


def test_an_input_that_has_not_fired_lately_still_counts(rng):
    exog = np.isin(np.arange(323), [60, 150, 230, 321])
    y = 100 + 50 * exog + rng.normal(size=323)
    assert rmse(ahead(y, 3, exog).mean, y[-3:]) < 3


def test_a_series_that_has_stopped_has_no_season(rng):
    y = np.r_[100 + wave(480, 24, 30) + rng.normal(size=480), np.zeros(40)]
    assert rkaf.Forecaster().fit(y).forecast(24).mean.max() < 1


def test_a_few_values_among_gaps_give_wide_intervals():
    y = np.full(20, np.nan)
    y[[0, 9, 19]] = 5, 7, 4
    _, (lower,), (upper,) = rkaf.Forecaster().fit(y).forecast()
    assert upper - lower > 3


def test_a_step_like_an_earlier_one_is_believed_at_once(rng):
    y = wave(402, 24) + 12 * np.isin(np.arange(402) // 50, [2, 8]) + rng.normal(size=402)
    y[100:] += np.cumsum(0.5 * rng.normal(size=302))
    seen, bridged = (
        rkaf.Forecaster().fit(np.r_[y[:400], last]).forecast().mean[0] for last in (y[400], np.nan)
    )
    assert seen > bridged + 2


def test_regular_jumps_do_not_spare_a_sentinel(rng):
    y = wave(490, 24) + 200 * (np.arange(490) // 100) + rng.normal(size=490)
    y[470] = -9999
    assert rmse(ahead(y, 10).mean, y[-10:]) < 30
