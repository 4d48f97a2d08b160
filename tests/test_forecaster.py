"""Forecasts, intervals, gaps and indices."""

import copy
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from support import measured_series

rng, clock = np.random.default_rng(0), np.arange(2400)
NOISE = rng.normal(size=2400)
SEASONAL = 0.02 * clock + 5 * np.sin(2 * np.pi * clock / 12) ** 3


def quick():
    return rkaf.Forecaster(rkaf.KRLST(max_centers=20))


def rolling(forecaster, y, origins=300, level=0.9):
    """20-step forecasts from origins in the second half, and the truth."""
    result = rkaf.backtest(forecaster, y, 20, level=level, origins=origins)
    return result.forecasts["rkaf"], result.lower, result.upper, result.truth, result.origins


@pytest.mark.parametrize(("name", "lead"), [("mg30.dat", 15), ("santafe.dat", 6)])
def test_it_beats_a_long_autoregression_on_chaos(name, lead):
    y = measured_series(name)
    mean, lower, upper, truth, origins = rolling(rkaf.Forecaster(), y, 400)
    X, targets = rkaf.datasets.embed(y[: len(y) // 2], 60)
    weights = np.linalg.lstsq(np.c_[X, np.ones(len(X))], targets, rcond=None)[0]
    paths = np.array([y[origin - 60 : origin] for origin in origins])
    for _ in range(20):
        paths = np.c_[paths, paths[:, -60:] @ weights[:-1] + weights[-1]]
    assert 10 * np.log10(np.mean((paths[:, 60:] - truth) ** 2) / np.mean((mean - truth) ** 2)) > lead
    assert_allclose(np.mean((lower <= truth) & (truth <= upper), axis=0)[[0, -1]], 0.9, atol=0.05)


@pytest.mark.parametrize(
    "make", [rkaf.Forecaster, lambda: rkaf.Forecaster(rkaf.QKLMS())], ids=["auto", "QKLMS"]
)
@pytest.mark.parametrize(
    ("y", "least_error"),
    [
        pytest.param(NOISE, 1, id="noise"),
        pytest.param(np.cumsum(NOISE), 10.5, id="random walk"),
        pytest.param(SEASONAL + NOISE, 1, id="trend and season"),
        pytest.param(4 * np.sin(2 * np.pi * clock / 300) + NOISE, 1, id="long period"),
    ],
)
def test_it_comes_close_to_the_best_possible_and_claims_no_more(make, y, least_error):
    mean, lower, upper, truth, _ = rolling(make(), y)
    assert 0.8 < np.mean((mean - truth) ** 2) / least_error < 1.25
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_random_walks_at_each_horizon(level):
    """One walk holds only some sixty independent 20-step errors, so this takes several."""
    covered = []
    for y in np.cumsum(np.random.default_rng(5).normal(size=(8, 2000)), axis=1):
        _, lower, upper, truth, _ = rolling(rkaf.Forecaster(rkaf.QKLMS()), y, 200, level)
        covered.extend((lower <= truth) & (truth <= upper))
    assert_allclose(np.mean(covered, axis=0), level, atol=0.05)


def test_with_lags_it_is_the_filter_on_the_embedded_series():
    f = rkaf.QKLMS(rkaf.Gaussian(1.0))
    forecaster = rkaf.Forecaster(f, lags=3)
    guesses = forecaster.run(NOISE[:200])
    assert f.n_samples_seen_ == 0
    assert_allclose(guesses[4:], f.run(*rkaf.datasets.embed(NOISE[:200], 3))[1:], atol=1e-12)
    assert_array_equal(forecaster.filter_.centers_, f.centers_)
    assert forecaster.forecast().mean[0] == forecaster.update(0.0)


def test_an_assignment_to_its_filter_takes_effect_or_raises():
    forecaster = rkaf.Forecaster(rkaf.NLMS(), lags=2)
    forecaster.filter.step_size = 0.1
    assert forecaster.fit(NOISE[:9]).filter_.step_size == 0.1
    forecaster.filter.step_size = 0.2
    with pytest.raises(ValueError, match="reset"):
        forecaster.update(1.0)
    for other in (rkaf.from_bytes(forecaster.to_bytes()), copy.deepcopy(forecaster)):
        other.update(1.0)
        assert (other.n_samples_seen_, other.filter.step_size) == (10, 0.1)


def test_far_forecasts_do_not_blow_up():
    y = 1.05 ** np.arange(100.0)
    for forecaster in (rkaf.Forecaster(), rkaf.Forecaster(rkaf.RLS(), lags=2)):
        mean, lower, upper = forecaster.fit(y).forecast(5000)
        assert abs(mean).max() < 200 * y[-1]
        assert np.isfinite(upper - lower).all()


@pytest.mark.parametrize("n", [1, 2, 5, 40])
def test_short_and_constant_series(n):
    mean, lower, upper = rkaf.Forecaster().fit(np.full(n, 7.0)).forecast(9)
    assert_allclose(mean, 7.0)
    assert (lower < 7).all()
    assert 7 < upper[0] < 7 + 10 / n


def test_units_change_only_the_units_of_the_answer():
    y = (SEASONAL + NOISE)[:600]
    assert_allclose(
        (np.array(rkaf.Forecaster().fit(1e-6 * y + 1e-3).forecast(30)) - 1e-3) * 1e6,
        rkaf.Forecaster().fit(y).forecast(30),
        atol=1e-4,
    )


def test_gaps_are_neither_zeros_nor_shifts():
    y = 100 + SEASONAL[:900] + 0.1 * NOISE[:900]
    gapped = np.where(np.random.default_rng(1).random(900) < 0.15, np.nan, y)
    gapped[:3] = gapped[500:541] = gapped[-7:] = np.nan
    forecaster = rkaf.Forecaster()
    assert np.abs(forecaster.run(gapped) - y)[400:].max() < 1
    assert_allclose(forecaster.forecast(24).mean, 100 + SEASONAL[900:924], atol=0.4)
    for form in (
        np.ma.masked_invalid(gapped),
        [None if np.isnan(v) else v for v in gapped],
        pd.Series(gapped, dtype="Float64"),
    ):
        assert_array_equal(quick().run(form), quick().run(gapped))


def test_exogenous_inputs():
    exog = pd.DataFrame(np.random.default_rng(2).normal(size=(900, 2)), columns=["heat", "other"])
    y = SEASONAL[:900] + 3 * exog.heat + 0.1 * NOISE[:900]
    forecaster = rkaf.Forecaster().fit(y[:880], exog[:880])
    mean, lower, upper = forecaster.forecast(20, exog=exog[880:])
    assert np.abs(mean - y[880:]).max() < 0.8
    assert (upper - lower).max() < 2
    with pytest.raises(ValueError, match="exog must give"):
        forecaster.forecast(20)
    with pytest.raises(ValueError, match="same order"):
        forecaster.forecast(20, exog=exog[880:][["other", "heat"]])


def test_an_outlier_is_flagged_and_does_no_lasting_harm():
    y = SEASONAL[:900] + 0.3 * NOISE[:900]
    y[[300, 700]] += [1e6, -4]
    forecaster = rkaf.Forecaster().fit(y)
    assert list(forecaster.anomalies_) == [300, 700]
    mean, lower, upper = forecaster.forecast(12)
    assert_allclose(mean, SEASONAL[900:912], atol=0.5)
    assert (upper - lower).max() < 2


@pytest.mark.parametrize(
    "index",
    [
        *(
            pd.date_range("2021-01-31", periods=66, freq=f)
            for f in ("15min", "D", "B", "W-TUE", "MS", "ME", "QS", "YE")
        ),
        pd.date_range("2021-02-20", periods=66, freq="D", tz="Europe/Paris"),
        pd.date_range("2021-10-28 13:00", periods=66, freq="h", tz="Europe/Paris"),
        pd.period_range("2021-01", periods=66, freq="M", name="month"),
        pd.period_range("1659-01", periods=66, freq="M"),
        pd.Index(range(1900, 2230, 5)),
    ],
    ids=lambda index: str(getattr(index, "freqstr", "numbers")),
)
def test_a_series_gives_an_indexed_forecast(index):
    values = SEASONAL[:60].copy()
    series = pd.Series(values, index[:60]).drop(index[[7, 8, 39, 40, 50]])
    values[[7, 8, 39, 40, 50]] = np.nan
    forecaster = quick()
    guesses = pd.concat([forecaster.run(series.iloc[:37]), forecaster.run(series.iloc[37:-1])])
    assert guesses.index.equals(series.index[:-1])
    forecaster.update(series.iloc[-1])
    mean = rkaf.from_bytes(forecaster.to_bytes()).forecast(6).mean
    assert (mean.index == index[60:]).all()
    assert mean.index.name == index.name
    assert_array_equal(mean, quick().fit(pd.Series(values, index[:60])).forecast(6).mean)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["2024-01-03", "2024-01-02", "2024-01-01"], "goes back"),
        (["2024-01-01", "2024-01-02", "2024-01-02"], "repeats"),
        (["2024-01-01", None, "2024-01-03"], "no label"),
        (["2024-01-01 00:00", "2024-01-01 00:10", "2024-01-01 00:25"], "off the series' steps"),
        (["2024-01-01 00:00", "2024-01-01 00:01", "2044-01-01 00:00"], "leaves out"),
    ],
)
def test_a_bad_index_is_named(times, message):
    forecaster = quick()
    with pytest.raises(ValueError, match=message):
        forecaster.run(pd.Series(1.0, pd.to_datetime(times)))
    assert forecaster.n_samples_seen_ == 0


