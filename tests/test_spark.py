"""Real Spark against `Fleet`."""

import datetime
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, stream

if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
    pytest.skip("the Spark tests need Java 17 or later", allow_module_level=True)
pytest.importorskip("pyspark", reason='the Spark tests need the spark extra: pip install ".[spark]"')

import spark_job
from spark_job import COLUMNS, MODEL, SCHEMA
from test_docs import blocks

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.xdist_group("spark")]
X, y = stream(600, 2)
ROWS = pd.DataFrame(
    {"sensor": np.tile(list("pqrstu"), 100), "at": np.arange(600), "a": X[:, 0], "b": X[:, 1], "y": y}
)


@pytest.fixture(scope="module")
def spark():
    session = spark_job.session()
    yield session
    session.stop()


def test_a_batch_equals_a_fleet_and_its_models_come_home(spark):
    result = rkaf.spark.run(
        spark.createDataFrame(ROWS.sample(frac=1, random_state=0), SCHEMA), MODEL, **COLUMNS
    ).cache()
    fleet = rkaf.Fleet(MODEL)
    assert_array_equal(result.toPandas().sort_values("at").prediction, fleet.run(ROWS.sensor, X, y))
    exported = rkaf.spark.to_fleet(result, MODEL)
    assert [exported[key].to_bytes() for key in exported] == [fleet[key].to_bytes() for key in fleet]


def test_there_are_two_worker_processes(spark):
    def meet(_):
        from pyspark import BarrierTaskContext

        BarrierTaskContext.get().barrier()
        return [os.getpid()]

    assert len(set(spark.sparkContext.parallelize([0, 1], 2).barrier().mapPartitions(meet).collect())) == 2


def test_every_row_gets_an_outcome(spark):
    rows = [
        (1, 1, "1", 2.0, "learned"),
        (None, 2, "1", 2.0, "invalid"),
        (1, None, "1", 2.0, "invalid"),
        (1, 3, "one", 2.0, "invalid"),
        (1, 4, "1", None, "invalid"),
        (1, 5, "1", float("inf"), "invalid"),
        (1, 6, "1e99", 2.0, "diverged"),
        (1, 2**60 + 1, "1", 2.0, "learned"),
    ]
    df = spark.createDataFrame(rows, "k long, t long, `x.1` string, y double, expected string")
    result = rkaf.spark.run(
        df, rkaf.LMS(step_size=0.5), key="k", time="t", features=["x.1"], target="y"
    ).collect()
    assert {(row.k, row.t): row.status for row in result} == {(k, t): status for k, t, *_, status in rows}
    assert [row.prediction for row in result if row.k and row.prediction is not None] == [0, 1]


@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz", "date"])
def test_forecasters_with_gaps_across_a_change_of_clocks(spark, kind):
    unit = datetime.timedelta(days=1) if kind == "date" else datetime.timedelta(minutes=20)
    start = datetime.datetime(2024, 10, 26, 20, tzinfo=datetime.UTC if kind == "timestamp" else None)
    values = [None if i == 20 else float(np.sin(i)) for i in range(40)]
    df = spark.createDataFrame(
        [(1, start + i * unit, v) for i, v in enumerate(values)][::-1], f"k int, t {kind}, v double"
    )
    result = rkaf.spark.run(df, rkaf.Forecaster(), key="k", time="t", target="v")
    assert result.select("t").exceptAll(df.select("t")).isEmpty()
    result = result.orderBy("t").toPandas()
    assert_array_equal(
        result.prediction,
        rkaf.Forecaster().run(pd.Series(values, pd.date_range(start, periods=40, freq=unit), float)),
    )
    assert result.status[20] == "gap"


def write_files(folder):
    """Six shuffled files. The fifth also has a late row and a bad one."""
    (folder / "in").mkdir(parents=True)
    for i in range(6):
        part = ROWS[100 * i : 100 * i + 100].sample(frac=1, random_state=i)
        if i == 4:
            part = pd.concat([part, ROWS[:2].assign(at=[-1, 1000], y=[0, np.nan])])
        part.to_parquet(path := folder / "in" / f"{i}.parquet", index=False)
        os.utime(path, (1e9 + i, 1e9 + i))


