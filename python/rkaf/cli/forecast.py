"""Forecast one column of a table, with intervals.

The forecast is written as CSV, to standard output unless --output is given. The backtest, beside
the last value and the last season, goes to standard error.
"""

import argparse
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import Forecast, Forecaster, backtest
from .._native import MAX_STEPS
from .._progress import optional
from ..forecaster import LEVEL
from . import common
from .common import tell

if TYPE_CHECKING:
    from .table import Table

# The most places in the second half of the series from which the backtest forecasts.
ORIGINS = 60
# The values that each half needs for that.
LEAST = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--column", help="its name or number; needed if there are several of numbers")
    parser.add_argument("--horizon", type=int, default=12, metavar="STEPS", help="default: %(default)s")
    parser.add_argument(
        "--level", type=float, default=LEVEL, help="the intervals' coverage; default: %(default)s"
    )
    parser.add_argument("--plot", metavar="IMAGE", help="draw the series and the forecast")
    parser.add_argument(
        "--empty-rows", choices=["gap", "skip"], help="what they mean in a file without dates"
    )
    common.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    if not (1 <= options.horizon <= MAX_STEPS and 0 < options.level < 1):
        raise ValueError(f"--horizon must be from 1 to {MAX_STEPS}, and --level between 0 and 1")
    series = read_series(common.read_table(options), options)
    forecaster = common.resumed(options, Forecaster, Forecaster())
    forecaster = learn(forecaster, new_steps(forecaster, series), options)
    forecast = forecaster.forecast(options.horizon, options.level)

    periods = " and ".join(f"{period:.4g}" for period in forecaster.periods_)
    tell(f"Periods: {periods or 'none'}. Anomalies: {len(forecaster.anomalies_)}.")
    result = optional("pandas", "cli").DataFrame(dict(zip(["forecast", "lower", "upper"], forecast)))
    if options.plot:
        plot(series, forecast, forecaster.anomalies_, options)
    label = "step" if result.index.dtype.kind == "i" else "time"
    result.to_csv(
        sys.stdout if options.output in (None, "-") else options.output,
        index_label=label,
        float_format="%.12g",
        lineterminator="\n",
    )
    if options.save:
        forecaster.save(options.save)


def read_series(table: Table, options: argparse.Namespace) -> Any:
    chosen = [table.find(options.column)] if options.column else []
    time = table.time_column(chosen, numbers_too=True)
    names = chosen or [name for name in table.numeric_columns() if name != time]
    if len(names) != 1:
        raise ValueError(
            f"say which column to forecast with --column; the file has {list(table.frame.columns)}"
        )
    values = table.numbers(names[0])
    if time is None:
        if table.empty_lines and not options.empty_rows:
            raise ValueError(
                f"line {table.empty_lines[0]} is empty, which may be a missing value; "
                "pass --empty-rows gap or --empty-rows skip"
            )
        gaps = table.empty_lines if options.empty_rows == "gap" else []
        return values.reindex(sorted([*values.index, *gaps])).reset_index(drop=True)
    times = table.times(time)
    for line in times.index[times.duplicated()][:1]:
        raise ValueError(
            f"line {line} repeats the time {times[line]} of line {(times == times[line]).idxmax()}; "
            "--time none takes the rows as they come"
        )
    values = common.in_time_order(values, times)
    return values.set_axis(times[values.index].rename(None))


def new_steps(forecaster: Forecaster, series: Any) -> Any:
    """The series on its even grid, from where the forecaster has got to."""
    from .._timeline import place

    known, seen = forecaster._timeline(), forecaster.n_samples_seen_
    if known and not isinstance(series.index, sys.modules["pandas"].RangeIndex):
        is_old = known.positions(series.index) < seen
        if is_old.any():
            tell(f"Passing over {is_old.sum()} rows that the model has already seen.")
        series = series[~is_old]
    if not len(series):
        return series
    timeline, offsets = place(known, seen, series.index)
    grid = timeline.labels(seen + np.arange(offsets[-1] + 1))
    series = series.set_axis(grid[offsets]).reindex(grid)
    tell(f"{len(series)} steps from {grid[0]} to {grid[-1]}; {series.isna().sum()} missing.")
    return series


def learn(forecaster: Forecaster, series: Any, options: argparse.Namespace) -> Forecaster:
    """The forecaster after the series. On the way it is scored on the second half."""
    if (
        min(half.count() for half in (series.iloc[: len(series) // 2], series.iloc[len(series) // 2 :]))
        < LEAST
    ):
        forecaster.run(series)
        tell("Too few new values for a backtest.")
        return forecaster
    steps = min(options.horizon, len(series) // 4)
    result = backtest(
        forecaster, series, steps, level=options.level, origins=ORIGINS, progress=options.progress
    )
    tell(repr(result))
    return result.model


def plot(series: Any, forecast: Forecast, anomalies: Any, options: argparse.Namespace) -> None:
    figure = optional("matplotlib.figure", "cli").Figure(figsize=(9, 3.4), layout="constrained")
    axes, shown = figure.subplots(), series.iloc[-max(100, 4 * options.horizon) :]
    axes.plot(shown, color="0.25", linewidth=1, label="observed")
    axes.plot(forecast.mean, marker="." if options.horizon < 30 else "", label="forecast")
    axes.fill_between(
        forecast.mean.index,
        forecast.lower,
        forecast.upper,
        alpha=0.25,
        label=f"{100 * options.level:g}% interval",
    )
    if len(flagged := shown[shown.index.isin(anomalies)]):
        axes.plot(flagged, "rx", label="anomaly")
    axes.set_title(series.name, parse_math=False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    if shown.index.dtype.kind == "M":
        dates = optional("matplotlib.dates", "cli")
        axes.xaxis.set_major_formatter(
            dates.ConciseDateFormatter(axes.xaxis.get_major_locator(), shown.index.tz)
        )
    axes.grid(alpha=0.3)
    figure.savefig(options.plot, dpi=100)
