"""A file as a grid of text cells, indexed by line. DuckDB finds the separator, and Arrow cuts."""

import csv
import io
import re
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineError

# The last column of a grid holds whatever a line has beyond the others' cells.
EXCESS = -1
# The characters that show a file's dialect.
SAMPLE = 1 << 16
# No text has this, so it leaves each line as one cell.
NO_SEPARATOR = "\x1f"


def decode(data: bytes, encoding: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().lstrip("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"the file is not {encoding} text; name its encoding with --encoding ({error})"
        ) from None
    if "\0" in text:
        raise ValueError("the file is not text, Parquet or a workbook; try --encoding")
    return text


def dialect(text: str) -> tuple[str, int]:
    """The separator, and the cells that most lines have."""
    lines = [line for line in text[:SAMPLE].split("\n") if line.strip() and not line.startswith("# ")]
    if not lines:
        raise ValueError("the file is empty")
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        # A decimal comma must not pass for the separator. If no other is found, that is a comma anyway.
        (path := Path(folder, "sample.csv")).write_text(
            re.sub(r"(?<=\d),(?=\d)", ".", "\n".join(lines[len(lines) // 2 :])), "utf-8"
        )
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, ignore_errors = true)"
        ((separator,),) = database.execute(query, [str(path)]).fetchall()
    # Under a header with no comma, "1,5" is one number.
    is_decimal = "," not in lines[0] and all(
        re.fullmatch(r"-?[\d.]+(,\d+)?|-?\d{1,3}(,\d{3})+\.?\d*", line)
        for line in lines[len(lines) // 2 : -1]
    )
    for choice, rows in ((separator, csv.reader(lines, delimiter=separator)), (" ", map(str.split, lines))):
        if (width := Counter(map(len, rows)).most_common(1)[0][0]) > 1 and not (is_decimal and choice == ","):
            return choice, width
    return NO_SEPARATOR, 1


def cut(text: str, separator: str, width: int) -> Any:
    """Every line's cells. A line of another width is padded, or has an excess."""
    if separator == " ":
        text, separator = re.sub(r"(?m)(?<=\S)[ \t]+(?=\S)", "\t", text), "\t"
    names, uneven = [str(column) for column in range(width)], {}

    def keep(row: Any) -> str:
        cells = next(csv.reader([row.text], delimiter=separator, skipinitialspace=True), [])
        uneven[row.number] = [*(cells + [""] * width)[:width], "".join(cells[width:])]
        return "skip"

    even = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode() + b"\n"),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=keep
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow", np.nan))
    grid = even.set_axis(range(width), axis=1).set_axis(
        np.delete(np.arange(1, len(even) + len(uneven) + 1), np.array(list(uneven), int) - 1)
    )
    grid[EXCESS] = pd.Series("", grid.index, grid[0].dtype)
    if uneven:
        grid = pd.concat(
            [grid, pd.DataFrame(uneven.values(), list(uneven), grid.columns, grid[0].dtype)]
        ).sort_index()
    if '"' in text:
        grid = _numbered_by_line(grid, separator)
    return grid.apply(lambda column: column.str.strip())


def _numbered_by_line(grid: Any, separator: str) -> Any:
    """A quoted cell may span lines, but not lines that are rows."""
    breaks = grid.apply(lambda column: column.str.count("\n")).sum(axis=1).to_numpy()
    grid = grid.set_axis(grid.index + breaks.cumsum() - breaks)
    for line, cells in grid[breaks > 0].iterrows():
        inner = [part for cell in cells for part in cell.split("\n")[1:]]
        if any(part.count(separator) == len(cells) - 2 and re.match(r"[-+]?\d", part) for part in inner):
            raise ValueError(
                f"line {line} opens a quote that takes in the rows after it; remove it or close it"
            )
    return grid


def of_sheet(data: bytes, sheet: str | None) -> Any:
    """That of a workbook's sheet, which must be named if several have cells."""
    try:
        with warnings.catch_warnings(
            action="ignore", category=DeprecationWarning
        ):  # of how pandas calls calamine
            sheets = pd.read_excel(
                io.BytesIO(data), None, header=None, dtype=str, na_filter=False, engine="calamine"
            )
    except CalamineError as error:
        raise ValueError(f"the file cannot be read as a workbook: {error}") from None
    filled = {name: cells for name, cells in sheets.items() if cells.size and sheet in (None, name)}
    if len(filled) != 1:
        raise ValueError(f"say which sheet to read with --sheet; the workbook has {list(sheets)}")
    (cells,) = filled.values()
    cells = cells.reindex(columns=[*cells.columns, EXCESS], fill_value="").astype(str)
    return cells.apply(lambda column: column.str.strip()).set_axis(cells.index + 1)
