"""A table as people save it, and its columns as numbers and times."""

import argparse
import gzip
import io
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from .._time.stamps import COMPACT
from . import cells, dates, grid, header
from .common import tell

TIME_NAMES = {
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
}
# Seconds since 1970, or thousandths, millionths or billionths of them.
SINCE_1970 = r"1\d{9}(?:\d{3}){0,3}(?:\.\d*)?"
# The columns that a date may be split over.
PARTS = ("year", "quarter", "week", "month", "day", "hour", "minute")
# The cells that show what a column holds.
SAMPLE = 500
# The seconds after which it says why it is waiting.
PATIENCE = 5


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

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.frame.columns)

    def has_cells(self, name: str) -> bool:
        return bool(len(self._sample(name)))

    def text(self, name: str) -> Any:
        column = self.frame[name]
        return column.astype(str).where(column.notna(), "")

    def _sample(self, name: str) -> Any:
        """Some of a column's cells that are not missing."""
        text = self.frame[name].iloc[:: 1 + len(self.frame) // (20 * SAMPLE)].dropna().astype(str)
        filled = text[~cells.is_missing(text)]
        return filled.iloc[:: 1 + len(filled) // SAMPLE]

    def _mostly(self, name: str, looks: Any) -> bool:
        return bool(len(sample := self._sample(name))) and bool(looks(sample).mean() >= 0.5)

    def _is_dated(self, name: str) -> bool:
        sample = self._sample(name)
        # A number would not begin with a zero.
        is_month = sample.str.fullmatch(r"[01]\d\.(?:19|20)\d\d").all() and sample.str.startswith("0").any()
        is_compact = len(sample) and sample.str.fullmatch(COMPACT).all() and len(self.frame.columns) > 1
        return self._mostly(name, dates.looks_dated) or bool(is_month or is_compact)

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
            numbers = cells.to_numbers(self.text(name), self.options.decimal, self.usual_decimal_mark)
        for line in numbers.index[numbers.abs() > 1e100][:1]:
            raise ValueError(f"line {line}: {numbers[line]} in column {name!r} is beyond 1e100")
        return numbers

    def usual_decimal_mark(self) -> Any:
        """That which the file shows, or else the files before it."""
        samples = [self._sample(name) for name in self.numeric_columns()]
        marks = {next(iter(reading)) for reading in map(cells.decimal_marks, samples) if len(reading) == 1}
        has_commas = any(sample.str.contains(",").any() for sample in samples)
        habits = self.options.habits
        if len(marks) == 1:
            habits["decimal"] = marks.pop()
        return habits.get("decimal", "." if self.separator != ";" and not has_commas else None)

    def time_column(self, other_than: list[str], numbers_too: bool) -> str | None:
        """The one asked for, or one of dates, or one of numbers that is named like a time. Unless
        `numbers_too`, those must count from 1970."""
        if self.options.time:
            return None if self.options.time == "none" else self.find(self.options.time)
        names = [name for name in self.frame.columns if name not in other_than]
        # Versions and ids can look like dates.
        dated = sorted(filter(self._is_dated, names), key=lambda name: fold(name) not in TIME_NAMES - {""})
        if not dated and (parts := self._parts(names)):
            return parts["year"]
        counted = [
            name
            for name in names
            if fold(name) in TIME_NAMES
            and len(self.frame.columns) > 1
            and (numbers_too or self._mostly(name, lambda text: text.str.fullmatch(SINCE_1970)))
        ]
        return next(iter(dated + counted), None)

    def _parts(self, names: Any) -> dict[str, str]:
        """The columns that a date is split over, if it is."""
        parts = {fold(name): name for name in names if fold(name) in PARTS}
        return parts if "year" in parts and parts.keys() & {"quarter", "week", "month"} else {}

    def _is_day(self, name: str, hour: str) -> bool:
        """Whether a column of dates is completed by this one of hours."""
        has_clock = self._sample(name).str.contains(r":(?!00(?::00)?$)|[1-9]\d?:|\d[1-9]:").any()
        return (
            self._is_dated(name) and not has_clock and bool(self._sample(hour).str.fullmatch(r"\d\d?").all())
        )

    def columns_of_time(self, name: str) -> list[str]:
        """This column, and any others that hold a part of its time."""
        if fold(name) == "year" and (parts := self._parts(self.frame.columns)):
            return list(parts.values())
        if hours := [
            other for other in self.frame.columns if fold(other) == "hour" and self._is_day(name, other)
        ]:
            return [name, hours[0]]
        following = self.frame.columns[self.frame.columns.get_loc(name) + 1 :][:1]
        clock = r"\d\d?:\d\d(?::\d\d)?(?: [AP]M)?"
        return [
            name,
            *(other for other in following if self._mostly(other, lambda text: text.str.fullmatch(clock))),
        ]

    def times(self, name: str) -> Any:
        """A column as dates or whole numbers."""
        column, names = self.frame[name], self.columns_of_time(name)
        if column.dtype.kind == "M" and column.notna().all() and len(names) == 1:
            return column
        if fold(names[-1]) == "hour" and self._is_day(name, names[-1]):
            days = dates.to_dates(self.text(name), self.options.dates, self.options.habits)
            return days + pd.to_timedelta(self.numbers(names[-1]), "h")
        if len(names) > 1:
            parts = {fold(part): self.text(part) for part in names}
            text = (
                dates.joined(parts)
                if fold(name) == "year"
                else self.text(name).str.removesuffix(" 00:00:00") + " " + self.text(names[1])
            )
            return dates.to_dates(text.rename(name), self.options.dates, self.options.habits)
        if self._is_dated(name):
            return dates.to_dates(self.text(name), self.options.dates, self.options.habits)
        numbers = self.numbers(name)
        for line in numbers.index[numbers.isna()][:1]:
            raise ValueError(
                f"line {line} has no time in column {name!r}; --time none takes the rows as they come"
            )
        return numbers if (numbers % 1).any() else numbers.astype("int64")


def _bytes_of(file: str) -> bytes:
    if file != "-":
        return Path(file).read_bytes()
    hint = threading.Timer(
        PATIENCE, tell, ["Waiting for the input to end. For rows as they come, pass --live."]
    )
    hint.start()
    try:
        return sys.stdin.buffer.read()
    finally:
        hint.cancel()


def read(options: argparse.Namespace) -> Table:
    data = _bytes_of(options.file)
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    if data.startswith(b"PAR1"):
        frame = pd.read_parquet(io.BytesIO(data))
        is_counted = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
        frame = frame.reset_index(drop=is_counted).rename(columns=str)
        return Table(frame.set_axis(frame.index + 1), [], ",", options)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Table(*header.find_rows(grid.of_sheet(data, options.sheet)), ",", options)
    text = grid.decode(data, options.encoding)
    separator, width = grid.dialect(text)
    return Table(*header.find_rows(grid.cut(text, separator, width)), separator, options)
