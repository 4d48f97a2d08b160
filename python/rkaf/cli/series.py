"""Reading the series that `forecast` and `backtest` take."""

import argparse
from typing import Any

import numpy as np

from .. import Forecaster
from . import common
from .session import Session
from .table import Table

# A lone time out of order is mistyped if it lies this many usual steps outside the others, of which there are
# so many.
MISTYPED = (10, 12)


def read(options: argparse.Namespace) -> tuple[Session, Any]:
    """The model, and the rows for it."""
    table, session = common.read_table(options), Session(options, Forecaster())
    columns = session.choose(table, options.column, options.features)
    rows = session.rows_of(table)
    if columns.time is not None:
        if not options.key:
            _check_one_series(table, rows[session.names["time"]])
        return session, rows
    if table.empty_lines and not options.key:
        if not options.empty_rows:
            raise ValueError(
                f"line {table.empty_lines[0]} is empty, which may be a missing value; "
                "pass --empty-rows gap or --empty-rows skip"
            )
        if options.empty_rows == "gap":
            rows = rows.reindex(rows.index.union(table.empty_lines)).assign(**{session.names["key"]: 0})
    if not options.time and len(table.frame.columns) > 1 + bool(options.key) + len(columns.features):
        common.tell("No column looks like a time, so the rows are taken as they come; --time names one.")
    return session, session.counted(session.without_learned(rows))


def _check_one_series(table: Table, times: Any) -> None:
    for line in times.index[times.duplicated()][:1]:
        keys = [
            name for name in table.frame.columns if not table.frame[[name]].assign(_=times).duplicated().any()
        ]
        keys = sorted(
            (name for name in keys if 2 * table.frame[name].nunique() <= len(times)),
            key=lambda name: table.frame[name].nunique(),
        )
        advice = (
            f"for a series in each {keys[0]!r}, pass that as --key"
            if keys
            else "for several series pass --key, and for one --time none"
        )
        raise ValueError(
            f"line {line} repeats the time {times[line]} of line {(times == times[line]).idxmax()}; {advice}"
        )
    steps = np.diff(times.to_numpy())
    for fall in np.flatnonzero(steps < steps[:1] * 0)[:1] if len(times) >= MISTYPED[1] else ():
        for line in times.index[fall : fall + 2]:
            rest = times.drop(line)
            reach = MISTYPED[0] * rest.diff().median()
            if rest.is_monotonic_increasing and not rest.min() - reach <= times[line] <= rest.max() + reach:
                raise ValueError(
                    f"line {line}: {times[line]} is far from the times around it; is it mistyped?"
                )


def check_used(session: Session, rows: Any, status: Any) -> None:
    """One new series must have all its rows on its steps. Otherwise the other rows go on."""
    for line in status.index[status == "invalid"][: not (session.options.key or session.options.resume)]:
        raise ValueError(
            f"line {line}: {rows[session.names['time']][line]} is off the series' steps, or far out"
        )
    session.report(status)
    if not len(session.fleet):
        raise ValueError(f"no row has a value in column {session.columns.target!r} that can be learned")
