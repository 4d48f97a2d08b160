"""Forecasting a series many steps ahead, with intervals."""

import dataclasses
import json
import sys
from collections.abc import Sequence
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
    from ._time.timeline import Timeline

# The chance that an interval holds its value, unless another is asked for.
LEVEL = 0.9
# The labels of a series as JSON, and its calendar if it has one.
Times = tuple[str, Any]
# What the core reports on each step: a forecast that may come from an older fit, the forecast, or that and
# the score.
ROUGH, GUESS, SCORED = range(3)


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
    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    elif (pandas := sys.modules.get("pandas")) and type(values).__module__.startswith("pandas"):
        is_missing = np.asarray(pandas.isna(values))
        values = np.where(is_missing, np.nan, np.asarray(values, object)) if is_missing.any() else values
    return as_real(name, values)


def carried_forward(inputs: Floats) -> Floats:
    """The inputs as a forecaster takes them: a missing one keeps its last value, which at first is 0."""
    latest = np.maximum.accumulate(np.where(np.isnan(inputs), 0, np.arange(len(inputs))[:, None]))
    return np.nan_to_num(np.take_along_axis(inputs, latest, 0))


def _reals(name: str, values: Any) -> list[float]:
    return [real(name, value) for value in (values if np.ndim(values) == 1 else [values])]


def _table(exog: ArrayLike | None, rows: int) -> Floats:
    table = np.zeros((rows, 0)) if exog is None else with_gaps("exog", exog)
    if table.ndim not in (1, 2) or len(table) != rows:
        raise ValueError(f"exog must have {rows} rows, one for each step; got shape {table.shape}")
    return table if table.ndim == 2 else table[:, None]


