"""Every model with its defaults, through each Python interface and the command line.

    python benches/interfaces.py [MODEL ...]

Times are microseconds for one row, on one thread. Calls on one row give their median and their worst.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rkaf
from rkaf.filters.base import Filter
from timing import command, seconds

FEATURES = (2, 30, 500)
SMALL, LARGE = 200, 5000
FILTERS = [
    cls for name in rkaf.__all__ if isinstance(cls := getattr(rkaf, name), type) and issubclass(cls, Filter)
]
COLUMNS = ("run", "update", "predict", "predict_one", "fit, pandas", "River")


def stream(rows, features):
    """Features that mix six slow causes with noise, as a plant's sensors do."""
    rng = np.random.default_rng(features)
    causes = np.sin(np.arange(rows)[:, None] / rng.uniform(2, 30, 6)) + 0.3 * rng.normal(size=(rows, 6))
    X = causes @ rng.normal(size=(6, features)) + 0.1 * rng.normal(size=(rows, features))
    return X, np.tanh(X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=rows)


def microseconds(call, *arguments):
    return 1e6 * seconds(call, *arguments)


def short(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def whole(call, table, *others):
    return short(microseconds(call, table, *others) / len(table))


def row_by_row(call, *columns):
    times = [microseconds(call, *row) for row in zip(*columns)]
    return f"{short(np.median(times))} / {short(max(times))}"


def filter_cells(cls, X, y):
    f, adapter, frame = cls(), rkaf.river.Regressor(cls()), pd.DataFrame(X).add_prefix("x")
    return (
        whole(f.run, X, y),
        row_by_row(cls().update, X, y.tolist()),
        whole(f.predict, X),
        row_by_row(f.predict_one, X[:SMALL]),
        whole(cls().fit, frame, y),
        row_by_row(adapter.learn_one, frame.to_dict("records"), y.tolist()),
    )


def forecaster_cells(cls, X, y):
    f = cls()
    return (
        whole(f.run, y, X),
        row_by_row(cls().update, y.tolist(), X),
        whole(lambda ahead: f.forecast(len(ahead), exog=ahead), X[:SMALL]),
        row_by_row(lambda ahead: f.forecast(exog=ahead), X[:SMALL, None]),
        whole(cls().fit, pd.Series(y), pd.DataFrame(X)),
    )


def system_cells(cls, X, y):
    """A canceller has one input, and so takes the features as its number of taps."""
    u, make = (X[:, 0], lambda: cls(X.shape[1])) if cls is rkaf.Hammerstein else (X, cls)
    f = make()
    fit = whole(f.fit, pd.DataFrame(u), y)
    return whole(make().run, u, y), row_by_row(make().update, u, y.tolist()), whole(f.simulate, u), "", fit


def command_line(X, y):
    with tempfile.TemporaryDirectory() as folder:
        path, table = Path(folder, "rows.csv"), pd.DataFrame(X).add_prefix("x").round(5)
        table.assign(y=y).to_csv(path, index=False)
        for name, *options in (
            ("learn", "--target", "y"),
            ("forecast", "--column", "y"),
            ("identify", "--input", "x0", "--target", "y"),
        ):
            yield short(seconds(command, name, path, *options))


def table(heading, rows):
    print("|", " | ".join(heading), "|\n|---" + "|--:" * (len(heading) - 1) + "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def cells_or_refusal(cells, cls, X, y):
    try:
        return cells(cls, X, y)
    except ValueError as error:
        return [f"refused: {error}"]


if __name__ == "__main__":
    rkaf.set_num_threads(1)
    models = dict.fromkeys(FILTERS, filter_cells) | {
        rkaf.Forecaster: forecaster_cells,
        rkaf.NARX: system_cells,
        rkaf.Hammerstein: system_cells,
    }
    wanted = sys.argv[1:] or [cls.__name__ for cls in models] + ["cli"]
    sizes = [(rows, features) for features in FEATURES for rows in (SMALL, LARGE)]
    table(
        (f"Model, {rkaf.simd_level()}", "Rows", "Features", *COLUMNS),
        (
            (cls.__name__, *size, *cells_or_refusal(cells, cls, *stream(*size)))
            for cls, cells in models.items()
            if cls.__name__ in wanted
            for size in sizes
        ),
    )
    if "cli" in wanted:
        table(
            ("Rows", "Features", "learn, seconds", "forecast", "identify"),
            ((*size, *command_line(*stream(*size))) for size in sizes),
        )
