"""Learn to predict one column of a table from the others, row by row.

The error over the second half, beside the last value and a linear model, goes to standard error.
--output writes the prediction that was made for each line before learning from it.
"""

import argparse
from typing import Any

import numpy as np

from .. import RLS, AutoFilter, Fleet
from ..forecaster import LEVEL
from . import common
from .common import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", required=True, metavar="COLUMN", help="its name or number")
    parser.add_argument(
        "--features",
        nargs="+",
        metavar="COLUMN",
        help="numbers or text; default: all other columns of numbers",
    )
    common.add_stream_arguments(parser)
    common.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    if options.live:
        common.module("live").run(options, AutoFilter(), options.target, LEVEL)
        return
    table, session = common.read_table(options), common.module("session").Session(options, AutoFilter())
    columns = session.choose(table, options.target, options.features)
    rows = session.rows_of(table)
    rows = session.counted(session.without_learned(rows)) if columns.time is None else rows
    result = session.learn(rows, progress=options.progress).sort_values("time", kind="stable")
    if len(result) and (result["status"] == "invalid").all():
        raise ValueError("no row has a number in every column; choose the columns with --features")
    session.report(result["status"])
    session.save()
    learned = result[result["status"] == "learned"]
    compare(learned, rows.loc[learned.index, session.names["features"]])
    if options.output:
        written = result[[*["key"] * bool(options.key), "value", "prediction"]]
        written = written.set_axis([*[columns.key] * bool(options.key), "target", "prediction"], axis=1)
        common.write_csv(
            written.reset_index(names="line", allow_duplicates=True), options.output, bool(options.key)
        )


def compare(learned: Any, features: Any) -> None:
    """Says how the model did on the second half of the rows, beside the last value and a linear model."""
    keys, y, half = learned["key"], learned["value"], len(learned) // 2
    tell(f"Learned from {len(y)} rows of {features.shape[1]} features.")
    if not half:
        return
    X = features.select_dtypes("number")
    scaled = (X - X.iloc[: half + 1].mean()) / X.iloc[: half + 1].std(ddof=0).replace(0, 1)
    first = y.groupby(keys).transform("first")
    linear = first + Fleet(RLS(forgetting=1.0)).run(keys, np.c_[scaled, np.ones(len(y))], y - first)
    rivals = {"rkaf": learned["prediction"], "last value": y.groupby(keys).shift(), "linear": linear}
    common.tell_errors(
        "Second half", {name: {"RMSE": (values - y).iloc[half:]} for name, values in rivals.items()}
    )
