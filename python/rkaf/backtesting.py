"""Scoring a forecaster from rolling origins, beside naive forecasts."""

import copy
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats
from ._parameters import count, real
from ._progress import optional, progress_bar
from .forecaster import LEVEL, Forecaster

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
    model: the forecaster after the whole series.
    """

    origins: Any
    truth: Floats
    forecasts: dict[str, Floats]
    lower: Floats
    upper: Floats
    level: float
    model: Forecaster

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


def backtest(
    model: Forecaster,
    data: ArrayLike,
    steps: int = 1,
    *,
    exog: ArrayLike | None = None,
    level: float = LEVEL,
    origins: int = 100,
    progress: bool = False,
) -> Backtest:
    """Let a copy of `model` take a series, and on the way forecast `steps` ahead from its second half.

    data, exog: as for `Forecaster.run`. They go on from whatever the model has learned.
    origins: the most places to forecast from, which are evenly spread.

    >>> result = backtest(Forecaster(), [t + [30, 0, 10, -40][t % 4] for t in range(200)], steps=2)
    >>> result.mae["rkaf"].round().tolist(), result.mae["last season"].tolist()
    ([0.0, 0.0], [4.0, 4.0])
    """
    if not isinstance(model, Forecaster):
        raise TypeError(f"model must be a Forecaster, got {model!r}")
    if not count("steps", steps) or not count("origins", origins):
        raise ValueError(f"steps and origins must be at least 1, got {steps} and {origins}")
    model = copy.copy(model)
    table, _, times = model._prepare(data, exog)
    values, inputs = table[:, 0], table[:, 1:]
    first = max(len(values) // 2, 1 + int(np.argmax(np.r_[np.isfinite(values), True])))
    if first > len(values) - steps or np.isnan(values[first:]).all():
        raise ValueError(
            f"the second half of the series must have values, and {steps} steps; it has {len(values)} in all"
        )
    starts = np.unique(np.linspace(first, len(values) - steps, min(origins, len(values))).astype(int))

    # A missing input keeps its last value, as it does in learning.
    latest = np.maximum.accumulate(np.where(np.isnan(inputs), 0, np.arange(len(inputs))[:, None]))
    known = np.nan_to_num(np.take_along_axis(inputs, latest, 0))
    forecasts = []
    with progress_bar(len(values), " steps") if progress else nullcontext(lambda done: None) as report:
        for start, end in zip([0, *starts], [*starts, len(values)]):
            model._learn(table[start:end], times, 0, progress=False)
            if end < len(values):
                forecasts.append(model._core.forecast(known[end : end + steps], real("level", level)))
            report(end)
    mean, lower, upper = np.swapaxes(forecasts, 0, 1)
    named = {"rkaf": mean, "last value": _naive(values, starts, steps, 1)}
    if periods := model.periods_:
        named["last season"] = _naive(values, starts, steps, round(min(periods)))
    return Backtest(starts, values[starts[:, None] + np.arange(steps)], named, lower, upper, level, model)