@dataclass(eq=False, repr=False)
class Forecaster(Wrapper, native=_native.Forecaster):
    """Forecasts a series. NaN, None or a missing date is a gap, which it bridges.

    filter: a filter, which is copied, to forecast beside the built-in experts. With `lags` it forecasts
        alone, and is `AutoFilter()` if None.
    lags: how many of the last values that filter sees, from 1 to 1000.
    periods: of the seasons, in steps. With None they come from the index and the data.
    threshold: the score below which a value is an anomaly; 1e-4 if None.

    >>> forecaster = Forecaster().fit([t + [30, 0, 10, -40][t % 4] for t in range(200)])
    >>> forecaster.forecast(3).mean.round().tolist(), forecaster.periods_
    ([230.0, 201.0, 212.0], [4.0])
    """

    filter: Filter | None = None
    lags: int | None = None
    periods: Sequence[float] | float | None = None
    threshold: float | None = None

    def _build(self) -> _native.Forecaster:
        if not isinstance(self.filter, Filter | None):
            raise TypeError(f"filter must be a filter such as rkaf.KRLST(), or None; got {self.filter!r}")
        lags = None if self.lags is None else count("lags", self.lags)
        periods = None if self.periods is None else _reals("periods", self.periods)
        model = _native.Forecaster((self.filter or AutoFilter())._checked_core(), lags, periods)
        model.set_threshold(None if self.threshold is None else real("threshold", self.threshold))
        return model

    def _change(self, changes: dict[str, Any], *, may_wait: bool) -> None:
        if changes.keys() != {"threshold"}:
            return super()._change(changes, may_wait=may_wait)
        # Nothing that was learned depends on it.
        threshold = changes["threshold"]
        self._core.set_threshold(None if threshold is None else real("threshold", threshold))
        self.__dict__.update(changes)
        self._changes += 1

    def _has_learned(self) -> bool:
        return self.n_samples_seen_ > 0

    @classmethod
    def _around(cls, model: _native.Forecaster) -> Forecaster:
        _labels.check(model.labels())
        template, *settings = model.parameters()
        filter = wrap(template)
        is_default = repr(filter) == repr(AutoFilter()) and not filter.n_samples_seen_
        forecaster = cls(None if is_default else filter, *cast(Any, settings))
        forecaster._adopt(model)
        return forecaster

    def _labels(self) -> dict[str, Any]:
        return _labels.parse(self._model.labels())

    def _timeline(self) -> Timeline | None:
        if not (fields := self._labels().get("timeline")):
            return None
        from ._time.timeline import Timeline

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

    def run(
        self,
        series: ArrayLike,
        exog: ArrayLike | None = None,
        *,
        return_scores: bool = False,
        progress: bool = False,
    ) -> Any:
        """Take the next values, and return the one-step forecast made for each.

        series: shape (n_steps,). For a pandas Series the result is one too. Its index, if of times
            or numbers, must rise in even steps, though some may be left out.
        exog: other inputs that are known at each step, of shape (n_steps, n_inputs). A missing one
            keeps its last value.
        return_scores: also return each value's score: the chance of one so far from its forecast, or NaN
            in a gap.
        """
        table, offsets, times = self._prepare(series, exog)
        results, given = (
            self._learn(table, times, SCORED if return_scores else GUESS, progress=progress)[offsets],
            cast(Any, series),
        )
        columns = [np.ascontiguousarray(column) for column in results.T]
        if _is_pandas(series):
            columns = [type(given)(column, given.index, name=given.name) for column in columns]
        return tuple(columns) if return_scores else columns[0]

    def _prepare(self, series: ArrayLike, exog: ArrayLike | None) -> tuple[Floats, Any, Times]:
        """A row of each step's value and inputs; where the given rows lie among them; and their times."""
        values, labels, given = with_gaps("series", series), self._labels(), cast(Any, series)
        if values.ndim != 1:
            raise ValueError(f"series must have shape (n_steps,), got {values.shape}")
        table = np.column_stack([values, _table(exog, len(values))]) if exog is not None else values[:, None]
        if hasattr(exog, "columns"):
            check_names(labels.setdefault("names", names_of(exog)), names_of(exog))
        offsets: Any = slice(None)
        timeline = None
        if _is_pandas(series) and len(values):
            from ._time.placing import place

            if _is_pandas(exog) and not given.index.equals(cast(Any, exog).index):
                raise ValueError("exog must have the same index as the series")
            timeline, offsets = place(self._timeline(), self.n_samples_seen_, given.index)
            table, observed = np.full((offsets[-1] + 1, table.shape[1]), np.nan), table
            table[offsets] = observed
        return table, offsets, self._times(labels, timeline, len(table))

    def _times(self, labels: dict[str, Any], timeline: Timeline | None, steps: int) -> Times:
        """What the core is told with so many more steps."""
        if timeline is None:
            return json.dumps(labels) if labels else "", None
        from ._time.calendar import calendar_of

        return json.dumps(labels | {"timeline": timeline.fields()}), calendar_of(
            timeline, self.n_samples_seen_ + steps
        )

    def _learn(
        self, table: Floats, times: Times, report: int, level: float | None = None, progress: bool = False
    ) -> Floats:
        """A row of the report for each of the table's. With a level, that has the score and the interval."""
        arguments = table[:, 1:], table[:, :1], times, (report, level)
        return cast(Floats, with_progress(self._core.run, progress, len(table), *arguments))

    def fit(self, series: ArrayLike, exog: ArrayLike | None = None, *, progress: bool = False) -> Forecaster:
        """Start afresh, learn, and return the forecaster.

        It then forecasts exactly as after `run`. It is quicker, since it scores the values on the way with
        older fits, and so its `anomalies_` may differ.
        """
        fresh = dataclasses.replace(self)
        table, _, times = fresh._prepare(series, exog)
        fresh._learn(table, times, ROUGH, progress=progress)
        self._adopt(fresh._model)
        return self

    def forecast(self, steps: int = 1, level: float = LEVEL, *, exog: ArrayLike | None = None) -> Forecast:
        """The next `steps` values, each with an interval that holds it with the chance `level`.

        exog: the exogenous inputs of those steps, if the series has any. Rows with dates are matched by them.
        """
        columns = self._core.forecast(self._future(steps, exog), real("level", level))
        if (index := self._future_index(steps)) is not None:
            pandas = sys.modules["pandas"]
            columns = [
                pandas.Series(column, index, name=name) for column, name in zip(columns, Forecast._fields)
            ]
        return Forecast(*columns)

    def quantiles(self, steps: int, quantiles: Sequence[float], *, exog: ArrayLike | None = None) -> Any:
        """What each of the next `steps` values stays below, with each of these chances.

        The shape is (steps, len(quantiles)). It is a DataFrame if the forecaster has been given Series.
        """
        chances = _reals("quantiles", quantiles)
        table, index = self._core.quantiles(self._future(steps, exog), chances), self._future_index(steps)
        return table if index is None else sys.modules["pandas"].DataFrame(table, index, chances)

    def _future(self, steps: int, exog: ArrayLike | None) -> Floats:
        if not 1 <= count("steps", steps) <= _native.MAX_STEPS:
            raise ValueError(f"steps must be from 1 to {_native.MAX_STEPS}, got {steps}")
        if exog is None and self._model.n_exog():
            raise ValueError(f"the series has exogenous inputs, so exog must give them for the {steps} steps")
        check_names(self._labels().get("names"), names_of(exog) if hasattr(exog, "columns") else None)
        if _is_pandas(exog) and (timeline := self._timeline()):
            from ._time.placing import future_rows

            given = cast(Any, exog)
            exog = given.iloc[future_rows(timeline, self.n_samples_seen_, steps, given.index)]
        return _table(exog, steps)

    def _future_index(self, steps: int) -> Any:
        timeline = self._timeline()
        return timeline and timeline.labels(self.n_samples_seen_ + np.arange(steps))

    @property
    def anomalies_(self) -> Any:
        """The last 10,000 steps whose scores were below the threshold: positions, or index labels."""
        timeline, positions = self._timeline(), self._model.anomalies()
        return timeline.labels(positions) if timeline else positions

    @property
    def filter_(self) -> Filter:
        """A copy of the filter as it is now. If experts stand in for it, it first learns the past."""
        filter: Filter = wrap(self._core.filter())
        return filter

    @property
    def lags_(self) -> int | None:
        """The lags of that filter."""
        lags: int | None = self._model.lags()
        return lags

    @property
    def periods_(self) -> list[float]:
        """The periods of the seasons in use, in steps."""
        return list(self._model.periods())

    @property
    def n_samples_seen_(self) -> int:
        """How many steps have been taken, gaps included."""
        return int(self._model.n_samples_seen())
