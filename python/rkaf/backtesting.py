"""Scoring a forecaster from rolling origins, beside naive forecasts."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats
from ._parameters import count, real
from ._progress import optional, progress_bar
from .fleet import Fleet, _keyed
from .forecaster import LEVEL, ROUGH, Forecaster, Times, carried_forward

# The most horizons that a printed table shows.
SHOWN = 8


def _mean(values: Floats, axis: int | None = 0) -> Any:
    """Of the values that are not NaN, and NaN if there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """What `backtest` found. Each array has a row for each origin and a column for each horizon.

    origins: the first step of each forecast, counted from the start of the series.
    truth: the values that came, with NaN in a gap.
    forecasts: by name: "rkaf", "last value" and, if there is a season, "last season".
    lower, upper: the ends of rkaf's intervals, which are meant to hold the share `level`.
    model: the forecaster after the whole series, or the fleet after the whole table.
    keys, rows: for a table, the key of each origin, and the table with each row's status.
    """

    origins: Any
    truth: Floats
    forecasts: dict[str, Floats]
    lower: Floats
    upper: Floats
    level: float
    model: Any
    keys: Any = None
    rows: Any = None

    @property
    def mae(self) -> dict[str, Floats]:
        """Each forecast's mean absolute error, by horizon."""
        return {name: _mean(abs(values - self.truth)) for name, values in self.forecasts.items()}

    @property
    def rmse(self) -> dict[str, Floats]:
        """Each forecast's root mean squared error, by horizon."""
        return {name: np.sqrt(_mean((values - self.truth) ** 2)) for name, values in self.forecasts.items()}

    @property
    def coverage(self) -> Floats:
        """The share of values inside their interval, by horizon."""
        is_inside = (self.lower <= self.truth) & (self.truth <= self.upper)
        return np.asarray(_mean(np.where(np.isnan(self.truth), np.nan, is_inside)))

    def __repr__(self) -> str:
        columns, steps = {**self.mae, "covered": self.coverage}, self.truth.shape[1]
        horizons = np.unique(np.geomspace(1, steps, SHOWN).round().astype(int))
        rows = [(str(horizon), [values[horizon - 1] for values in columns.values()]) for horizon in horizons]
        rows.append(("all", [_mean(values) for values in columns.values()]))
        return "\n".join(
            [
                f"Mean absolute error from {len(self.origins)} origins; {100 * self.level:g}% intervals",
                "steps" + "".join(f"{name:>13}" for name in columns),
                *(
                    f"{name:>5}" + "".join(f"{error:13.4g}" for error in errors) + f"{covered:13.0%}"
                    for name, (*errors, covered) in rows
                ),
            ]
        )

    def plot(self) -> Any:
        """Draw the errors and the coverage by horizon, and return the Matplotlib figure."""
        pyplot = optional("matplotlib.pyplot", "plot")
        figure, (errors, shares) = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
        horizons = np.arange(1, self.truth.shape[1] + 1)
        for name, values in self.mae.items():
            errors.plot(horizons, values, marker=".", label=name)
        errors.set(xlabel="steps ahead", ylabel="mean absolute error", ylim=(0, None))
        errors.legend(frameon=False)
        shares.plot(horizons, self.coverage, marker=".")
        shares.axhline(self.level, color="0.5", linestyle="--")
        shares.set(xlabel="steps ahead", ylabel="share inside the interval", ylim=(0, 1.02))
        return figure


def _naive(values: Floats, origins: Any, steps: int, period: int) -> Floats:
    """Each step as the last value that was observed a whole number of periods before it."""
    padded = np.r_[values, np.full(-len(values) % period, np.nan)].reshape(-1, period)
    latest = np.maximum.accumulate(np.where(np.isnan(padded), 0, np.arange(len(padded))[:, None]))
    filled = np.take_along_axis(padded, latest, 0).ravel()
    times = origins[:, None] - period + np.arange(steps) % period
    return np.asarray(np.where(times >= 0, filled[times], np.nan))


