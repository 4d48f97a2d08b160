"""Score forecasts of a column from rolling origins, beside the last value and the last season.

A summary goes to standard output. --output writes the mean absolute errors and the coverage at every horizon.
"""

import argparse

from .. import backtest
from .._progress import optional
from ..forecaster import LEVEL
from . import common
from .forecast import HORIZON, add_series_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_series_arguments(parser)
    parser.add_argument(
        "--level", type=float, default=LEVEL, help="the intervals' coverage; default: %(default)s"
    )
    parser.add_argument(
        "--origins", type=int, default=100, help="the most for each series; default: %(default)s"
    )
    common.add_stream_arguments(parser, may_be_live=False)
    common.add_arguments(parser)


def run(options: argparse.Namespace) -> None:
    series = common.module("series")
    session, rows = series.read(options)
    steps = HORIZON if options.horizon is None else options.horizon
    result = backtest(
        session.fleet,
        rows,
        steps,
        **session.names,
        level=options.level,
        origins=options.origins,
        progress=options.progress,
    )
    session.fleet = result.model
    series.check_used(session, rows, result.rows["status"])
    session.save()
    if options.plot:
        result.plot().savefig(options.plot, dpi=100)
    if options.output != "-":
        print(result)
    if options.output:
        table = {"steps": range(1, steps + 1), **result.mae, "covered": result.coverage}
        common.write_csv(optional("pandas", "cli").DataFrame(table), options.output)
