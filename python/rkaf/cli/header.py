"""Finding the header and the rows in a grid of cells, among titles, units, comments and empty lines."""

from typing import Any

from . import cells, dates
from .grid import EXCESS

# The lines that show which columns hold values, and those among which the rows must begin.
SAMPLE = 400
TOP = 1000
# A column holds values if this share of its cells do, or else half. Ids may look like numbers now and then.
SURE = 0.9


def _is_value(column: Any) -> Any:
    is_number = cells.looks_numeric(column) & ~column.str.contains(r"[^\W\deE]{3}")
    return is_number | (dates.looks_dated(column) & ~column.str.contains(r"[a-zA-Z]{3} \w+ \w+ [a-zA-Z]{3}"))


def _first_row(rows: Any) -> tuple[int, int]:
    """Its line, and the number of columns that hold values."""
    middle = rows.iloc[len(rows) // 4 :][:: 1 + len(rows) // SAMPLE]
    shares = {
        k: _is_value(middle[k]).sum() / max(1, (~cells.is_missing(middle[k])).sum())
        for k in rows.columns[:-1]
    }
    least = max(0.5, min(SURE, max(shares.values())))
    valued = [k for k, share in shares.items() if share >= least]
    top = rows.iloc[:TOP][valued]
    has_value, is_absent = top.apply(_is_value), top.apply(cells.is_missing)
    is_data = (has_value | is_absent).all(axis=1) & (has_value.any(axis=1) | (top != "").all(axis=1))
    if not valued or not is_data.any():
        raise ValueError("the file has no column of numbers")
    # A title can hold numbers, so the rows begin after a line that is all names, if one comes before any full
    # row.
    is_header = (
        (top != "").all(axis=1) & ~(has_value | is_absent).any(axis=1) & (has_value.all(axis=1).cumsum() == 0)
    )
    # Under a header, a line with any value is a row, however odd its other cells.
    is_below = top.index > top.index[is_header].max()
    is_row = (is_data | has_value.any(axis=1)) & is_below if is_header.any() else is_data
    if not is_row.any():
        raise ValueError("the file has no column of numbers")
    first = is_row.idxmax()
    for line in top.index[has_value.any(axis=1) & (top.index < first) & (top.index > top.index[0])][-1:]:
        if not is_header.any():
            raise ValueError(f"line {line} is neither a header nor a row of numbers")
    return first, len(valued)


def _names(above: Any, valued: int) -> list[str]:
    """The header is the fullest line above the rows; the last such, unless units follow it."""
    width = above.shape[1] - 1
    counts = (above.iloc[:, :-1] != "").sum(axis=1).where(above[EXCESS] == "", 0)
    fullest = counts.index[(counts == counts.max()) & (counts >= valued - 1) & (counts > (width > 2))]
    if not len(fullest):
        return [str(k + 1) for k in range(width)]
    return [name.lstrip("# ") for name in above.loc[fullest[-1 if width == 1 else 0]].iloc[:-1]]


def named(rows: Any, names: list[str]) -> Any:
    """The rows of a grid under these names."""
    for line in rows.index[rows[EXCESS] != ""][:1]:
        raise ValueError(f"line {line} has more than the {len(names)} cells of the others")
    frame = rows.iloc[:, :-1].set_axis(names, axis=1)
    frame = frame.loc[:, [bool(name) or (frame.iloc[:, k] != "").any() for k, name in enumerate(names)]]
    for name in frame.columns[frame.columns.duplicated()][:1]:
        raise ValueError(f"the header repeats the name {name!r}")
    return frame


def find_rows(grid: Any) -> tuple[Any, list[int]]:
    """The rows under their names, and the empty lines between them."""
    is_filled = grid != ""
    # An id such as #12 has other cells beside it, and an error such as #DIV/0! is a missing value.
    is_comment = grid[0].str.startswith("#") & (grid.index > grid.index[0])
    if is_comment.any():
        marked = grid[is_comment].iloc[:, 1:]
        is_alone = (marked == "").all(axis=1) & (grid.shape[1] > 2)
        is_prose = grid[0][is_comment].str.match(r"#(?:\s|$)") & ~marked.apply(_is_value).any(axis=1)
        is_comment[is_comment] = is_alone | is_prose
    is_filled = is_filled.any(axis=1)
    lines = grid[is_filled & ~is_comment]
    if not len(lines):
        raise ValueError("the file is empty")
    first, valued = _first_row(lines)
    rows = lines.loc[first:]
    is_total = rows.iloc[-1].str.fullmatch(r"(?:grand )?(?:totals?|sum|mean|average):?", case=False)
    if is_total.any() and not dates.looks_dated(rows.iloc[-1]).any():
        raise ValueError(f"line {rows.index[-1]} looks like a total and not an observation; remove it")
    empty = grid.index[~is_filled & (grid.index > first) & (grid.index < rows.index[-1])]
    return named(rows, _names(lines.loc[: first - 1], valued)), empty.tolist()