@dataclass(frozen=True)
class _Plan:
    steps: int
    level: float
    origins: int

    def run(
        self, model: Forecaster, table: Floats, times: Times, report: Callable[[int], object]
    ) -> Backtest | None:
        """Lets the model take a row of the table for each step. `None` if they are too few."""
        values, inputs, steps = table[:, 0], carried_forward(table[:, 1:]), self.steps
        first = max(len(values) // 2, 1 + int(np.argmax(np.r_[np.isfinite(values), True])))
        is_long = first <= len(values) - steps and not np.isnan(values[first:]).all()
        starts = np.unique(
            np.linspace(first, len(values) - steps, is_long * min(self.origins, len(values))).astype(int)
        )
        forecasts = []
        for start, end in zip([0, *starts], [*starts, len(values)]):
            model._learn(table[start:end], times, ROUGH)
            if end < len(values):
                forecasts.append(model._core.forecast(inputs[end : end + steps], self.level))
            report(end)
        if not is_long:
            return None
        mean, lower, upper = np.swapaxes(forecasts, 0, 1)
        named = {"rkaf": mean, "last value": _naive(values, starts, steps, 1)}
        if periods := model.periods_:
            named["last season"] = _naive(values, starts, steps, round(min(periods)))
        return Backtest(
            starts, values[starts[:, None] + np.arange(steps)], named, lower, upper, self.level, model
        )

    def run_table(self, batch: Any, progress: bool) -> Backtest | None:
        """The same for each key. Where one has no season, its last value stands in."""
        status = np.full(len(batch.frame), _keyed().INVALID)
        found: dict[Any, Backtest] = {}
        outcomes = batch.each_series(
            lambda model, steps: (self.run(model, steps.table, steps.times, lambda done: None), steps.status),
            progress,
        )
        for key, rows, (result, states) in outcomes:
            status[rows] = states
            found |= {key: result} if result else {}
        if not (parts := list(found.values())):
            return None
        names = max((part.forecasts for part in parts), key=len)
        stacked: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("origins", "truth", "lower", "upper")
        }
        return replace(
            parts[0],
            **stacked,
            forecasts={
                name: np.concatenate(
                    [part.forecasts.get(name, part.forecasts["last value"]) for part in parts]
                )
                for name in names
            },
            model=batch.fleet,
            keys=np.repeat(np.array(list(found), "O"), [len(part.origins) for part in parts]),
            rows=batch.with_status(status),
        )


def backtest(
    model: Forecaster | Fleet,
    data: Any,
    steps: int = 1,
    *,
    exog: ArrayLike | None = None,
    key: str | None = None,
    time: str | None = None,
    target: str | None = None,
    features: Sequence[str] = (),
    level: float = LEVEL,
    origins: int = 100,
    progress: bool = False,
) -> Backtest:
    """Let a copy of `model` take a series, and on the way forecast `steps` ahead from its second half.

    data, exog: as for `Forecaster.run`. They go on from whatever the model has learned.
    key, time, target, features: for a long table, as for `Fleet.learn`. The model may then be a fleet.
    origins: the most places in a series to forecast from, which are evenly spread.

    >>> result = backtest(Forecaster(), [t + [30, 0, 10, -40][t % 4] for t in range(200)], steps=2)
    >>> result.mae["rkaf"].round().tolist(), result.mae["last season"].tolist()
    ([0.0, 0.0], [4.0, 4.0])
    """
    if not isinstance(model.model if isinstance(model, Fleet) else model, Forecaster):
        raise TypeError(f"model must be a Forecaster or a fleet of them, got {model!r}")
    if not count("steps", steps) or not count("origins", origins):
        raise ValueError(f"steps and origins must be at least 1, got {steps} and {origins}")
    plan, model = _Plan(steps, real("level", level), origins), copy.copy(model)
    if isinstance(model, Forecaster) and (key, time, target, tuple(features)) == (None, None, None, ()):
        table, _, times = model._prepare(data, exog)
        with progress_bar(len(table), " steps") if progress else nullcontext(lambda done: None) as report:
            result = plan.run(model, table, times, report)
    elif None in (key, time, target) or exog is not None:
        raise ValueError("a table needs key, time and target, and its inputs are its features")
    else:
        fleet = model if isinstance(model, Fleet) else Fleet(model)
        result = plan.run_table(_keyed().Batch.read(fleet, data, key, time, target, features), progress)
    if result is None:
        raise ValueError(f"the second half of a series must have values, and at least {steps} steps")
    return result
