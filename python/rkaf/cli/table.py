"""Reading a table as people save it: CSV with any separator, plain columns, or Parquet."""

import argparse
import csv
import io
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import cells

TIME_NAMES = [
    "time",
    "date",
    "datetime",
    "timestamp",
    "year",
    "day",
    "month",
    "week",
    "t",
    "step",
    "index",
    "",
]


def fold(name: object) -> str:
    return " ".join(str(name).casefold().split())


@dataclass
class Table:
    """frame: text cells, or Parquet's own types. It is indexed by the line of the file.
    empty_lines: the lines between its rows that held nothing.
    """

    frame: Any
    empty_lines: list[int]
    separator: str
    options: argparse.Namespace

    def find(self, wanted: str) -> str:
        """The column of this name, in any letter case; or of this number, counting from 1."""
        names = list(self.frame.columns)
        found = [name for name in names if name == wanted] or [
            name for name in names if fold(name) == fold(wanted)
        ]
        if not found and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            found = [names[int(wanted) - 1]]
        if len(found) != 1:
            raise ValueError(f"{len(found) or 'no'} columns are called {wanted!r}; the file has {names}")
        return str(found[0])

    def _text(self, name: str) -> Any:
        column = self.frame[name]
        return column.astype(str).where(column.notna(), "")

    def _mostly(self, name: str, looks: Any) -> bool:
        text = self._text(name)
        filled = text[~cells.is_missing(text)]
        return bool(len(filled)) and bool(looks(filled.iloc[:: 1 + len(filled) // 500]).mean() >= 0.5)

    def numeric_columns(self) -> list[str]:
        kinds = self.frame.dtypes
        return [
            name
            for name in kinds.index
            if kinds[name].kind in "biuf" or self._mostly(name, cells.looks_numeric)
        ]

    def numbers(self, name: str) -> Any:
        """A column as floats, with NaN for the missing."""
        if self.frame[name].dtype.kind in "biuf":
            numbers = self.frame[name].astype("Float64").astype(float)
        else:
            numbers = cells.to_numbers(self._text(name), self.options.decimal, self._usual_decimal_mark)
        for line in numbers.index[numbers.abs() > 1e100][:1]:
            raise ValueError(f"line {line}: {numbers[line]} in column {name!r} is beyond 1e100")
        return numbers

    def _usual_decimal_mark(self) -> str | None:
        readings = (cells.decimal_marks(self._text(name)) for name in self.numeric_columns())
        marks = {next(iter(reading)) for reading in readings if len(reading) == 1}
        has_commas = any(self._text(name).str.contains(",").any() for name in self.numeric_columns())
        return marks.pop() if len(marks) == 1 else "." if self.separator != ";" and not has_commas else None

    def time_column(self, other_than: list[str], numbers_too: bool) -> str | None:
        """The one asked for, or the first of dates, or one of whole numbers that is named like a time."""
        if self.options.time:
            return None if self.options.time == "none" else self.find(self.options.time)
        names = [name for name in self.frame.columns if name not in other_than]
        dated = [name for name in names if self._mostly(name, cells.looks_dated)]
        counted = [
            name for name in names if numbers_too and fold(name) in TIME_NAMES and len(self.frame.columns) > 1
        ]
        return next(iter(dated + counted), None)

    def times(self, name: str) -> Any:
        """A column as dates or whole numbers."""
        column, text = self.frame[name], self._text(name)
        if column.dtype.kind == "M" and column.notna().all():
            return column
        if (
            not self._mostly(name, cells.looks_dated)
            and not text.str.fullmatch(r"(?:19|20)\d\d[01]\d[0-3]\d").all()
        ):
            numbers = cells.to_numbers(text, self.options.decimal, lambda: ".")
            for line in numbers.index[numbers % 1 != 0][:1]:
                raise ValueError(
                    f"line {line}: {text[line]!r} in column {name!r} is no date or whole number; "
                    "--time none takes the rows as they come"
                )
            return numbers.astype("int64")
        for following in self.frame.columns[self.frame.columns.get_loc(name) + 1 :][:1]:
            if self._text(following).str.fullmatch(r"\d\d?:\d\d(?::\d\d)?(?: [AP]M)?").all():
                text = (text + " " + self._text(following)).rename(name)
        return cells.to_dates(text, self.options.dates)


def read(options: argparse.Namespace) -> Table:
    data = sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes()
    if data.startswith(b"PAR1"):
        frame = pd.read_parquet(io.BytesIO(data))
        frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex)).rename(columns=str)
        return Table(frame.set_axis(frame.index + 1), [], ",", options)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), options.encoding).read().lstrip("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"the file is not {options.encoding} text; name its encoding with --encoding ({error})"
        ) from None
    if not text.strip() or "\0" in text:
        raise ValueError(
            "the file is empty" if not text.strip() else "the file is not text or Parquet; try --encoding"
        )
    separator, width = _choose_separator(text.split("\n"))
    return _trim(_split(text, separator, width), separator, width, options)


