"""What the commands that read a file share: their options for input, output and saved models."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import load
from .._progress import optional

if TYPE_CHECKING:
    from .table import Table


def add_arguments(parser: argparse.ArgumentParser, may_resume: bool = True) -> None:
    parser.add_argument("file", metavar="FILE", help="CSV, plain columns or Parquet; - for standard input")
    parser.add_argument("--output", metavar="CSV", help="where to write the result; - for standard output")
    parser.add_argument("--save", metavar="MODEL", help="save the model here afterwards")
    parser.set_defaults(resume=None)
    if may_resume:
        parser.add_argument("--resume", metavar="MODEL", help="carry on from this saved model")
    parser.add_argument("--progress", action="store_true", help="show a progress bar")
    reading = parser.add_argument_group(
        "reading the file", "These are needed only where a message asks for them."
    )
    reading.add_argument("--time", metavar="COLUMN", help="the column of dates or whole steps, or none")
    reading.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    reading.add_argument("--dates", choices=["dmy", "mdy"], help="whether the day or the month comes first")
    reading.add_argument("--encoding", default="utf-8", help="default: utf-8")


def read_table(options: argparse.Namespace) -> Table:
    """Read the input, once it is sure that nothing will be written over it."""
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
    optional("pandas", "cli")
    from .table import read

    return read(options)


def resumed(options: argparse.Namespace, kind: type, default: Any) -> Any:
    model = load(options.resume) if options.resume else default
    if not isinstance(model, kind):
        raise ValueError(
            f"{options.resume} holds a {type(model).__name__}, and this command needs a {kind.__name__}"
        )
    return model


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
