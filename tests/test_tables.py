"""Long tables through a fleet: pandas, polars and Arrow."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal

rng = np.random.default_rng(0)
NAMES = {"key": "id", "time": "at", "target": "y"}
HOURS = pd.date_range("2026-03-22", periods=240, freq="h", tz="Europe/Berlin")


def sensor(name, times, size):
    heat = rng.normal(size=len(times))
    y = size * (
        10 + np.sin(times.hour.to_numpy() * np.pi / 12) + 0.5 * heat + 0.05 * rng.normal(size=len(times))
    )
    return pd.DataFrame({"id": name, "at": times, "heat": heat, "y": y})


TABLE = pd.concat([sensor("007", HOURS, 1), sensor("b", HOURS[::2], 9)], ignore_index=True)
IS_PAST = TABLE["at"] < HOURS[-24]
PAST, FUTURE = TABLE[IS_PAST].drop([50, 51, 300]).sample(frac=1, random_state=0), TABLE[~IS_PAST]
KINDS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "arrow": lambda table: pa.table(table.reset_index(drop=True)),
}
kinds = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def as_pandas(table):
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()


def forecasters():
    return rkaf.Fleet(rkaf.Forecaster())


@kinds
def test_each_key_is_its_own_series(kind):
    fleet = forecasters()
    result = fleet.learn(kind(PAST), **NAMES, features=["heat"])
    ahead = rkaf.from_bytes(fleet.to_bytes()).forecast(
        12, [0.5, 0.9], exog=kind(FUTURE.drop(columns="y")[::-1])
    )
    assert type(result) is type(ahead) is type(kind(PAST))
    result, ahead = as_pandas(result), as_pandas(ahead)
    assert list(ahead) == ["id", "at", "mean", "lower_50", "upper_50", "lower_90", "upper_90"]
    assert_array_equal(result.y, PAST.y)
    assert set(result.status) == {"learned"}
    for key, rows in result.sort_values("at").set_index("at").groupby("id"):
        alone, future = rkaf.Forecaster(), FUTURE[FUTURE.id == key][:12].set_index("at")
        assert_array_equal(rows.prediction, alone.run(rows.y, rows[["heat"]]))
        ours = ahead[ahead.id == key]
        assert list(ours["at"]) == list(future.index)
        assert_array_equal(
            ours[["mean", "lower_90", "upper_90"]].T, alone.forecast(12, exog=future[["heat"]])
        )
        assert_allclose(ours["mean"], future.y, rtol=0.03)


@kinds
def test_dates_stay_dates_and_large_keys_stay_whole(kind):
    days = pd.date_range("2026-01-01", periods=9).date
    table = pd.DataFrame({"id": pd.array([2**60 + 1] * 8 + [None], "Int64"), "at": days, "y": 1.0})
    fleet = forecasters()
    assert as_pandas(fleet.learn(kind(table), **NAMES)).status.tolist() == ["learned"] * 8 + ["invalid"]
    ahead = pa.table(fleet.forecast()).to_pylist()[0]
    assert (ahead["id"], ahead["at"]) == (2**60 + 1, days[8])


def test_every_row_gets_a_status():
    fleet, hour = forecasters(), pd.Timedelta(hours=1)
    fleet.learn(PAST, **NAMES)
    now = HOURS[-24]
    rows = [
        ("007", now - hour, 10, "late"),
        ("007", now, 10, "learned"),
        ("007", now, 10, "late"),
        ("007", now + hour, None, "gap"),
        ("007", now + 2 * hour + pd.Timedelta(seconds=1), 10, "learned"),
        ("007", now + 2.5 * hour, 10, "invalid"),
        ("007", now + 3 * hour, np.inf, "invalid"),
        ("007", now + 4 * hour, None, "gap"),
        ("007", pd.NaT, 10, "invalid"),
        (None, now, 10, "invalid"),
        ("new", now, 3, "learned"),
    ]
    result = fleet.learn(pd.DataFrame(rows, columns=["id", "at", "y", "expected"]), **NAMES, level=0.9)
    assert result.status.tolist() == result.expected.tolist()
    assert result.prediction.notna().equals(result.status.isin(["learned", "gap"]))
    assert (result.lower < result.prediction)[[1, 3, 4, 7]].all()
    assert result.score.notna().equals(result.status == "learned")
    # The empty row at the end is still to come, and the new key has the step of the others.
    assert fleet.forecast().set_index("id")["at"][["007", "new"]].tolist() == [now + 3 * hour, now + hour]


def test_a_mistyped_year_leaves_no_row_late():
    table, fleet = PAST.copy(), forecasters()
    table.loc[9, "at"] += pd.DateOffset(years=1)
    assert fleet.learn(table, **NAMES).query("status != 'learned'").index.tolist() == [9]
    assert set(fleet.learn(FUTURE, **NAMES).status) == {"learned"}


@pytest.mark.parametrize(
    "model", [rkaf.Forecaster(), rkaf.QKLMS(), rkaf.NARX((1, 1), max_centers=0)], ids=repr
)
def test_batches_that_overlap_equal_one(model):
    whole, parts = rkaf.Fleet(model), rkaf.Fleet(model)
    expected = whole.learn(TABLE, **NAMES, features=["heat"])
    for start, end in ((0, 100), (90, 101), (100, 239), (0, 239)):
        parts = pickle.loads(pickle.dumps(parts))
        batch = TABLE[TABLE["at"].between(HOURS[start], HOURS[end])]
        result = parts.learn(pd.concat([batch, batch[-3:]]), **NAMES, features=["heat"]).query(
            "status != 'late'"
        )
        assert_allclose(result.prediction, expected.prediction[result.index], atol=1e-9)
    assert [parts[key].n_samples_seen_ for key in parts] == [240, 120]


@kinds
def test_text_and_flags_are_features_and_a_category_may_come_late(kind):
    n, fleet = 1500, rkaf.Fleet(rkaf.RLS(forgetting=1.0))
    shift = np.where(
        np.arange(n) < 500, rng.choice(["day", "night"], n), rng.choice(["day", "night", "=odd"], n)
    )
    is_open = rng.random(n) < 0.5
    y = 5.0 * (shift == "night") - 3 * (shift == "=odd") + 2 * is_open
    table = pd.DataFrame(
        {"id": 1, "at": np.arange(n), "shift": shift, "open": pd.array(is_open, "boolean"), "y": y}
    )
    table.loc[700, "open"] = None
    fleet.learn(kind(table[:500]), **NAMES, features=["shift", "open"])
    fleet = rkaf.from_bytes(fleet.to_bytes())
    result = as_pandas(fleet.learn(kind(table[500:]), **NAMES, features=["open", "shift"]))
    assert result.query("status != 'learned'")["at"].tolist() == [700]
    assert_allclose(fleet.predict([1] * 50, kind(table[-50:])), y[-50:], atol=0.01)


def test_more_categories_than_inputs_are_still_told_apart():
    names = rng.integers(0, 40, 2000)
    table = pd.DataFrame({"id": 1, "at": np.arange(2000), "name": names.astype(str), "y": np.sin(names)})
    result = rkaf.Fleet(rkaf.KRLS(rkaf.Gaussian(0.5))).learn(table, **NAMES, features=["name"])
    assert_allclose(result.prediction[-200:], table.y[-200:], atol=0.01)


def test_a_row_that_diverges_is_the_only_one_lost():
    table = pd.DataFrame({"id": [1, 1, 1, 2], "at": [1, 2, 3, 1], "x": [1, 1e99, 1, 1], "y": 2.0})
    result = rkaf.Fleet(rkaf.LMS(step_size=0.5)).learn(table, **NAMES, features=["x"])
    assert result.status.tolist() == ["learned", "diverged", "learned", "learned"]
    assert_array_equal(result.prediction, [0, np.nan, 1, 0])


def test_predict_is_each_keys_own():
    X, keys, fleet = rng.normal(size=(90, 2)), np.arange(90) % 3, rkaf.Fleet(rkaf.QKLMS())
    fleet.run(keys, X, X[:, 0] * keys)
    expected = [fleet[2].predict(X[:1])[0], 0, fleet[1].predict(X[2:3])[0]]
    assert_allclose(fleet.predict([2, "new", 1], X[:3]), expected)
    assert len(fleet) == 3


def test_a_trained_model_gets_its_columns_by_name():
    trained = rkaf.RLS().fit(pd.DataFrame({"a": [1.0, 0], "b": [0, 1.0]}), [1, 5])
    table = pd.DataFrame({"id": [1], "at": [1], "a": [0.0], "b": [1.0], "y": [5]})
    assert rkaf.Fleet(trained).learn(table, **NAMES, features=["b", "a"]).prediction[0] == pytest.approx(
        5, rel=0.1
    )


@pytest.mark.parametrize(
    ("change", "names", "message"),
    [
        ({}, {"target": "heat"}, "has learned the column 'y'"),
        ({}, {"features": ["heat"]}, "has learned from the columns"),
        ({}, {"time": "when"}, "no column 'when'"),
        ({"status": 1}, {}, "already has a column 'status'"),
        ({"at": 5}, {}, "another kind"),
        ({"at": "soon"}, {}, "must hold dates"),
        ({"id": 0.5}, {}, "strings or whole numbers"),
    ],
)
def test_a_bad_table_is_named_and_nothing_is_learned(change, names, message):
    fleet = forecasters()
    fleet.learn(PAST, **NAMES)
    before = fleet.to_bytes()
    with pytest.raises((ValueError, TypeError), match=message):
        fleet.learn(FUTURE.assign(**change), **NAMES | names)
    assert len(fleet.learn(FUTURE[:0], **NAMES)) == 0
    assert fleet.to_bytes() == before


@kinds
def test_a_backtest_of_a_table_is_that_of_its_series(kind):
    short = pd.concat([PAST, sensor("short", HOURS[:3], 1)], ignore_index=True)
    result = rkaf.backtest(rkaf.Forecaster(), kind(short), 6, **NAMES, origins=5)
    alone = rkaf.backtest(
        rkaf.Forecaster(), PAST[PAST.id == "b"].set_index("at").y.sort_index(), 6, origins=5
    )
    assert result.keys.tolist() == ["007"] * 5 + ["b"] * 5
    assert_array_equal(result.forecasts["rkaf"][5:], alone.forecasts["rkaf"])
    assert list(result.model) == ["007", "b", "short"]
    assert set(as_pandas(result.rows).status) == {"learned"}


def row_by_row(times, fleet=None):
    fleet = fleet or forecasters()
    table = pd.DataFrame({"id": 1, "at": times, "y": np.sin(np.arange(len(times)))})
    return fleet, [fleet.learn(table[row : row + 1], **NAMES).status.iloc[0] for row in range(len(table))]


@pytest.mark.parametrize(
    ("times", "steps"),
    [
        (pd.date_range("2026", periods=30, freq="min") + pd.to_timedelta(np.arange(30) % 2, "s"), 30),
        (HOURS[:30].delete(1), 30),
        (pd.date_range("2026", periods=24, freq="BME"), 24),
        (pd.date_range("2026", periods=24, freq="SMS"), 24),
        (pd.date_range("2026", periods=30, freq="B"), 30),
        (1_767_225_600 + 60 * np.arange(30) + rng.integers(-1, 2, 30), 30),
        (pd.date_range("2026-03-25", periods=9, tz="Europe/Berlin").astype(str), 9),
    ],
)
def test_the_first_rows_do_not_fix_the_steps(times, steps):
    fleet, status = row_by_row(times)
    assert set(status) == {"learned"}
    assert fleet[1].n_samples_seen_ == steps


def hours_between(first, last, days, start="2025-01-06"):
    hours = pd.date_range(start, periods=24 * days, freq="h")
    return hours[(hours.hour >= first) & (hours.hour <= last)]


OFFICE = hours_between(9, 16, 42)


@pytest.mark.parametrize(
    ("times", "piece"),
    [
        (OFFICE[OFFICE.day_of_week < 5], 8),
        (hours_between(8, 21, 7).append(hours_between(0, 23, 13, "2025-01-13")), 24),
        (hours_between(8, 21, 7).append(hours_between(0, 23, 4, "2025-01-13")), 1),
        (
            pd.date_range("2025-01-06", periods=100, freq="B").append(
                pd.date_range("2025-05-26", periods=50)
            ),
            3,
        ),
        (HOURS[:100].append(pd.date_range(HOURS[100], periods=96, freq="30min")), 48),
        (pd.date_range("2025-02-01", periods=300, freq="6h").tz_localize("Europe/Berlin"), 4),
        ([100 * (2020 + month // 12) + month % 12 + 1 for month in range(30)], 7),
    ],
    ids=["closed", "opened", "opened by the row", "weekends", "finer", "wall clock", "months"],
)
def test_a_key_learned_in_pieces_finds_the_steps_of_the_whole(times, piece):
    table = pd.DataFrame({"id": 1, "at": times, "y": np.sin(np.arange(len(times)))})
    whole, fleet = forecasters(), forecasters()
    whole.learn(table, **NAMES)
    for start in range(0, len(table), piece):
        assert set(fleet.learn(table[start : start + piece], **NAMES).status) == {"learned"}
    pd.testing.assert_frame_equal(fleet.forecast(30), whole.forecast(30))


def test_one_mistyped_year_does_not_bear_out_a_later_one():
    times = HOURS[:12].to_series()
    times.iloc[[4, 8]] += pd.Timedelta(days=365)
    assert row_by_row(times.to_numpy())[1] == ["learned"] * 4 + (["invalid"] + ["learned"] * 3) * 2


def test_a_lone_jump_needs_a_second_row():
    year = pd.Timedelta(days=365)
    assert (
        row_by_row(HOURS[:8].insert(5, HOURS[5] + year))[1] == ["learned"] * 5 + ["invalid"] + ["learned"] * 3
    )
    assert (
        row_by_row(HOURS[:5].append(HOURS[5:8] + year))[1] == ["learned"] * 5 + ["invalid"] + ["learned"] * 2
    )


def test_sparse_keys_have_no_closed_days():
    days = pd.date_range("2026", periods=67)
    table = pd.DataFrame({"id": np.repeat(np.arange(30), 67), "at": np.tile(days, 30), "y": 1.0})
    is_past, fleet = table["at"] < days[60], forecasters()
    first = fleet.learn(table[is_past & ((table.id == 0) | (rng.random(len(table)) < 0.2))], **NAMES)
    assert set(first.status) == set(fleet.learn(table[~is_past], **NAMES).status) == {"learned"}


def test_times_that_keep_to_no_steps_are_not_learned_in_part():
    table = pd.DataFrame({"id": 1, "at": np.cumsum(rng.uniform(1, 9, 100)), "y": 1.0})
    assert set(forecasters().learn(table, **NAMES).status) == {"invalid"}


def test_months_as_numbers():
    fleet = forecasters()
    fleet.learn(pd.DataFrame({"id": 1, "at": [202311, 202312, 202401], "y": 1.0}), **NAMES)
    fleet.learn(pd.DataFrame({"id": 1, "at": [202402], "y": 1.0}), **NAMES)
    assert fleet.forecast()["at"].tolist() == [pd.Timestamp("2024-03")]


def test_a_filter_learns_each_row_of_one_time_once():
    table, fleet = (
        pd.DataFrame({"id": 1, "at": [1, 1, 1, 2], "x": [1, 2, 3, 1], "y": 1.0}),
        rkaf.Fleet(rkaf.NLMS()),
    )
    for end in range(1, 5):
        fleet = rkaf.from_bytes(fleet.to_bytes())
        assert fleet.learn(table[:end], **NAMES, features=["x"]).status.tolist() == ["late"] * (end - 1) + [
            "learned"
        ]


def test_a_key_without_a_future_does_not_stop_the_others():
    fleet = forecasters()
    fleet.learn(PAST, **NAMES, features=["heat"])
    with pytest.warns(UserWarning, match="'007'"):
        assert set(fleet.forecast(3, exog=FUTURE[FUTURE.id == "b"]).id) == {"b"}
