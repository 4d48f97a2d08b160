"""Which columns of a table are what, and how they become numbers."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import Floats
from .._progress import optional
from .._time.stamps import MISSING, Stamps, Ticks, stamps_of

# A column of text becomes twice as many inputs as it first has categories, within these.
SLOTS = (8, 32)


@dataclass(frozen=True)
class Rows:
    """A table as numbers.

    codes: each row's place among the `keys`, or -1 if it has none.
    values: the target, and then the inputs.
    """

    keys: list[int | str]
    codes: Ticks
    stamps: Stamps
    values: Floats


def frame_of(table: Any) -> Any:
    """The narwhals frame around a table."""
    try:
        return optional("narwhals", "tables").from_native(table, eager_only=True)
    except TypeError:
        raise TypeError(
            f"the table must be one of pandas, polars or Arrow, got {type(table).__name__}"
        ) from None


def column_of(frame: Any, name: str) -> Any:
    """A column as a pandas Series."""
    if name not in frame.columns:
        raise ValueError(f"the table has no column {name!r}; it has {frame.columns}")
    column = frame.get_column(name)
    if frame.implementation.is_pandas():
        return column.to_native()
    # Whole numbers with a null among them must not become floats, which round the large ones.
    kind = pd.Int64Dtype() if column.dtype.is_integer() else None
    return column.to_arrow().to_pandas(types_mapper=lambda _: kind, date_as_object=False).rename(name)


def code_keys(column: Any) -> tuple[list[int | str], Ticks]:
    """The keys in order, and each row's place among them."""
    codes, found = pd.factorize(column, sort=True)
    # A missing key has made whole numbers floats.
    keys = [int(key) if isinstance(key, float) and key.is_integer() else key for key in found.tolist()]
    for key in keys:
        if type(key) not in (int, str):
            raise TypeError(f"keys must be strings or whole numbers, got {key!r}")
    return keys, codes


def _is_text(column: Any) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.infer_dtype(column) == "string"


def _numbers(column: Any) -> Floats:
    """NaN for an empty cell, and infinity for one that is no number."""
    if column.dtype.kind in "mMc":
        raise TypeError(
            f"column {column.name!r} must hold real numbers, text or true and false; got {column.dtype}"
        )
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.asarray(
        np.where(np.isnan(numbers) & column.notna().to_numpy(), np.inf, numbers)
        if column.dtype.kind == "O"
        else numbers
    )


def _one_hot(column: Any, slots: list[str | None]) -> Floats:
    """A new category takes a free one of the `slots`. With none left, it is a random direction."""
    codes, found = pd.factorize(column, sort=True)
    patterns = np.zeros((len(found) + 1, len(slots)))
    for pattern, category in zip(patterns, map(str, found)):
        if category not in slots and None in slots:
            slots[slots.index(None)] = category
        if category in slots:
            pattern[slots.index(category)] = 1
        else:
            signs = np.random.default_rng(zlib.crc32(category.encode())).choice([-1, 1], len(slots))
            pattern[:] = signs / np.sqrt(len(slots))
    return np.asarray(patterns[codes])


def in_learned_order(features: Sequence[str], learned: Sequence[str] | None) -> list[str]:
    """The features in the order in which a model has learned them, if it knows their names."""
    if learned is not None and sorted(learned) != sorted(features):
        raise ValueError(f"the model has learned from the columns {list(learned)}, and not {list(features)}")
    return list(features if learned is None else learned)


@dataclass
class Layout:
    """What a fleet remembers of its tables.

    categories: for each column of text, the category in each of its inputs.
    backend, family, dates: the last table's library, its kind of time, and whether its times were plain
        dates.
    """

    key: str
    time: str
    target: str
    features: list[str]
    categories: dict[str, list[str | None]] = field(default_factory=dict)
    backend: str = "pandas"
    family: str | None = None
    dates: bool = False

    @classmethod
    def new(cls, frame: Any, key: str, time: str, target: str, features: Sequence[str]) -> Layout:
        texts = {name: column for name in features if _is_text(column := column_of(frame, name))}
        slots = {name: [None] * int(np.clip(2 * column.nunique(), *SLOTS)) for name, column in texts.items()}
        return cls(key, time, target, list(features), {name: list(free) for name, free in slots.items()})

    def renamed(self, key: str, time: str, target: str, features: Sequence[str]) -> Layout:
        """For a later table, which must have the same target and features."""
        if target != self.target:
            raise ValueError(f"the model has learned the column {self.target!r}, and not {target!r}")
        return replace(self, key=key, time=time, features=in_learned_order(features, self.features))

    @property
    def names(self) -> list[str]:
        """Of the inputs."""
        return [
            name if name not in self.categories else f"{name}[{slot}]"
            for name in self.features
            for slot in range(len(self.categories.get(name, [name])))
        ]

    def inputs(self, frame: Any) -> list[Floats]:
        """A block of columns for each feature."""
        columns = ((column_of(frame, name), self.categories.get(name)) for name in self.features)
        return [_one_hot(column, slots) if slots else _numbers(column)[:, None] for column, slots in columns]

    def read(self, frame: Any, has_target: bool = True) -> Rows:
        keys, codes = code_keys(column_of(frame, self.key))
        times = column_of(frame, self.time)
        stamps = (
            stamps_of(pd.Index(times), self.family)
            if times.notna().any()
            else Stamps("number", np.full(len(times), MISSING))
        )
        if stamps is None:
            raise TypeError(
                f"column {self.time!r} must hold dates, ISO text, durations or numbers; got {times.dtype}"
            )
        if times.notna().any():
            if self.family not in (None, stamps.family):
                raise ValueError(
                    f"the times are of another kind than before: {stamps.family}, and not {self.family}"
                )
            self.family = stamps.family
            self.dates = str(frame.schema[self.time]) == "Date" or pd.api.types.infer_dtype(times) == "date"
        self.backend = frame.implementation.name.lower()
        target = _numbers(column_of(frame, self.target)) if has_target else np.zeros(len(frame))
        return Rows(keys, codes, stamps, np.hstack([target[:, None], *self.inputs(frame)]))

    def native(self, table: Any) -> Any:
        """A pandas table of results, as the kind that was learned from."""
        if self.dates:
            table = table.assign(**{self.time: table[self.time].dt.date})
        if self.backend == "pandas":
            return table
        arrow = optional("pyarrow", "tables").Table.from_pandas(table, preserve_index=False)
        return optional("narwhals", "tables").from_arrow(arrow, backend=self.backend).to_native()
