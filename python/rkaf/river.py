"""rkaf filters as River estimators. This module needs River."""

import copy
import warnings
import zlib
from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from river import base

from . import QKLMS
from .filters.base import Filter

# The samples that are learned again when new features need a wider filter.
REPLAYED = 2048
# A wider filter has room for as many features again, up to this many. Beyond that they share inputs.
MOST_INPUTS = 1000

Sample = dict[Any, Any]


class _Adapter:
    """Turns River's dictionaries into a filter's rows."""

    def __init__(self, filter: Filter | None = None) -> None:
        self.filter = filter

    @property
    def filter(self) -> Filter | None:
        return self._filter

    @filter.setter
    def filter(self, filter: Filter | None) -> None:
        if not isinstance(filter, Filter | None):
            raise TypeError(f"filter must be an rkaf filter or None, got {filter!r}")
        self._filter, self.filter_ = filter, QKLMS() if filter is None else copy.copy(filter)
        self.ignored_features_: set[Hashable] = set()
        self._places: dict[Hashable, int] = {
            name: place for place, name in enumerate(getattr(filter, "feature_names_in_", ()))
        }
        self._last: list[Any] = [0.0] * getattr(filter, "n_features_in_", 0)
        self._recent: deque[tuple[list[Any], Any]] = deque(maxlen=REPLAYED)
        # One that has learned elsewhere cannot be taught again, nor can one with a width for each feature
        # grow.
        widths = (np.ndim(getattr(kernel, "sigma", 1)) for kernel in self.filter_._kernels())
        self._can_grow = not self._last and not any(widths)
        # If it has learned from unnamed columns, only their order can tell.
        self._is_ordered = bool(self._last) and not self._places

    def _complete_row(self, x: Sample) -> list[Any]:
        """The row of a sample that has every known feature and no other, or else nothing.

        That is the usual sample, for which this is quicker than `_row`. Adding to 0 copies a mutable value.
        """
        values = map(x.get, self._places)
        row = [0.0 + value for value in values if value is not None and value == value]
        is_complete = len(x) == len(row) == len(self._places) > 0
        return row + [0.0] * (len(self._last) - len(row)) if is_complete else []

    def _row(self, x: Sample) -> list[Any]:
        row = [0.0] * len(self._last)
        for name, value in x.items():
            place = self._places.get(name)
            if place is None and self._can_grow and len(self._places) == MOST_INPUTS:
                place = zlib.crc32(repr(name).encode()) % MOST_INPUTS
            if place is not None:
                row[place] += self._last[place] if value is None or value != value else value
        return row

    def _admit(self, x: Sample) -> None:
        """Gives each new feature an input, where the filter can have one."""
        new = [name for name in x if name not in self._places]
        new = new if self._is_ordered else sorted(new, key=str)
        room = MOST_INPUTS if self._can_grow or not self._last else len(self._last)
        for name in new[: room - len(self._places)]:
            self._places[name] = len(self._places)
        if not self._can_grow and (ignored := x.keys() - self._places.keys()):
            if not self.ignored_features_:
                warnings.warn(
                    f"this filter cannot take more features, and leaves out {ignored}", stacklevel=4
                )
            self.ignored_features_ |= ignored
        if len(self._places) > len(self._last):
            self._widen(min(len(self._places) * (2 if self._last else 1), MOST_INPUTS))

    def _widen(self, inputs: int) -> None:
        self._last += [0.0] * (inputs - len(self._last))
        self.filter_.reset()
        for row, y in self._recent:
            self.filter_.update(row + [0.0] * (inputs - len(row)), y)

    def _learn(self, x: Sample, y: Any) -> None:
        row = self._complete_row(x)
        if not row and not x.keys() <= self._places.keys():
            self._admit(x)
        # Until there is a feature, a filter can only keep the sample for later.
        if row := row or self._row(x):
            self.filter_.update(row, y)
        self._last = row
        self._recent.append((row, y))

    def _predict(self, x: Sample) -> Any:
        """`None` while nothing is known."""
        if self._is_ordered and not self._places:
            return self.filter_.predict_one(list(x.values()))
        if not self.filter_.n_samples_seen_:
            return None
        return self.filter_.predict_one(self._complete_row(x) or self._row(x))

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"filter": QKLMS()}


class Regressor(_Adapter, base.Regressor):
    """A filter that learns from River's dictionaries.

    filter: the filter to start from; `QKLMS()` if None. It is copied, and `filter_` is the copy that learns.

    Features are matched by name. An absent one is 0, and None or NaN keeps its last value. For one that first
    comes late, a wider filter learns the last 2048 samples again. A filter that had already learned cannot
    grow, and `ignored_features_` lists what it leaves out.

    >>> model = Regressor()
    >>> model.learn_one({"a": 1.0, "b": 2.0}, 3.0)
    >>> model.predict_one({"b": 2.0, "a": 1.0})
    3.0
    """

    def learn_one(self, x: Sample, y: Any) -> None:
        self._learn(x, y)

    def predict_one(self, x: Sample) -> Any:
        return 0.0 if (guess := self._predict(x)) is None else guess


class MultiTargetRegressor(_Adapter, base.MultiTargetRegressor):
    """`Regressor` for a dictionary of targets, which the first sample fixes. They share the filter's
    centres."""

    _targets: tuple[Hashable, ...] = ()

    def learn_one(self, x: Sample, y: Sample, **_: Any) -> None:
        targets = self._targets or tuple(sorted(y, key=str))
        if y.keys() != set(targets):
            raise ValueError(f"y must have the targets {list(targets)}, got {list(y)}")
        self._learn(x, [y[name] for name in targets])
        self._targets = targets

    def predict_one(self, x: Sample) -> Sample:
        guesses = self._predict(x)
        return (
            dict.fromkeys(self._targets, 0.0)
            if guesses is None
            else dict(zip(self._targets, guesses.tolist()))
        )
