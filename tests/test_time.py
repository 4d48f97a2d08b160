"""Every kind of index is continued as it goes, and a label that is left out is a gap."""

import datetime

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
DAYS, HOURS = pd.date_range("2026-01-05", periods=140), pd.date_range("2026-03-20", periods=400, freq="h")
BERLIN = pd.date_range("2026-03-20", periods=400, freq="h", tz="Europe/Berlin")


def quick():
    return rkaf.Forecaster(rkaf.NLMS(), lags=2)


def check_that_it_goes_on(index, truth=None, dropped=(7, 8, 40)):
    """In two calls with a save between, and with some labels left out."""
    truth, values = index if truth is None else truth, np.sin(np.arange(len(index) - 6.0))
    series = (
        pd.Series(values, index[:-6]).iloc[np.delete(np.arange(len(values)), list(dropped))]
        if dropped
        else pd.Series(values, index[:-6])
    )
    forecaster = rkaf.from_bytes(quick().fit(series.iloc[:-5]).to_bytes())
    forecaster.run(series.iloc[-5:])
    assert list(forecaster.forecast(6).mean.index) == list(truth[-6:])
    assert forecaster.n_samples_seen_ == len(values)


FREQUENCIES = [
    "ms",
    "7min",
    "36h",
    "3D",
    "B",
    "2B",
    "bh",
    "W-SUN",
    "2W",
    "SMS",
    "SME",
    "BME",
    "BMS",
    "BQE",
    "BYS",
    "2MS",
]


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("freq", FREQUENCIES)
def test_a_frequency_is_found_without_being_told(freq, zone):
    check_that_it_goes_on(pd.date_range("1990-03-01", periods=120, freq=freq, tz=zone))


@pytest.mark.parametrize(
    "freq",
    [
        *FREQUENCIES,
        "WOM-2TUE",
        pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed", holidays=["2026-01-06", "2026-01-28"]),
        pd.offsets.BusinessHour(start="08:30", end="12:30"),
    ],
    ids=str,
)
def test_a_frequency_that_is_told_needs_few_labels(freq):
    check_that_it_goes_on(pd.date_range("2026-01-01", periods=14, freq=freq), dropped=())


@pytest.mark.parametrize(
    ("index", "truth"),
    [
        (pd.Index(DAYS.date), DAYS),
        (DAYS.strftime("%Y-%m-%d"), DAYS),
        (pd.CategoricalIndex(DAYS), DAYS),
        (pd.Index(DAYS, dtype="timestamp[us][pyarrow]"), DAYS),
        (pd.Index(DAYS.date, dtype="date32[pyarrow]"), DAYS),
        (pd.MultiIndex.from_product([["north"], DAYS]), DAYS),
        (BERLIN.astype(str), BERLIN),
        (DAYS - DAYS[0], None),
        (pd.Index(np.arange(100) / 4), None),
        (pd.Index(np.arange(100) * 5, dtype="Int64"), None),
        (BERLIN, None),
        (BERLIN.tz_convert("dateutil/Europe/Berlin"), None),
        (HOURS.tz_localize(datetime.timezone(datetime.timedelta(hours=-8), "PST")), None),
        (HOURS + pd.to_timedelta(rng.integers(-1, 2, 400), "s"), HOURS),
        (DAYS + pd.to_timedelta(rng.integers(-50, 50, 140), "s"), DAYS),
        (BERLIN[(BERLIN.hour >= 9) & (BERLIN.hour < 18)], None),
        (DAYS[DAYS.day_of_week != 6], None),
    ],
    ids=lambda index: str(getattr(index, "dtype", "")),
)
def test_every_kind_of_index(index, truth):
    check_that_it_goes_on(index, truth)


def test_opening_hours_have_their_day_as_a_season():
    index = pd.date_range("2026-01-05 09:00", periods=200, freq="bh")
    y = pd.Series(10 + 5 * (index.hour == 12) + 0.1 * rng.normal(size=200), index)
    assert_allclose(rkaf.Forecaster().fit(y[:-16]).forecast(16).mean, y[-16:], atol=0.5)


def test_one_stray_label_is_named_and_makes_no_finer_grid():
    index = HOURS.insert(51, HOURS[50] + pd.Timedelta(minutes=20))
    with pytest.raises(ValueError, match="02:20:00 is off the series' steps"):
        quick().fit(pd.Series(1.0, index))


def test_two_series_are_not_joined_end_to_end():
    with pytest.raises(ValueError, match="Fleet"):
        quick().fit(pd.Series(1.0, pd.MultiIndex.from_product([["north", "south"], DAYS])))


def test_future_inputs_are_matched_by_date():
    exog = pd.DataFrame({"heat": rng.normal(size=140)}, DAYS)
    forecaster = rkaf.Forecaster().fit(5 * exog.heat[:120], exog[:120])
    expected = forecaster.forecast(9, exog=exog[120:129].to_numpy())
    assert_array_equal(forecaster.forecast(9, exog=exog[::-1]), expected)
    with pytest.raises(ValueError, match="no row for 2026-05-05"):
        forecaster.forecast(9, exog=exog[111:120])


def test_pandas_missing_values_are_gaps():
    forecaster = quick().fit(pd.array([1, 2, None, 4], dtype="Int64"))
    forecaster.update(pd.NA)
    assert forecaster.to_bytes() == quick().fit([1, 2, np.nan, 4, np.nan]).to_bytes()


@pytest.mark.parametrize("freq", ["4h", "6h", "12h"])
def test_a_few_readings_a_day_keep_to_the_wall_clock_or_to_fixed_steps(freq):
    wall = pd.date_range("2025-01-01", "2025-04-10", freq=freq).tz_localize("Europe/Berlin")
    check_that_it_goes_on(wall)
    check_that_it_goes_on(pd.date_range(wall[0], periods=len(wall), freq=freq))
