"""Long tables through Fleet.learn and the command line, small and large. Linux only.

python benches/tables.py [FOLDER]    FOLDER holds series/m4_hourly.npz, as for forecasting.py
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import rkaf
from timing import command

NAMES = {"key": "id", "time": "at", "target": "y"}
FILTER = rkaf.QKLMS(rkaf.Gaussian(0.7), quantization=0.7)


def table(keys, steps):
    """Hourly rows in the order of time, with one in thirty absent."""
    rng, rows = np.random.default_rng(0), keys * steps
    hours = pd.date_range("2025-01-01", periods=steps, freq="h").repeat(keys)
    x = rng.uniform(-1, 1, rows).round(4)
    y = (10 + np.sin(hours.hour.to_numpy() * np.pi / 12) + x + 0.1 * rng.normal(size=rows)).round(4)
    ids = pd.Index([f"s{key}" for key in range(keys)])[np.tile(np.arange(keys), steps)]
    return pd.DataFrame({"id": ids, "at": hours, "x": x, "y": y})[rng.random(rows) > 1 / 30]


def timed(name, work, *arguments, **settings):
    start = time.perf_counter()
    work(*arguments, **settings)
    print(f"| {name} | {time.perf_counter() - start:.3g} |", flush=True)


def learn_and_forecast(rows):
    fleet = rkaf.Fleet(rkaf.Forecaster())
    fleet.learn(rows, **NAMES)
    fleet.forecast(48)


rkaf.Fleet(FILTER).learn(table(2, 9), **NAMES, features=["x"])
for keys, steps in ((10, 103), (1000, 10_345)):
    rows = table(keys, steps)
    size = f"{len(rows):,} rows"
    timed(
        f"Fleet.run on arrays, {size}",
        rkaf.Fleet(FILTER).run,
        rows.id.to_numpy(),
        rows[["x"]].to_numpy(),
        rows.y.to_numpy(),
    )
    timed(f"Fleet.learn, pandas, {size}", rkaf.Fleet(FILTER).learn, rows, **NAMES, features=["x"])
    timed(
        f"Fleet.learn, polars, {size}",
        rkaf.Fleet(FILTER).learn,
        pl.from_pandas(rows),
        **NAMES,
        features=["x"],
    )
    with tempfile.TemporaryDirectory() as folder:
        file, model = Path(folder, "rows.csv"), Path(folder, "model")
        pl.from_pandas(rows).write_csv(file, datetime_format="%Y-%m-%d %H:%M:%S")
        rkaf.Fleet(FILTER).save(model)
        timed(
            f"rkaf learn, {size}", command, "learn", file, "--key", "id", "--target", "y", "--resume", model
        )
        timed(f"pandas.read_csv alone, {size}", pd.read_csv, file, parse_dates=["at"])
for keys, steps in ((10, 103), (100, 10_345)):
    rows = table(keys, steps)
    timed(f"Forecasters, learn and forecast, {len(rows):,} rows", learn_and_forecast, rows)
for folder in sys.argv[1:]:
    m4 = np.load(Path(folder, "series", "m4_hourly.npz"))
    series = enumerate(np.split(m4["train"], m4["offsets"][1:-1]))
    parts = [
        pd.DataFrame({"id": key, "at": pd.date_range("2020", periods=len(y), freq="h"), "y": y})
        for key, y in series
    ]
    timed("The same for M4's 414 hourly series", learn_and_forecast, pd.concat(parts))
