"""Learn to predict one column of a table from the others, row by row.

The error over the second half, beside the last value and a linear model, goes to standard error.
--output writes the prediction that was made for each line before learning from it.
"""

import argparse
import sys

import numpy as np

from .. import RLS, AutoFilter
from ..filters.base import Filter
from . import common
from .common import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", required=True, metavar="COLUMN", help="its name or number")
    parser.add_argument(
        "--features", nargs="+", metavar="COLUMN", help="default: all other columns of numbers"
    )
    common.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    table, model = common.read_table(options), common.resumed(options, Filter, AutoFilter())
    target, known = table.find(options.target), list(getattr(model, "feature_names_in_", []))
    time = table.time_column([target], numbers_too=False)
    numeric = [name for name in table.numeric_columns() if name not in (target, time, "")]
    features = [table.find(name) for name in options.features or known] or numeric
    if not features or target in features:
        raise ValueError(f"there must be a column of numbers to learn from, other than {target!r}")
    if unused := [name for name in table.frame.columns if name not in (*features, target, time)]:
        tell(f"Not used: {', '.join(map(repr, unused))}.")

    rows = table.frame[[]].assign(
        **{f"v{i}": table.numbers(name) for i, name in enumerate([*features, target])}
    )
    rows = rows if time is None else common.in_time_order(rows, table.times(time))
    whole = rows.dropna()
    if not len(whole):
        raise ValueError("no row has a number in every column; choose the columns with --features")
    if len(whole) < len(rows):
        tell(
            f"Passing over {len(rows) - len(whole)} rows with empty cells, "
            f"the first at line {rows.index.difference(whole.index)[0]}."
        )

    X, y, half = whole.iloc[:, :-1], whole.iloc[:, -1].to_numpy(), len(whole) // 2
    names = known if known and not options.features else features
    guesses = model.run(X.set_axis(names, axis=1), y, progress=options.progress)
    scaled = (X - X.iloc[: half + 1].mean()) / X.iloc[: half + 1].std(ddof=0).replace(0, 1)
    linear = y[0] + RLS(forgetting=1.0).run(np.c_[scaled, np.ones(len(y))], y - y[0])
    tell(f"Learned from {len(y)} rows of {len(features)} features.")
    rivals = {"rkaf": guesses, "last value": np.r_[np.nan, y[:-1]], "linear": linear}
    common.tell_errors(
        "Second half", {name: {"RMSE": (values - y)[half:]} for name, values in rivals.items()}
    )
    if options.output:
        result = rows[[]].assign(target=rows.iloc[:, -1], prediction=whole[[]].assign(p=guesses)["p"])
        result.to_csv(
            sys.stdout if options.output == "-" else options.output, index_label="line", lineterminator="\n"
        )
    if options.save:
        model.save(options.save)