def test_a_killed_query_restarts_with_nothing_lost_or_learned_twice(spark, tmp_path):
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    write_files(broken)
    write_files(unbroken)
    killed = subprocess.run(
        [sys.executable, spark_job.__file__, broken, "3"], capture_output=True, timeout=300
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr.decode()
    assert spark.read.parquet(str(broken / "out")).count() == 400

    outputs = []
    for folder in (broken, unbroken):
        spark_job.stream(spark, folder)
        outputs.append(
            spark.read.parquet(str(folder / "out")).toPandas().sort_values("at", ignore_index=True)
        )
    pd.testing.assert_frame_equal(*outputs)
    assert outputs[0].status.tolist() == ["late", *["learned"] * 600, "invalid"]
    assert_allclose(outputs[0].prediction[1:-1], rkaf.Fleet(MODEL).run(ROWS.sensor, X, y), atol=1e-12)
    exported = rkaf.spark.checkpoint_to_fleet(spark, str(broken / "checkpoint"), MODEL)
    assert [exported[key].n_samples_seen_ for key in exported] == [100] * 6


def test_the_code_of_the_docs_page_runs(spark, tmp_path):
    scope = {"spark": spark, "folder": str(tmp_path)}
    exec("\n".join(blocks(ROOT / "docs" / "spark.md")), scope)
    assert list(scope["fleet"]) == [0, 1, 2]


def test_times_come_back_as_they_went(spark):
    spring = [f"2024-03-31 {hour:02}:30:00.000001" for hour in range(1, 5)]
    large = [f"{10**25 + i}.5" for i in range(4)]
    for kind, times in (("timestamp_ntz", spring), ("decimal(38, 1)", large)):
        df = spark.createDataFrame(
            [(1, time, 1.0, 4.0 - i) for i, time in enumerate(times)][::-1],
            "k int, t string, x double, y double",
        )
        df = df.withColumn("t", df.t.cast(kind))
        result = rkaf.spark.run(df, rkaf.LMS(step_size=1.0), key="k", time="t", features=["x"], target="y")
        rows = result.orderBy("t").selectExpr("string(t)", "prediction").collect()
        assert [tuple(row) for row in rows] == list(zip(times, [0, 4, 3, 2]))


def test_nan_is_invalid_even_where_null_is_not_allowed(spark):
    rows = [(1, 1.0, 1.0, 2.0), (1, float("nan"), 1.0, 2.0), (1, 3.0, float("nan"), 2.0)]
    df = spark.createDataFrame(
        rows, "Model int not null, t double not null, x double not null, y double not null"
    )
    result = rkaf.spark.run(df, MODEL, key="Model", time="t", features=["x"], target="y")
    assert sorted(row.status for row in result.collect()) == ["invalid", "invalid", "learned"]
    assert list(rkaf.spark.to_fleet(result, MODEL)) == [1]


def test_a_trained_model_gets_its_columns_by_name(spark):
    trained = rkaf.RLS().fit(ROWS[["a", "b"]], ROWS.a)
    result = rkaf.spark.run(
        spark.createDataFrame(ROWS[:1], SCHEMA), trained, **COLUMNS | {"features": ["b", "a"]}
    )
    assert result.first().prediction == pytest.approx(ROWS.a[0], abs=0.01)


@pytest.mark.parametrize(("kind", "features"), [("timestamp", ["x"]), ("timestamp_ntz", []), ("date", [])])
def test_forecasts_equal_a_fleets(spark, kind, features):
    times = pd.date_range(
        "2024-03-29",
        periods=70,
        freq="D" if kind == "date" else "h",
        tz="Europe/Paris" if kind == "timestamp" else None,
    )
    table = pd.DataFrame(
        {"k": np.repeat(["a", "b"], 70), "t": times.append(times), "x": X[:140, 0], "y": y[:140]}
    )
    past, future = table[table.t < times[-4]].drop([9, 80]), table[table.t >= times[-4]]

    def lifted(part):
        df = spark.createDataFrame(part.assign(t=part.t.astype(str)))
        return df.withColumn("t", df.t.cast(kind))

    names, fleet = (
        {"key": "k", "time": "t", "target": "y", "features": features},
        rkaf.Fleet(rkaf.Forecaster()),
    )
    fleet.learn(past, **names)
    expected = fleet.forecast(4, exog=future if features else None)
    result = rkaf.spark.run(lifted(past), rkaf.Forecaster(), **names)
    ahead = rkaf.spark.forecast(result, 4, exog=lifted(future) if features else None).cache()
    assert ahead.columns == list(expected)
    assert ahead.select("k", "t").exceptAll(lifted(future).select("k", "t")).isEmpty()
    assert_array_equal(ahead.orderBy("k", "t").toPandas().iloc[:, 2:], expected.iloc[:, 2:])


def test_models_come_from_a_checkpoint_with_other_state(spark, tmp_path):
    ROWS.to_parquet(tmp_path / "in.parquet", index=False)
    rows = spark.readStream.schema(SCHEMA).parquet(str(tmp_path / "*.parquet"))
    writer = rkaf.spark.run_stream(rows, MODEL, **COLUMNS).dropDuplicates(["at"]).writeStream.format("noop")
    writer.trigger(availableNow=True).start(
        checkpointLocation=str(tmp_path / "checkpoint")
    ).awaitTermination()
    assert list(rkaf.spark.checkpoint_to_fleet(spark, str(tmp_path / "checkpoint"), MODEL)) == list("pqrstu")
