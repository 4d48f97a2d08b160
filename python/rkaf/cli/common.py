"""What the commands that read a file share: their options for input, output and saved models."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._progress import optional

if TYPE_CHECKING:
    from .table import Table


def add_arguments(parser: argparse.ArgumentParser, may_resume: bool = True) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="CSV, plain columns, a workbook or Parquet; - for standard input"
    )
    parser.add_argument("--output", metavar="CSV", help="where to write the result; - for standard output")
    parser.add_argument("--save", metavar="MODEL", help="save the model here afterwards")
    # The habits are what files have shown of their decimal mark and their dates.
    parser.set_defaults(resume=None, habits={})
    if may_resume:
        parser.add_argument("--resume", metavar="MODEL", help="carry on from this saved model")
    parser.add_argument("--progress", action="store_true", help="show a progress bar")
    reading = parser.add_argument_group(
        "reading the file", "These are needed only where a message asks for them."
    )
    reading.add_argument("--time", metavar="COLUMN", help="the column of dates or whole steps, or none")
    reading.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    reading.add_argument(
        "--dates", choices=["dmy", "mdy", "ymd"], help="whether day, month or year comes first"
    )
    reading.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
    reading.add_argument("--encoding", default="utf-8", help="default: utf-8")


def check_paths(options: argparse.Namespace) -> None:
    """Make sure that nothing will be written over the input, and that all else can be."""
    written = [
        Path(name)
        for name in (options.output, options.save, getattr(options, "plot", None))
        if name not in (None, "-")
    ]
    kept = [options.file, *([options.resume] if options.resume not in (None, options.save) else [])]
    for i, path in enumerate(written):
        if path.resolve() in [Path(other).resolve() for other in (*kept, *written[:i])]:
            raise ValueError(f"{path} is named twice, and writing to it would destroy the other file")
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist")


def module(name: str) -> Any:
    """One of this package, whose libraries are an extra."""
    return optional(f"{__package__}.{name}", "cli")


def read_table(options: argparse.Namespace) -> Table:
    check_paths(options)
    table: Table = module("table").read(options)
    return table


def add_stream_arguments(parser: argparse.ArgumentParser, may_be_live: bool = True) -> None:
    parser.add_argument("--key", metavar="COLUMN", help="the column that tells several series apart")
    if may_be_live:
        live = parser.add_argument_group("rows as they come")
        live.add_argument(
            "--live", action="store_true", help="write each row's prediction, interval and score at once"
        )
        live.add_argument("--json", action="store_true", help="as JSON lines, in place of CSV")
        live.add_argument(
            "--save-every", type=float, default=60, metavar="SECONDS", help="default: %(default)s"
        )


def write_csv(table: Any, target: Any, has_text: bool = False, header: bool = True) -> None:
    """To a file, or for None or - to standard output. It `has_text` if some cells are the user's."""
    module("writing").write_csv(table, sys.stdout if target in (None, "-") else target, has_text, header)


def tell(message: str) -> None:
    """Everything but the result goes to standard error."""
    print(message, file=sys.stderr)


def in_time_order(rows: Any, times: Any) -> Any:
    """`rows`, which are indexed by line, sorted by the `times` of those lines."""
    if times.is_monotonic_increasing:
        return rows
    tell("The rows were not in the order of time, and have been sorted.")
    ordered = times[::-1] if times.is_monotonic_decreasing else times.sort_values(kind="stable")
    return rows.loc[ordered.index]


def tell_errors(title: str, errors: Mapping[str, Mapping[str, Any]]) -> None:
    """A table of root mean square errors, from each contestant's errors under each heading."""
    headings = next(iter(errors.values()))
    tell(f"{title:24}" + "".join(f"{heading:>16}" for heading in headings))
    for name, row in errors.items():
        known = (np.ravel(values)[~np.isnan(np.ravel(values))] for values in row.values())
        tell(
            f"  {name:22}"
            + "".join(f"{np.sqrt(np.mean(e**2)):16.4g}" if len(e) else f"{'-':>16}" for e in known)
        )
