"""One model for each of many streams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _labels, _native
from ._arrays import Array, Columns, Floats, read_inputs, read_samples
from ._persist import wrap
from ._progress import optional, with_progress
from ._wrapper import Wrapper
from .filters.base import Filter
from .filters.klms import QKLMS
from .forecaster import LEVEL, Forecaster, with_gaps
from .systems import System, as_signal

Key = int | str
Model = Filter | Forecaster | System


def native(model: object) -> Any:
    if not isinstance(model, Model):
        raise TypeError(f"model must be a filter, a Forecaster or a system model, got {model!r}")
    return model._checked_core() if isinstance(model, Filter) else model._core


def _keyed() -> Any:
    """The work on tables, whose libraries are an extra."""
    return optional("rkaf._tables.keyed", "tables")


def _keys(keys: Any) -> Any:
    if isinstance(keys, list | tuple):
        return keys  # NumPy would turn a mixture into strings
    if np.ma.is_masked(keys) or np.ndim(keys) != 1:
        raise ValueError("keys must be a vector with one key for each row, none of them masked")
    array = np.asarray(keys)
    is_whole = array.dtype.kind in "iu" and np.can_cast(array.dtype, np.int64)
    if array.dtype.kind in "mM":
        raise TypeError(f"keys must be strings or whole numbers, got dtype {array.dtype}")
    return np.require(array, np.int64, ["C", "A"]) if is_whole else array.tolist()


@dataclass(eq=False, repr=False)
class Fleet(Wrapper, native=_native.Fleet):
    """A copy of one model for each key, spread over the cores.

    model: the filter, `Forecaster`, `NARX` or `Hammerstein` that each new key starts from; `QKLMS()` if None.

    A key is a string or a whole number. `fleet[key]` gives a copy of its model, `fleet[key] = model`
    replaces it, and `del fleet[key]` drops it; `in`, `len` and iteration work on the keys.

    >>> import rkaf
    >>> fleet = Fleet(rkaf.KLMS(rkaf.Linear()))
    >>> fleet.run(["a", 7, "a"], [[1], [1], [1]], [2, 8, 2]).tolist(), list(fleet)
    ([0.0, 0.0, 1.0], [7, 'a'])
    """

    model: Model | None = None

    def _build(self) -> _native.Fleet:
        return _native.Fleet(native(QKLMS() if self.model is None else self.model))

    def _has_learned(self) -> bool:
        return len(self) > 0

    @classmethod
    def _around(cls, model: _native.Fleet) -> Fleet:
        _labels.check(model.labels())
        fleet = cls(wrap(model.template()))
        fleet._adopt(model)
        return fleet

    def run(
        self,
        keys: ArrayLike,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        *,
        progress: bool = False,
    ) -> Array:
        """Let each key's model learn from its rows in order, and return the predictions, row for row.

        For forecasters, `y` holds the series' values and `X` their exogenous inputs, or None. For system
        models, `X` is the plain input.

        If models diverge, all the others still finish. The `DivergenceError` then has `keys`, and
        `predictions` in which the rows that those keys did not learn are masked.
        """
        known = self._core.columns()
        inputs, targets, columns = self._read(known and Columns(*known), X, y)
        table, failures = with_progress(
            self._core.run, progress, len(targets), _keys(keys), inputs, targets, columns[2:]
        )
        if not failures:
            return columns.targets(table)
        failed = [key for key, _ in failures]
        kind, fate = (
            (_native.DivergenceError, "diverged") if all(f[1] for f in failures) else (MemoryError, "failed")
        )
        error: Any = kind(
            f"the models of {len(failed)} key(s) {fate}, and keep their last good state: "
            f"{', '.join(map(repr, failed[:20]))}. All other keys have learned their rows"
        )
        error.keys, error.predictions = failed, np.ma.masked_invalid(columns.targets(table))
        raise error

    def learn(
        self,
        table: Any,
        *,
        key: str,
        time: str,
        target: str,
        features: Sequence[str] = (),
        level: float | None = None,
        progress: bool = False,
    ) -> Any:
        """Let each key's model learn its rows of a pandas, polars or Arrow table, in the order of `time`.

        It returns the table with each row's `prediction` and `status`: learned, gap, late, invalid or
        diverged. With a `level`, it also has the `score`, and the interval from `lower` to `upper`. Features
        may be numbers, text, or true and false.
        """
        keyed = _keyed()
        level = None if level is None else keyed.checked_levels([level])[0]
        return keyed.Batch.read(self, table, key, time, target, features).learn(level, progress)

    def forecast(
        self,
        steps: int = 1,
        level: float | Sequence[float] = LEVEL,
        *,
        exog: Any = None,
        progress: bool = False,
    ) -> Any:
        """A table of each key's next `steps`: the key, the time, `mean`, `lower_90`, `upper_90`…

        exog: a table with the features of those steps, by key and time.
        """
        return _keyed().forecast(self, steps, level, exog, progress)

    def predict(self, keys: ArrayLike, X: Any) -> Array:
        """Each row's prediction by its key's filter. After `learn`, `X` may be a table."""
        if self._model.labels() and hasattr(X, "columns"):
            X = _keyed().inputs_of(self, X)
        known = self._core.columns()
        inputs, columns = read_inputs("Fleet", known and Columns(*known), X)
        return columns.targets(self._core.predict(_keys(keys), inputs))

    def _read(self, known: Columns | None, X: Any, y: Any) -> tuple[Floats, Floats, Columns]:
        if not isinstance(self.model, Forecaster):
            return read_samples("Fleet", known, as_signal("X", X) if isinstance(self.model, System) else X, y)
        X, y = (None, X) if y is None else (X, y)
        values = with_gaps("y", y)
        if values.ndim != 1:
            raise ValueError(f"y must have shape (n_rows,), got {values.shape}")
        if X is None:
            return np.zeros((len(values), 0)), values[:, None], Columns(0, 1, None, False, False, False)
        inputs, columns = read_inputs("Fleet", known, X if hasattr(X, "columns") else with_gaps("X", X))
        return inputs, values[:, None], columns

    def __getitem__(self, key: Key) -> Any:
        return wrap(self._model.get(key))

    def __setitem__(self, key: Key, model: Model) -> None:
        self._core.insert(key, native(model))

    def __delitem__(self, key: Key) -> None:
        if not self._model.remove(key):
            raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return bool(self._model.contains(key))

    def __iter__(self) -> Iterator[Key]:
        return iter(self.keys())

    def __len__(self) -> int:
        return int(self._model.size())

    def keys(self) -> list[Key]:
        """The keys in order: numbers, then strings."""
        return list(self._model.keys())
