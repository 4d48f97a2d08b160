"""Forecasting a series many steps ahead, with intervals."""

from __future__ import annotations

import dataclasses
import json
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _labels, _native
from ._arrays import Floats, as_real, check_names, names_of
from ._parameters import count, real
from ._persist import wrap
from ._progress import with_progress
from ._wrapper import Wrapper
from .filters.auto import AutoFilter
from .filters.base import Filter

if TYPE_CHECKING:
    from ._timeline import Timeline

# The chance that an interval holds its value, unless another is asked for.
LEVEL = 0.9


class Forecast(NamedTuple):
    """One entry for each step ahead: arrays, or Series if the forecaster has been given Series."""

    mean: Any
    lower: Any
    upper: Any


def _is_pandas(values: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)


def with_gaps(name: str, values: Any) -> Floats:
    """Real numbers, with NaN for whatever is masked or missing."""
    if _is_pandas(values):
        values = np.where(values.isna(), np.nan, values) if values.isna().any(axis=None) else values
    elif hasattr(values, "_mask"):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    return as_real(name, values)


def _table(exog: ArrayLike | None, rows: int) -> Floats:
    table = np.zeros((rows, 0)) if exog is None else with_gaps("exog", exog)
    if table.ndim not in (1, 2) or len(table) != rows:
        raise ValueError(f"exog must have {rows} rows, one for each step; got shape {table.shape}")
    return table if table.ndim == 2 else table[:, None]


@dataclass(eq=False, repr=False)
class Forecaster(Wrapper, native=_native.Forecaster):
    """Forecasts a series with a filter. NaN, None or a missing date is a gap, which it bridges.

    filter: the filter to start from, which is copied; `AutoFilter()` if None.
    lags: how many of the last values the filter sees, from 1 to 1000. With None they are chosen,
        and a smoother of trend and seasons is blended in wherever it forecasts better.

    >>> forecaster = Forecaster()
    >>> guesses = forecaster.run([t + [30, 0, 10, -40][t % 4] for t in range(200)])
    >>> forecaster.forecast(3).mean.round().tolist(), forecaster.periods_
    ([230.0, 201.0, 212.0], [4.0])
    """

    filter: Filter | None = None
    lags: int | None = None

    def _build(self) -> _native.Forecaster:
        if not isinstance(self.filter, Filter | None):
            raise TypeError(f"filter must be a filter such as rkaf.KRLST(), or None; got {self.filter!r}")
        lags = None if self.lags is None else count("lags", self.lags)
        return _native.Forecaster((self.filter or AutoFilter())._checked_core(), lags)

    def _has_learned(self) -> bool:
        return self.n_samples_seen_ > 0

    @classmethod
    def _around(cls, model: _native.Forecaster) -> Forecaster:
        _labels.check(model.labels())
        template, lags = model.parameters()
        filter = wrap(template)
        forecaster = cls(None if type(filter) is AutoFilter and not filter.n_samples_seen_ else filter, lags)
        forecaster._adopt(model)
        return forecaster

    def _labels(self) -> dict[str, Any]:
        return _labels.parse(self._model.labels())

    def _timeline(self) -> Timeline | None:
        if not (fields := self._labels().get("timeline")):
            return None
        from ._timeline import Timeline

        return Timeline(**fields)

    def update(self, value: float | None, exog: ArrayLike | None = None) -> float:
        """Take the next value, with that step's exogenous inputs, and return the forecast made for it."""
        if exog is None and isinstance(value, float):
            return float(self._core.update(value))
        check_names(self._labels().get("names"), names_of(exog))
        number = with_gaps("value", value)
        if number.ndim:
            raise ValueError(f"value must be one number, got shape {number.shape}; use run for several")
        return float(
            self.run(number[None], None if exog is None else with_gaps("exog", exog).reshape(1, -1))[0]
        )

    def run(self, series: ArrayLike, exog: ArrayLike | None = None, *, progress: bool = False) -> Any:
        """Take the next values, and return the one-step forecast made for each.

        series: shape (n_steps,). For a pandas Series the result is one too. Its index, if of dates,
            periods or whole numbers, must rise in even steps, though some may be left out.
        exog: other inputs that are known at each step, of shape (n_steps, n_inputs). A missing one
            keeps its last value.
        """
        values, labels, given = with_gaps("series", series), self._labels(), cast(Any, series)
        if values.ndim != 1:
            raise ValueError(f"series must have shape (n_steps,), got {values.shape}")
        table = np.column_stack([values, _table(exog, len(values))]) if exog is not None else values[:, None]
        if hasattr(exog, "columns"):
            check_names(labels.setdefault("names", names_of(exog)), names_of(exog))
        offsets: Any = slice(None)
        if _is_pandas(series) and len(values):
            from ._timeline import place

            if _is_pandas(exog) and not given.index.equals(cast(Any, exog).index):
                raise ValueError("exog must have the same index as the series")
            timeline, offsets = place(self._timeline(), self.n_samples_seen_, given.index)
            labels["timeline"] = dataclasses.asdict(timeline)
            table, observed = np.full((offsets[-1] + 1, table.shape[1]), np.nan), table
            table[offsets] = observed
        text = json.dumps(labels) if labels else ""
        guesses = with_progress(self._core.run, progress, len(table), table[:, 1:], table[:, :1], text)[
            offsets, 0
        ]
        return type(given)(guesses, given.index, name=given.name) if _is_pandas(series) else guesses

    def fit(self, series: ArrayLike, exog: ArrayLike | None = None, *, progress: bool = False) -> Forecaster:
        """Start afresh, `run`, and return the forecaster."""
        fresh = dataclasses.replace(self)
        fresh.run(series, exog, progress=progress)
        self._adopt(fresh._model)
        return self

    def forecast(self, steps: int = 1, level: float = LEVEL, *, exog: ArrayLike | None = None) -> Forecast:
        """The next `steps` values, each with an interval that holds it with the chance `level`.

        exog: the exogenous inputs of those steps, if the series has any.
        """
        if not 1 <= count("steps", steps) <= _native.MAX_STEPS:
            raise ValueError(f"steps must be from 1 to {_native.MAX_STEPS}, got {steps}")
        if exog is None and self._model.n_exog():
            raise ValueError(f"the series has exogenous inputs, so exog must give them for the {steps} steps")
        check_names(self._labels().get("names"), names_of(exog) if hasattr(exog, "columns") else None)
        columns = self._core.forecast(_table(exog, steps), real("level", level))
        if timeline := self._timeline():
            index = timeline.labels(self.n_samples_seen_ + np.arange(steps))
            columns = [
                sys.modules["pandas"].Series(c, index, name=name)
                for c, name in zip(columns, Forecast._fields)
            ]
        return Forecast(*columns)

    @property
    def anomalies_(self) -> Any:
        """The last 10,000 steps whose values fell far outside their interval: positions, or index labels."""
        timeline, positions = self._timeline(), self._model.anomalies()
        return timeline.labels(positions) if timeline else positions

    @property
    def filter_(self) -> Filter:
        """A copy of the filter as it is now."""
        filter: Filter = wrap(self._core.filter())
        return filter

    @property
    def lags_(self) -> int | None:
        """The lags in use."""
        lags: int | None = self._model.lags()
        return lags

    @property
    def periods_(self) -> list[float]:
        """The seasonal periods found, in steps."""
        return list(self._model.periods())

    @property
    def n_samples_seen_(self) -> int:
        """How many steps have been taken, gaps included."""
        return int(self._model.n_samples_seen())