def test_dates_cannot_be_learned_twice():
    series = pd.Series(1.0, pd.date_range("2024-01-01", periods=5))
    with pytest.raises(ValueError, match="has reached 2024-01-05"):
        quick().fit(series).run(series)


@pytest.mark.parametrize("n", [3, 50, 333, 1100])
def test_fit_forecasts_as_run_does(n):
    y = (SEASONAL + NOISE)[:n] + 40 * (clock[:n] >= n - 9)
    y[n // 2 :: 37] = np.nan
    fitted, ran = rkaf.Forecaster().fit(y), rkaf.Forecaster()
    ran.run(y)
    assert_array_equal(fitted.forecast(30), ran.forecast(30))
    assert_array_equal(fitted.run(SEASONAL[:40]), ran.run(SEASONAL[:40]))


def test_a_saved_forecaster_is_small_and_stops_growing():
    forecaster = rkaf.Forecaster().fit(SEASONAL[:700])
    assert len(forecaster.to_bytes()) < 15_000
    forecaster.run(np.full(50_000, np.nan))
    assert len(forecaster.to_bytes()) < 300_000
    assert np.isfinite(forecaster.forecast(3)).all()


def test_the_default_has_a_filter_and_lags_to_show():
    forecaster = rkaf.Forecaster().fit(np.sin(0.3 * clock[:300]))
    X, y = rkaf.datasets.embed(np.sin(0.3 * clock[300:400]), forecaster.lags_)
    assert forecaster.filter_.score(X, y) > 0.99


def test_a_filter_that_diverges_in_a_fit_says_so_and_nothing_is_lost():
    forecaster = rkaf.Forecaster(rkaf.LMS(step_size=1.0))
    with pytest.raises(rkaf.DivergenceError):
        forecaster.run(1e6 * NOISE[:200])
    before = forecaster.to_bytes()
    with pytest.raises(rkaf.DivergenceError):
        forecaster.update(1.0)
    assert forecaster.to_bytes() == before


def test_other_threads_run_during_a_fit():
    forecaster, is_done, turns = (
        rkaf.from_bytes(rkaf.Forecaster().fit(NOISE).to_bytes()),
        threading.Event(),
        [0],
    )

    def count():
        while not is_done.wait(1e-4):
            turns[0] += 1

    interval, thread = sys.getswitchinterval(), threading.Thread(target=count)
    # The thread then runs only where the GIL is given up.
    sys.setswitchinterval(100)
    thread.start()
    before = turns[0]
    forecaster.update(0.0)
    after = turns[0]
    is_done.set()
    sys.setswitchinterval(interval)
    thread.join()
    assert after > before


def test_fit_and_run_agree_after_a_gap_longer_than_the_history():
    y, ran = np.r_[NOISE[:60], np.full(8300, np.nan), NOISE[60:65]], rkaf.Forecaster()
    ran.run(y)
    assert_array_equal(rkaf.Forecaster().fit(y).forecast(3), ran.forecast(3))
