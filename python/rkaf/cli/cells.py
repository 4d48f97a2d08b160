"""From a column of text to numbers. What could be read two ways is refused."""

import contextlib
from collections.abc import Callable
from typing import Any

from .dates import Doubt, looks_dated

# As people write them, and as spreadsheets do.
MISSING = ["", "na", "n/a", "nan", "null", "none", "-", "?"]
MISSING += ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
# The cells that show whether a column is plain.
SAMPLE = 500


def is_missing(cells: Any) -> Any:
    return cells.str.lower().isin(MISSING)


def looks_numeric(cells: Any) -> Any:
    """Loosely, so that a column of badly written numbers gets an error and is not taken for text."""
    return (
        cells.str.match(r"[<>]?[-+−(]?[$€£]? ?[.,]?\d")
        & ~looks_dated(cells)
        & ~cells.str.match(r"\d\d?:\d\d")
    )


def _as_numbers(cells: Any, decimal: str) -> Any:
    """NaN for a cell that is not a number with this decimal mark, and perhaps groups of thousands."""
    marks = f"[{',' if decimal == '.' else '.'}'’ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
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


def to_numbers(cells: Any, decimal: str | None, hint: Callable[[], str | None]) -> Any:
    """`hint()` gives the mark that the rest of the file suggests, for a column that does not tell."""
    if (
        decimal != ","
        and len(cells) > SAMPLE
        and list(decimal_marks(cells.iloc[:: len(cells) // SAMPLE])) == ["."]
    ):
        with contextlib.suppress(ValueError):
            return cells.mask(is_missing(cells)).astype("float64[pyarrow]").astype(float)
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
    # Where 980 stands beside 1.020, the point is there only for the thousands.
    if (mark := hint()) and not (mark == "." and cells.str.fullmatch(r"-?[1-9]\d{0,2}").any()):
        return readings[mark]
    line = (first.notna() & (first != others[0])).idxmax()
    raise Doubt(
        f"line {line}: {cells[line]!r} may have a decimal mark or a thousands mark; "
        "pass --decimal . or --decimal ,"
    )
