"""A command's model and the columns that it learns. One series is a fleet with a single key."""

import argparse
import hashlib
import json
import unicodedata
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import Fleet, Forecaster, _labels, load
from .._tables.keyed import Batch, layout_of, learned_names, model_of
from .._tables.layout import frame_of
from .._time.stamps import MISSING
from ..filters.base import Filter
from .common import tell
from .table import Table

ONLY_KEY = 0
CAUSES = {
    "late": "that the model has already seen, or whose time it has passed",
    "invalid": "with an empty cell, or a time off the series' steps or far out",
    "diverged": "on which the model diverged",
}


@dataclass(frozen=True)
class Columns:
    """Their names in the file.

    texts: the features that are categories.
    """

    key: str | None
    time: str | None
    target: str
    features: list[str]
    texts: list[str]


def _digest(rows: Any) -> str:
    return hashlib.sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes()).hexdigest()


class Session:
    def __init__(self, options: argparse.Namespace, default: Forecaster | Filter) -> None:
        self.options, self.is_forecasting = options, isinstance(default, Forecaster)
        model: Any = load(options.resume) if options.resume else Fleet(default) if options.key else default
        kind = Forecaster if self.is_forecasting else Filter
        member = model.model if isinstance(model, Fleet) else model
        if not isinstance(member, kind):
            raise ValueError(
                f"{options.resume} holds a {type(member).__name__}, and this command needs a {kind.__name__}"
            )
        if isinstance(model, Fleet) != bool(options.key):
            raise ValueError(f"{options.resume} must be resumed {'without' if options.key else 'with'} --key")
        _labels.check(model._model.labels())
        self.notes = _labels.parse(model._model.labels())
        self.fleet: Fleet = model if options.key else Fleet(model)
        if not options.key and model.n_samples_seen_:
            self.fleet[ONLY_KEY] = model
        if not options.key and "table" in self.notes:
            self.fleet._model.set_labels(json.dumps({"table": self.notes["table"]}))
            time, checksums = self.notes.get("last", [MISSING, []])
            self.fleet._model.set_last_rows([ONLY_KEY], [(time, checksums)])
        options.habits = self.notes.get("habits", {})
        if (layout := layout_of(self.fleet)) and layout.family:
            options.habits["family"] = layout.family

    def choose(self, table: Table, target: str | None, features: list[str] | None) -> Columns:
        """The columns asked for, or those that were learned before, or those that the file suggests."""
        layout, key = layout_of(self.fleet), self.options.key and table.find(self.options.key)
        learned = layout.features if layout else learned_names(model_of(self.fleet, ONLY_KEY))
        wanted = target or (layout and layout.target)
        taken = [name for name in (key, wanted and table.find(wanted)) if name]
        inputs = [table.find(name) for name in features or learned or []]
        time = table.time_column(taken + inputs, numbers_too=self.is_forecasting)
        taken += [*inputs, *(table.columns_of_time(time) if time is not None else [])]
        numeric = table.numeric_columns()
        free = [name for name in numeric if name not in taken and name]
        if not wanted and len(free) != 1:
            raise ValueError(
                f"say which column to forecast with --column; the file has {list(table.frame.columns)}"
            )
        target = table.find(wanted) if wanted else free[0]
        inputs = inputs or ([] if self.is_forecasting else free)
        if target in inputs or not (inputs or self.is_forecasting):
            raise ValueError(f"there must be a column of numbers to learn from, other than {target!r}")
        if not self.is_forecasting and (
            unused := [name for name in table.frame.columns if name not in (*taken, *inputs)]
        ):
            tell(f"Not used: {', '.join(map(repr, unused))}.")
        table.usual_decimal_mark()
        # A model keeps the spelling that it first learned.
        spellings = {
            table.find(name): name
            for name in [*(learned or []), *([layout.target] if layout else [])]
            if table.has(name)
        }
        texts = [
            name
            for name in inputs
            if (
                spellings.get(name) in layout.categories
                if layout
                else name not in numeric and table.has_cells(name)
            )
        ]
        self.columns = Columns(key, time, target, inputs, texts)
        names = [spellings.get(name, name) for name in (target, *inputs)]

        def unused_name(name: str) -> str:
            return unused_name(name + "_") if name in names else name

        self.names: dict[str, Any] = {
            "key": key or unused_name("key"),
            "time": unused_name("time"),
            "target": names[0],
            "features": names[1:],
        }
        return self.columns

    def rows_of(self, table: Table) -> Any:
        """The table as the fleet learns it, indexed by line. Without a column of times, it has none yet."""
        columns, names = self.columns, self.names
        rows = pd.DataFrame(
            {names["key"]: table.text(columns.key).replace("", None) if columns.key else ONLY_KEY},
            table.frame.index,
        )
        if columns.time is not None:
            rows[names["time"]] = table.times(columns.time)
        for name, column in zip([names["target"], *names["features"]], [columns.target, *columns.features]):
            rows[name] = (
                table.text(column).replace("", None) if column in columns.texts else table.numbers(column)
            )
        return rows

    def without_learned(self, rows: Any) -> Any:
        """A file with no times is new, unless it begins with all the rows of the last one."""
        count, digest = self.notes.get("rows", [0, ""])
        rows_with_values = np.flatnonzero(rows[self.names["target"]].notna())
        end = int(rows_with_values.max(initial=-1)) + 1
        self.notes["rows"] = [end, _digest(rows.iloc[:end])]
        if count and _digest(rows.iloc[:count]) == digest:
            tell(f"Passing over {count} rows that the model has already seen.")
            return rows.iloc[count:]
        return rows

    def counted(self, rows: Any) -> Any:
        """Rows with no times, as the next steps of their keys."""
        parts = []
        for key, lines in rows.groupby(self.names["key"]).groups.items():
            steps = np.arange(len(lines))
            if self.is_forecasting:
                model = model_of(self.fleet, key)
                timeline, steps = model._timeline(), steps + model.n_samples_seen_
                steps = timeline.labels(steps) if timeline and timeline.step else steps
            else:
                steps += max(self.fleet._model.last_rows([key])[0][0], -1) + 1
            parts.append(pd.Series(steps, lines))
        return rows.assign(**{self.names["time"]: pd.concat(parts) if parts else 0})

    def learn(self, rows: Any, level: float | None = None, progress: bool = False) -> Any:
        """Each row's `key`, `time` and `value`, and its results, whatever the file's columns are called."""
        batch = Batch.read(self.fleet, rows, **self.names)
        shown = rows[[self.names[role] for role in ("key", "time", "target")]]
        batch.frame = frame_of(shown.set_axis(["key", "time", "value"], axis=1))
        return batch.learn(level, progress)

    def report(self, status: Any) -> None:
        """Says which rows were not used, or may have gone to the wrong series."""
        self._report_lookalikes()
        for name, cause in CAUSES.items():
            if len(lines := status.index[status == name]):
                tell(f"Passing over {len(lines)} rows {cause}, the first at line {lines.min()}.")

    def _report_lookalikes(self) -> None:
        seen: dict[str, Any] = {}
        for key in self.fleet:
            first = seen.setdefault(unicodedata.normalize("NFKC", str(key)).casefold().strip(". "), key)
            if first != key:
                return tell(f"The keys {first!a} and {key!a} look alike, and are two series.")

    def save(self) -> None:
        if not self.options.save:
            return
        model = self.fleet if self.options.key else model_of(self.fleet, ONLY_KEY)
        notes = _labels.parse(model._model.labels()) | {"rows": self.notes.get("rows", [0, ""])}
        if layout := layout_of(self.fleet):
            notes |= {"table": asdict(layout), "habits": self.options.habits}
            notes["last"] = [part[0] for part in self.fleet._model.last_rows([ONLY_KEY])]
        model._model.set_labels(json.dumps(notes))
        model.save(self.options.save)
