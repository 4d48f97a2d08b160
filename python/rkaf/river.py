"""rkaf filters as River estimators. This module needs River."""

import copy
import warnings
from collections.abc import Hashable, Iterator
from typing import Any

from river import base

from . import QKLMS
from .filters.base import Filter


class Regressor(base.Regressor):
    """A filter that learns from River's dictionaries.

    filter: the filter to start from; `QKLMS()` if None. It is copied, and `filter_` is the copy
        that learns.

    The first sample fixes the features, which are matched by name. A filter cannot grow new
    inputs, so one that appears later is left out, and `ignored_features_` lists it. One that is
    missing from a sample keeps the value that it last had.

    >>> model = Regressor()
    >>> model.learn_one({"a": 1.0, "b": 2.0}, 3.0)
    >>> model.predict_one({"b": 2.0, "a": 1.0})
    3.0
    """

    def __init__(self, filter: Filter | None = None) -> None:
        self.filter = filter
        self.ignored_features_: set[Hashable] = set()
        self._last: dict[Hashable, Any] = {}

    @property
    def filter(self) -> Filter | None:
        return self._filter

    @filter.setter
    def filter(self, filter: Filter | None) -> None:
        if not isinstance(filter, Filter | None):
            raise TypeError(f"filter must be an rkaf filter or None, got {filter!r}")
        self._filter, self.filter_ = filter, QKLMS() if filter is None else copy.copy(filter)

    def _row(self, x: dict[Any, Any]) -> dict[Hashable, Any]:
        """The sample's features in the filter's order."""
        if self._last:
            row = self._last | x
            return row if len(row) == len(self._last) else {name: row[name] for name in self._last}
        names = list(getattr(self.filter_, "feature_names_in_", ()))
        if self.filter_.n_samples_seen_ and not names:
            return dict(x)  # It has learned from unnamed columns, so only their order can tell.
        if missing := [name for name in names if name not in x]:
            raise ValueError(f"x lacks features that the filter has learned from: {missing}")
        return {name: x[name] for name in names or sorted(x, key=str)}

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        row = self._row(x)
        self.filter_.update(list(row.values()), y)
        self._last = row
        if not x.keys() <= row.keys():
            self._ignore(x.keys() - row.keys())

    def _ignore(self, names: set[Hashable]) -> None:
        if not self.ignored_features_:
            warnings.warn(f"features that the first sample lacked are left out: {names}", stacklevel=3)
        self.ignored_features_ |= names

    def predict_one(self, x: dict[Any, Any]) -> Any:
        return self.filter_.predict_one(list(self._row(x).values())) if x or self._last else 0.0

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"filter": QKLMS()}
