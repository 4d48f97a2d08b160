"""Throughput and size of a fleet of small QKLMS filters. Linux only.

python benches/fleet.py [spark]
"""

import copy
import os
import sys
import tempfile
import time

import numpy as np
import rkaf
from scale import memory
from timing import seconds

KEYS, ROWS = 100_000, 5_000_000
MODEL = rkaf.QKLMS(rkaf.Gaussian(0.7), quantization=0.7)
rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (ROWS, 2))
y, even = np.sin(X.sum(1)), rng.integers(KEYS, size=ROWS)


def sizes():
    fleet, before = rkaf.Fleet(MODEL), memory()
    for start in range(0, ROWS, 10_000):
        fleet.run(*(column[start : start + 10_000] for column in (even, X, y)))
    held, centers = (
        (memory() - before) / KEYS,
        np.mean([fleet[key].n_centers_ for key in range(0, KEYS, 100)]),
    )
    print(
        f"{centers:.1f} centres a key: {held:.0f} bytes held, "
        f"{held - 24 * centers:.0f} of them overhead; {len(fleet.to_bytes()) / KEYS:.0f} saved"
    )
    series = rkaf.datasets.mackey_glass(10_000, noise=0.01)
    for f in (rkaf.QKLMS(), rkaf.KRLST(), rkaf.AutoFilter()):
        print(
            f"{f!r}, 4 features: "
            f"{len(copy.copy(f).fit(*rkaf.datasets.embed(series, 4)).to_bytes()) / 1e3:.0f} kB saved"
        )
    print(f"Forecaster(): {len(rkaf.Forecaster().fit(series).to_bytes()) / 1e3:.0f} kB saved")


def throughput():
    skewed = np.where(rng.random(ROWS) < 0.3, 0, rng.zipf(1.1, ROWS) % KEYS)
    for name, keys, batch, call in (
        ("even keys", even, ROWS, "run"),
        ("skewed keys", skewed, ROWS, "run"),
        ("string keys", even.astype(str).astype(object), ROWS, "run"),
        ("one row to a key", np.tile(rng.permutation(KEYS), ROWS // KEYS), KEYS, "run"),
        ("one row to a key", np.tile(rng.permutation(KEYS), ROWS // KEYS), KEYS, "predict"),
        ("one row to a key", np.tile(np.arange(1000), ROWS // 1000), 1000, "run"),
    ):
        fleet, times = rkaf.Fleet(MODEL), {1: [], 2: []}
        fleet.run(keys, X, y)
        columns = [column[:batch] for column in ((keys, X, y) if call == "run" else (keys, X))]
        for threads in [1, 2] * (5 if batch == ROWS else 50):
            rkaf.set_num_threads(threads)
            times[threads].append(seconds(getattr(fleet, call), *columns))
        one, two = (batch / min(taken) / 1e6 for taken in times.values())
        print(
            f"{call}, {name}, batches of {batch:,}: {one:.1f} million a second on one core, "
            f"{two:.1f} on two ({two / one:.2f}x)"
        )


def on_spark():
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    columns = {"key": "k", "time": "id", "features": ["a", "b"], "target": "y"}
    for keys, rows in ((10, 1000), (100, 2_000_000), (5000, 50_000)):
        with tempfile.TemporaryDirectory() as folder:
            spark.range(rows).selectExpr(
                "id", f"id % {keys} k", "rand(1) a", "rand(2) b", "rand(3) y"
            ).write.parquet(f"{folder}/in")
            df, start = spark.read.parquet(f"{folder}/in"), time.perf_counter()
            rkaf.spark.run(df, MODEL, **columns).write.format("noop").mode("append").save()
            batch, start = time.perf_counter() - start, time.perf_counter()
            result = rkaf.spark.run_stream(
                spark.readStream.schema(df.schema).parquet(f"{folder}/in"), MODEL, **columns
            )
            result.writeStream.trigger(availableNow=True).start(
                format="noop", checkpointLocation=f"{folder}/state"
            ).awaitTermination()
            if keys > 10:  # the first round only warms the workers
                print(
                    f"{keys} keys, {rows:,} rows: batch {rows / batch:,.0f} rows a second, "
                    f"streaming {rows / (time.perf_counter() - start):,.0f}"
                )


for part in [on_spark] if sys.argv[1:] == ["spark"] else [sizes, throughput]:
    part()
