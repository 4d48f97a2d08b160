"""Forecast a column of a table, with intervals.

The forecast is written as CSV, to standard output unless --output is given. For a single series a backtest,
beside the last value and the last season, goes to standard error. Rows at the end that have features and no
value give the future's features.
"""

import argparse
import warnings
from typing import TYPE_CHECKING, Any

from .. import Forecaster, backtest
from .._native import MAX_STEPS
from ..forecaster import LEVEL
from . import common
from .common import tell

if TYPE_CHECKING:
    from .session import Session

HORIZON = 12
# The most places in the second half of the series from which the backtest forecasts.
ORIGINS = 60
# The values that each half needs for that.
LEAST = 4


def add_series_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--column", help="its name or number; needed if there are several of numbers")
    parser.add_argument("--features", nargs="+", metavar="COLUMN", help="inputs that are known at each step")
    parser.add_argument(
        "--horizon", type=int, metavar="STEPS", help=f"default: {HORIZON}, or the rows of future features"
    )
    parser.add_argument("--plot", metavar="IMAGE", help="draw the result")
    parser.add_argument(
        "--empty-rows", choices=["gap", "skip"], help="what they mean in a file without dates"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_series_arguments(parser)
    parser.add_argument(
        "--level", type=float, nargs="+", default=[LEVEL], help="each interval's coverage; default: 0.9"
    )
    common.add_stream_arguments(parser)
    common.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    if not (options.horizon is None or 1 <= options.horizon <= MAX_STEPS) or not all(
        0 < level < 1 for level in options.level
    ):
        raise ValueError(f"--horizon must be from 1 to {MAX_STEPS}, and --level between 0 and 1")
    if options.live:
        if options.horizon or options.plot or len(options.level) > 1:
            raise ValueError("--live forecasts one step with one --level, and draws no plot")
        common.module("live").run(options, Forecaster(), options.column, options.level[0])
        return
    series = common.module("series")
    session, rows = series.read(options)
    names, future = session.names, future_of(session, rows)
    if names["features"] and not len(future):
        raise ValueError(
            "the features' future is needed: end the file with rows that have them, and no value"
        )
    steps = options.horizon or (
        int(future[names["key"]].value_counts().min()) if names["features"] else HORIZON
    )
    series.check_used(session, rows, learn(session, rows, steps))
    session.save()
    with warnings.catch_warnings(record=True, action="always") as remarks:
        result = session.fleet.forecast(steps, options.level, exog=future if names["features"] else None)
    for remark in remarks:
        tell(f"{remark.message}.")
    if options.plot:
        common.module("plots").forecasts(session, rows, result)
    if options.key:
        tell(f"Forecast {len(result) // steps} series.")
    else:
        model = session.fleet[next(iter(session.fleet))]
        periods = " and ".join(f"{period:.4g}" for period in model.periods_)
        tell(f"Periods: {periods or 'none'}. Anomalies: {len(model.anomalies_)}.")
    common.write_csv(presented(session, result), options.output, bool(options.key))


def future_of(session: Session, rows: Any) -> Any:
    """The rows after their key's last value."""
    key, time, target = (rows[session.names[role]] for role in ("key", "time", "target"))
    return rows[~(time <= time.where(target.notna()).groupby(key).transform("max"))]


def learn(session: Session, rows: Any, steps: int) -> Any:
    """Each row's status. A single series that is all new is scored on its second half on the way."""
    names, options = session.names, session.options
    values = rows.sort_values(names["time"])[names["target"]]
    values = values.loc[: values.last_valid_index()] if values.notna().any() else values.iloc[:0]
    if (
        options.key
        or options.resume
        or min(values.iloc[: len(values) // 2].count(), values.iloc[len(values) // 2 :].count()) < LEAST
    ):
        return session.learn(rows, progress=options.progress)["status"]
    result = backtest(
        session.fleet,
        rows,
        min(steps, len(values) // 4),
        **names,
        level=options.level[0],
        origins=ORIGINS,
        progress=options.progress,
    )
    session.fleet = result.model
    taken = result.model[next(iter(result.model))].n_samples_seen_
    tell(f"{taken} steps; {taken - (result.rows['status'] == 'learned').sum()} missing.\n{result}")
    return result.rows["status"]


def presented(session: Session, result: Any) -> Any:
    key, time, _, *ends = result.columns
    names = {"mean": "forecast", time: "step" if result[time].dtype.kind == "i" else "time"}
    names |= {end: end.partition("_")[0] for end in ends if len(ends) == 2}
    return result.drop(columns=[] if session.options.key else [key]).rename(columns=names)
