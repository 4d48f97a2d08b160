"""From a column of text to numbers or dates. What could be read two ways is refused."""

import warnings
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"]
DATE = (
    r"\d{4}[-/]\d{1,2}(?:$|[-/]\d)|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}/\d{4}$"
    r"|.*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ .,]+\d"
)


def is_missing(cells: Any) -> Any:
    return cells.str.lower().isin(MISSING)


def looks_numeric(cells: Any) -> Any:
    """Loosely, so that a column of badly written numbers gets an error and is not taken for text."""
    return cells.str.match(r"[-+−(]?[$€£]? ?[.,]?\d") & ~looks_dated(cells) & ~cells.str.match(r"\d\d?:\d\d")


def looks_dated(cells: Any) -> Any:
    return cells.str.match(DATE, case=False) & ~cells.str.fullmatch(r"\d{1,3}(?:\.\d{3})+(?:,\d+)?")


def _as_numbers(cells: Any, decimal: str) -> Any:
    """NaN for a cell that is not a number with this decimal mark, and perhaps groups of thousands."""
    marks = rf"[{',' if decimal == '.' else '.'}'’   ]"
    plain = cells.str.replace("−", "-")
    pattern = (
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{marks}\d{{3}})+)(?:[{decimal}]\d*)?|[{decimal}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    return (
        plain.where(plain.str.fullmatch(pattern), "nan")
        .str.replace(marks, "", regex=True)
        .str.replace(",", ".")
        .astype(float)
    )


def decimal_marks(cells: Any) -> dict[str, Any]:
    """The marks with which every cell is a number or missing, each with the numbers."""
    missing = is_missing(cells)
    readings = {mark: _as_numbers(cells, mark) for mark in ".,"}
    return {mark: numbers for mark, numbers in readings.items() if (numbers.notna() | missing).all()}


def to_numbers(cells: Any, decimal: str | None, hint: Any) -> Any:
    """`hint()` gives the mark that the rest of the file suggests, for a column that does not tell."""
    readings = {mark: numbers for mark, numbers in decimal_marks(cells).items() if decimal in (None, mark)}
    if not readings:
        failures = [_as_numbers(cells, mark).isna() & ~is_missing(cells) for mark in decimal or ".,"]
        line = min(failures, key=sum).idxmax()
        raise ValueError(
            f"line {line}: {cells[line]!r} in column {cells.name!r} is not a number like the others"
        )
    first, *others = readings.values()
    if not others or first.equals(others[0]):
        return first
    if mark := hint():
        return readings[mark]
    line = (first.notna() & (first != others[0])).idxmax()
    raise ValueError(
        f"line {line}: {cells[line]!r} may have a decimal mark or a thousands mark; "
        "pass --decimal . or --decimal ,"
    )


def _as_dates(cells: Any, form: str) -> Any:
    # Offsets can change along a file, as they do with summer time.
    has_offsets = bool(cells.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|UTC|[-+]\d\d:?\d\d)$").any())
    return pd.to_datetime(cells, format=form, errors="coerce", utc=has_offsets)


def to_dates(cells: Any, order: str | None) -> Any:
    """`order` is "dmy" or "mdy", for dates that do not tell."""
    forms = ["ISO8601"]
    if not cells.str.match(r"\d{4}\D|\d{8}$").any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a guess went against `dayfirst`
            samples = cells.iloc[:: 1 + len(cells) // 40]
            forms = [
                form
                for cell in samples
                for first in (False, True)
                if (form := guess_datetime_format(cell, first))
            ]
        days = [f"%{a}{s}%{b}{s}%{y}" for s in "/.-" for a, b in ("dm", "md", "db") for y in "yY"]
        forms += [
            day + time for day in days for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
        ] + ["%b-%y", "%m/%Y"]

    def is_allowed(form: str) -> bool:
        if form.startswith("%m."):
            return order == "mdy"  # dates with dots are day first by custom
        return (
            not form.startswith(("%m", "%d/%m", "%d-%m", "%d.%m"))
            or "%d" not in form
            or order in (None, "mdy" if form[1] == "m" else "dmy")
        )

    forms = [
        form
        for form in dict.fromkeys(forms)
        if is_allowed(form) and _as_dates(cells.iloc[:3], form).notna().any()
    ]
    readings = [_as_dates(cells, form) for form in forms or ["ISO8601"]]
    whole = [dates for dates in readings if dates.notna().all()]
    if not whole:
        line = min((dates.isna() for dates in readings), key=sum).idxmax()
        raise ValueError(
            f"line {line}: {cells[line]!r} in column {cells.name!r} is not a date like the others"
        )
    for other in whole[1:]:
        if not other.equals(whole[0]):
            line = (other != whole[0]).idxmax()
            raise ValueError(
                f"line {line}: {cells[line]!r} may be day first or month first; "
                "pass --dates dmy or --dates mdy"
            )
    return whole[0]
