"""Learn to predict one column of a table from the others, row by row.

The error over the second half, beside the last value and a linear model, goes to standard error.
--output writes the prediction that was made for each line before learning from it.
"""

import argparse
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import RLS, AutoFilter, Fleet
from ..forecaster import LEVEL
from . import common
from .common import tell

if TYPE_CHECKING:
    from .session import Session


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
    result = session.fleet.learn(rows, **session.names, progress=options.progress)
    result = result.sort_values(session.names["time"], kind="stable")
    if len(result) and (result["status"] == "invalid").all():
        raise ValueError("no row has a number in every column; choose the columns with --features")
    session.report(result["status"])
    session.save()
    compare(session, result[result["status"] == "learned"])
    if options.output:
        written = result[[*[session.names["key"]] * bool(options.key), session.names["target"], "prediction"]]
        written = written.set_axis([*written.columns[:-2], "target", "prediction"], axis=1)
        common.write_csv(written.reset_index(names="line", allow_duplicates=True), options.output)


def compare(session: Session, learned: Any) -> None:
    """Says how the model did on the second half of the rows, beside the last value and a linear model."""
    keys, y, half = learned[session.names["key"]], learned[session.names["target"]], len(learned) // 2
    tell(f"Learned from {len(y)} rows of {len(session.names['features'])} features.")
    if not half:
        return
    X = learned[session.names["features"]].select_dtypes("number")
    scaled = (X - X.iloc[: half + 1].mean()) / X.iloc[: half + 1].std(ddof=0).replace(0, 1)
    first = y.groupby(keys).transform("first")
    linear = first + Fleet(RLS(forgetting=1.0)).run(keys, np.c_[scaled, np.ones(len(y))], y - first)
    rivals = {"rkaf": learned["prediction"], "last value": y.groupby(keys).shift(), "linear": linear}
    common.tell_errors(
        "Second half", {name: {"RMSE": (values - y).iloc[half:]} for name, values in rivals.items()}
    )
