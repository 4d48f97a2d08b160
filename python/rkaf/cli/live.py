"""Learning rows as they come, and writing the results of each at once."""

import argparse
import codecs
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import pandas as pd

from .. import Forecaster
from .._tables.keyed import layout_of
from ..filters.base import Filter
from . import common, grid, header
from .common import tell
from .dates import Doubt
from .session import Session
from .table import Table

# The bytes that are read at once, and the reads that may wait.
CHUNK = 1 << 16
WAITING = 16
# The seconds between two looks at the clock and the signals.
TICK = 0.1
# The earlier lines that are read again with new ones, since one line alone cannot show the order of its date.
CONTEXT = 40
# The lines for which a column may be empty before it is taken as it is.
PATIENCE = 6

Line = tuple[int, str]


def _batches(descriptor: int, encoding: str, stop: threading.Event) -> Iterator[list[str]]:
    """The whole lines that have come, which may be none. It ends with the input, or once it is to stop."""
    chunks: queue.Queue[bytes] = queue.Queue(WAITING)

    def pump() -> None:
        while chunk := os.read(descriptor, CHUNK):
            chunks.put(chunk)
        chunks.put(b"")

    threading.Thread(target=pump, daemon=True).start()
    decoder, rest = codecs.getincrementaldecoder(encoding)("replace"), ""
    while True:
        try:
            chunk = chunks.get(timeout=TICK)
        except queue.Empty:
            chunk = None
        if chunk == b"":
            yield [rest]
            return
        *lines, rest = (rest + decoder.decode(chunk or b"")).split("\n")
        yield lines
        if stop.is_set() and (chunk is None or chunks.full()):
            return


class Stream:
    """Its first line is the header."""

    def __init__(self, session: Session, target: str | None, level: float, head: str) -> None:
        self.session, self.target, self.level = session, target, level
        self.separator, width = grid.dialect(head)
        self.names = grid.cut(head, self.separator, width).iloc[0, :-1].tolist()
        self.context: list[Line] = []
        self.is_in_quotes = False

    def _rows(self, lines: list[Line]) -> Any:
        for number, text in lines:
            if "\N{REPLACEMENT CHARACTER}" in text:
                raise ValueError(f"line {number}: it is not {self.session.options.encoding}; see --encoding")
            if self.is_in_quotes and text.count('"') % 2:
                raise ValueError(f"line {number}: it closes a quote from an earlier line")
        numbers, texts = zip(*self.context, *lines)
        cells = grid.cut("\n".join(texts), self.separator, len(self.names))
        if len(cells) != len(texts):
            raise ValueError(f"line {lines[0][0]} opens a quote and does not close it")
        table = Table(
            header.named(cells.set_axis(numbers), self.names), [], self.separator, self.session.options
        )
        if not self.context:
            self._choose(table, lines[-1][0])
        rows = self.session.rows_of(table).iloc[len(self.context) :]
        return rows if self.session.columns.time is not None else self.session.counted(rows)

    def _choose(self, table: Table, line: int) -> None:
        """A column that has had no cell yet does not show what it holds, so the choice waits a few lines."""
        options = self.session.options
        named = [table.find(name) for name in [self.target, *(options.features or [])] if name]
        is_open = not self.target or not (options.features or self.session.is_forecasting)
        for name in table.frame.columns if is_open else named:
            if not table.has_cells(name) and line <= PATIENCE and not options.resume:
                raise ValueError(f"line {line}: column {name!r} has had no value yet")
        try:
            self.session.choose(table, self.target, options.features)
        except ValueError as error:
            raise Doubt(error) from None
        if self.session.columns.time is None and options.save and not options.time:
            tell("No column looks like a time, so lines sent again are learned again; --time names one.")

    def take(self, lines: list[Line]) -> Iterator[Any]:
        """Tables of results. A line that cannot be read is named, and the others go on."""
        try:
            rows = self._rows(lines)
            result = self.session.learn(rows, self.level)
        except ValueError as error:
            # With nothing learned, or in doubt, every later line would fail alike.
            if isinstance(error, Doubt) or (not self.context and not str(error).startswith("line")):
                raise
            if len(lines) == 1:
                self.is_in_quotes ^= bool(lines[0][1].count('"') % 2)
                tell(f"Passing over line {lines[0][0]}: {str(error).removeprefix(f'line {lines[0][0]}: ')}.")
                yield pd.DataFrame({"line": [lines[0][0]], "status": "invalid"})
                return
            yield from self.take(lines[: len(lines) // 2])
            yield from self.take(lines[len(lines) // 2 :])
            return
        self.context = (self.context + lines)[-CONTEXT:]
        if layout := layout_of(self.session.fleet):
            self.session.options.habits["family"] = layout.family
        # The same form for every time, whichever rows come together.
        times = result["time"].map(str) if result["time"].dtype.kind == "M" else result["time"]
        yield result.assign(line=rows.index, time=times)


def run(options: argparse.Namespace, default: Forecaster | Filter, target: str | None, level: float) -> None:
    common.check_paths(options)
    session, stop, stream = Session(options, default), threading.Event(), None
    columns = [
        "line",
        *["key"] * bool(options.key),
        "time",
        "value",
        "prediction",
        "lower",
        "upper",
        "score",
        "status",
    ]
    with ExitStack() as stack:
        source = sys.stdin if options.file == "-" else stack.enter_context(open(options.file, "rb"))
        # After a restart, the results go on in the same file.
        mode = "a" if options.resume else "w"
        out = (
            sys.stdout
            if options.output in (None, "-")
            else stack.enter_context(open(options.output, mode, encoding="utf-8"))
        )
        if not options.json and (out is sys.stdout or not out.tell()):
            print(*columns, sep=",", file=out, flush=True)
        for number in (signal.SIGTERM, signal.SIGINT):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        stack.callback(session.save)

        count, saved_at = 0, time.monotonic()
        for texts in _batches(source.fileno(), options.encoding, stop):
            lines = [
                (number, line)
                for number, text in enumerate(texts, count + 1)
                if (line := text.lstrip("\ufeff").rstrip("\r")).strip()
            ]
            count += len(texts)
            if lines and stream is None:
                stream = Stream(session, target, level, lines.pop(0)[1])
            for result in stream.take(lines) if stream and lines else ():
                if options.json:
                    common.module("writing").write_json(result.reindex(columns=columns), out)
                else:
                    common.write_csv(result.reindex(columns=columns), out, bool(options.key), header=False)
                out.flush()
            if time.monotonic() >= saved_at + options.save_every:
                session.save()
                saved_at = time.monotonic()
