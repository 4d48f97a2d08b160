"""One key's rows on their way through its model, each to a status."""

import contextlib
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np

from .._arrays import Array, Floats
from .._native import DivergenceError
from .._persist import from_bytes
from .._time.stamps import MISSING, Mask, Stamps, Ticks
from ..filters.uncertain import UncertainFilter
from ..forecaster import Forecaster

STATUSES = ("learned", "gap", "late", "invalid", "diverged")
LEARNED, GAP, LATE, INVALID, DIVERGED = range(len(STATUSES))
# The columns that are given with a level, in the core's order.
RESULTS = ("prediction", "score", "lower", "upper")
GREATEST = 1e100


def is_usable(values: Floats, has_gaps: bool) -> Mask:
    """Whether a model can take each row."""
    return np.asarray((~(abs(values) > GREATEST) if has_gaps else abs(values) <= GREATEST).all(axis=1))


def in_order(codes: Ticks, ticks: Ticks, values: Floats) -> Ticks:
    """The rows by key and time. Those of one time go by their values, so that the order of arrival cannot
    matter."""
    order = np.argsort(ticks, kind="stable")
    order = order[
        np.argsort(codes[order].astype(np.min_scalar_type(-1 - codes.max(initial=0))), kind="stable")
    ]
    ties = (np.diff(codes[order]) == 0) & (np.diff(ticks[order]) == 0)
    tied = np.flatnonzero(np.r_[ties, False] | np.r_[False, ties]) if len(order) else order
    rows = order[tied]
    order[tied] = rows[np.lexsort((*values[rows].T[::-1], ticks[rows], codes[rows]))]
    return order


def past_divergence(model: Any, run: Callable[[Floats], Floats], values: Floats, width: int) -> Floats:
    """The results of `run`, with NaN for each row on which the model diverged."""
    before = model.to_bytes()
    try:
        return run(values)
    except DivergenceError:
        model._adopt(from_bytes(before)._model)
    results = np.full((len(values), width), np.nan)
    for row, step in enumerate(values[:, None]):
        with contextlib.suppress(DivergenceError):
            try:
                results[row] = run(step)
            except DivergenceError:
                # A forecaster must stay on its grid.
                if isinstance(model, Forecaster):
                    run(np.c_[np.nan, step[:, 1:]])
    return results


def take_samples(model: Any, values: Floats, level: float | None) -> tuple[Floats, Array]:
    """The same for a filter or a system model, whose rows are all new."""

    def run(rows: Floats) -> Floats:
        if level is None:
            return np.reshape(model.run(rows[:, 1:], rows[:, 0]), (-1, 1))
        mean, deviation = model.run(rows[:, 1:], rows[:, 0], return_std=True)
        scores = [math.erfc(size) for size in abs(rows[:, 0] - mean) / (math.sqrt(2) * deviation)]
        half = deviation * NormalDist().inv_cdf(0.5 + 0.5 * level)
        return np.column_stack([mean, scores, mean - half, mean + half])

    if level is not None and not isinstance(model, UncertainFilter):
        raise ValueError(
            f"a level needs a Forecaster, AutoFilter or KRLST; {type(model).__name__} has no intervals"
        )
    results = past_divergence(model, run, values, 1 if level is None else len(RESULTS))
    return results, np.where(np.isnan(results[:, 0]), DIVERGED, LEARNED)


def usable_rows(codes: Ticks, stamps: Stamps, values: Floats, has_gaps: bool) -> Ticks:
    """Those that have a key, a time and values that a model can take, by key and time."""
    rows = np.flatnonzero((codes >= 0) & (stamps.ticks != MISSING) & is_usable(values, has_gaps))
    if len(rows) == len(codes):
        return in_order(codes, stamps.ticks, values)
    return rows[in_order(codes[rows], stamps.ticks[rows], values[rows])]
