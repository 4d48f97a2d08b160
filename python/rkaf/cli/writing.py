"""Results as CSV or JSON lines. In CSV the user's text is quoted, and a spreadsheet runs none of it."""

import csv
import io
import json
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

# What a spreadsheet takes for the start of a formula.
FORMULA = r"[=+\-@\t\r]"


def _harmless(text: Any) -> Any:
    return text.mask(text.str.match(FORMULA, na=False), "'" + text)


def _cells(column: Any) -> Any:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    text = column.astype("string")
    return pa.array(_harmless(text) if column.dtype.kind == "O" else text)


def write_csv(table: Any, target: str | TextIO, has_text: bool, header: bool) -> None:
    head = io.StringIO()
    if header:
        quoting: Any = csv.QUOTE_ALL if has_text else csv.QUOTE_MINIMAL
        csv.writer(head, quoting=quoting, lineterminator="\n").writerow(_harmless(pd.Series(table.columns)))
    cells = pa.table([_cells(column) for _, column in table.items()], list(table.columns))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if has_text else "none")
    with pa.output_stream(target) if isinstance(target, str) else pa.BufferOutputStream() as sink:
        sink.write(head.getvalue().encode())
        pyarrow.csv.write_csv(cells, sink, options)
        if not isinstance(target, str):
            target.write(sink.getvalue().to_pybytes().decode())


def write_json(table: Any, target: TextIO) -> None:
    """pandas' own writer would round small numbers."""
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        print(json.dumps(row), file=target)