def _choose_separator(lines: list[str]) -> tuple[str, int]:
    """The first separator that cuts most lines into the same number of cells, and that number."""
    filled = [line.strip(" ") for line in lines if line.strip() and not line.startswith("#")]
    sample = filled[:: 1 + len(filled) // 200] or [""]
    for separator in "\t;|, ":
        rows = (
            (line.split() for line in sample) if separator == " " else csv.reader(sample, delimiter=separator)
        )
        ((width, votes),) = Counter(map(len, rows)).most_common(1)
        # Under a header with no comma, "1,5" is one number.
        is_decimal = (
            separator == ","
            and "," not in filled[0]
            and pd.Series(sample[1:], dtype=str)
            .str.fullmatch(r"-?[\d.]+(?:,\d+)?|-?\d{1,3}(?:,\d{3})+\.?\d*")
            .all()
        )
        if width > 1 and votes >= len(sample) / 2 and not is_decimal:
            return separator, width
    return "\x1f", 1


def _split(text: str, separator: str, width: int) -> Any:
    """Every line's cells, as text. There is room for the widest line, so that none is cut."""
    lines = text.split("\n")
    if separator == " ":
        text = "\n".join(" ".join(line.split()) for line in lines)
    room = max(width, *(len(line.split(None if separator == " " else separator)) for line in lines))
    options: dict[str, Any] = {
        "dtype": str,
        "na_filter": False,
        "skip_blank_lines": False,
        "skipinitialspace": True,
    }
    grid = pd.read_csv(io.StringIO(text), sep=separator, header=None, names=range(room), **options).fillna("")
    return grid.apply(lambda column: column.str.strip()).set_axis(grid.index + 1)


def _trim(grid: Any, separator: str, width: int, options: argparse.Namespace) -> Table:
    """Find the header and the rows, among titles, comments and empty lines."""
    grid = grid[~(grid[0].str.startswith("#") & ~cells.is_missing(grid[0]) & (grid.index > grid.index[0]))]
    is_filled = (grid != "").any(axis=1)
    rows = grid[is_filled]
    middle = rows.iloc[len(rows) // 4 :][:: 1 + len(rows) // 400]

    def is_value(column: Any) -> Any:
        return (cells.looks_numeric(column) & ~column.str.contains(r"[^\W\deE]{3}")) | (
            cells.looks_dated(column) & ~column.str.contains(r"[a-zA-Z]{3} \w+ \w+ [a-zA-Z]{3}")
        )

    valued = [
        k
        for k in range(width)
        if is_value(middle[k]).sum() >= max(1, (~cells.is_missing(middle[k])).sum() / 2)
    ]
    top = rows.iloc[:1000][valued]
    has_value, is_absent = top.apply(is_value), top.apply(cells.is_missing)
    is_data = (has_value | is_absent).all(axis=1) & (has_value.any(axis=1) | (top != "").all(axis=1))
    if not valued or not is_data.any():
        raise ValueError("the file has no column of numbers")
    # A title can hold numbers, so the rows begin after a line that is all names,
    # if one comes before any full row.
    is_header = (
        (top != "").all(axis=1) & ~(has_value | is_absent).any(axis=1) & (has_value.all(axis=1).cumsum() == 0)
    )
    first = (is_data & (is_header.cumsum() >= is_header.any())).idxmax()
    above, rows = rows.loc[: first - 1], rows.loc[first:]
    for line in above.index[
        has_value.loc[above.index].any(axis=1) & (above.iloc[:, :width] != "").all(axis=1)
    ][-1:]:
        if line > above.index[0]:
            raise ValueError(f"line {line} is neither a header nor a row of numbers")

    # The header is the fullest line above; the last such, unless units follow it.
    counts = (above.iloc[:, :width] != "").sum(axis=1).where((above.iloc[:, width:] == "").all(axis=1), 0)
    fullest = counts.index[(counts == counts.max()) & (counts >= len(valued) - 1) & (counts > (width > 2))]
    names = [str(k + 1) for k in range(width)]
    if len(fullest):
        names = [name.lstrip("# ") for name in above.loc[fullest[-1 if width == 1 else 0]].iloc[:width]]
    for line in rows.index[(rows.iloc[:, width:] != "").any(axis=1)][:1]:
        raise ValueError(f"line {line} has more than the {width} cells of the others")
    if rows.iloc[-1].str.fullmatch(r"(?:grand )?(?:totals?|sum|mean|average):?", case=False).any():
        raise ValueError(f"line {rows.index[-1]} looks like a total and not an observation; remove it")

    frame = rows.iloc[:, :width].set_axis(names, axis=1)
    frame = frame.loc[:, (frame != "").any().to_numpy() | (frame.columns != "")]
    if frame.columns.has_duplicates:
        raise ValueError(f"the header repeats the name {frame.columns[frame.columns.duplicated()][0]!r}")
    empty = grid.index[~is_filled & (grid.index > rows.index[0]) & (grid.index < rows.index[-1])]
    return Table(frame, np.asarray(empty).tolist(), separator, options)
