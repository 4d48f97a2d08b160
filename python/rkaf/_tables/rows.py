"""One key's rows on their way through its model, each to a status."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from .._arrays import Array, Floats
from .._native import MAX_STEPS, DivergenceError
from .._persist import from_bytes
from .._time.placing import locate, most_missing
from .._time.stamps import MISSING, Mask, Stamps, Ticks
from .._time.timeline import Timeline
from ..filters.uncertain import UncertainFilter
from ..forecaster import GUESS, ROUGH, Forecaster, Times, carried_forward

STATUSES = ("learned", "gap", "late", "invalid", "diverged")
LEARNED, GAP, LATE, INVALID, DIVERGED = range(len(STATUSES))
# The columns that are given with a level, in the core's order.
RESULTS = ("prediction", "score", "lower", "upper")
GREATEST = 1e100
# A forecaster with more new steps than this is catching up, and leaves out fits on the way as `fit` does.
CATCHING_UP = 512
# Up to two times at either end of so many are mistyped if they lie this many times the span of the rest away.
STRAYS = (2, 12, 3)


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


def _strays(offsets: Ticks, is_new: bool) -> Mask:
    """A mistyped year would leave every later row late."""
    most, least, reach = STRAYS
    strays = np.zeros(len(offsets), bool)
    if len(offsets) >= least:
        low, high = offsets[most], offsets[-1 - most]
        span = reach * (high - low + 2 * most)
        strays = (offsets > high + span) | (is_new & (offsets < low - span))
    return strays


@dataclass(frozen=True)
class Steps:
    """A forecaster's rows on its grid.

    table: a row for each new step up to the last value. Empty rows after that may yet be filled in, and are
        not
        learned: they are `ahead`.
    offsets: the step of each row that is taken.
    """

    table: Floats
    ahead: Floats
    times: Times
    offsets: Ticks
    status: Array


def arrange(model: Forecaster, stamps: Stamps, values: Floats, usual: Timeline | None) -> Steps:
    """For usable rows in the order of time."""
    known, seen = model._timeline(), model.n_samples_seen_
    timeline, offsets, is_held = locate(known, seen, stamps, usual)
    is_held &= ~_strays(offsets, is_new=known is None)
    if known is None and is_held.any():
        timeline, offsets = timeline.starting_at(first := offsets[is_held][0]), offsets - first
    is_held &= offsets < most_missing(len(offsets))
    status = np.where(
        is_held, np.where(offsets < 0, LATE, np.where(np.isnan(values[:, 0]), GAP, LEARNED)), INVALID
    )
    # Of the rows of one step, the first with a value is taken.
    rows = np.flatnonzero(status <= GAP)
    rows = rows[np.lexsort((status[rows], offsets[rows]))]
    status[rows[1:][np.diff(offsets[rows]) == 0]] = LATE

    is_taken = status <= GAP
    table = np.full((offsets[is_taken].max(initial=-1) + 1, values.shape[1]), np.nan)
    table[offsets[is_taken]] = values[is_taken]
    end = int(offsets[status == LEARNED].max(initial=-1)) + 1
    return Steps(
        table[:end], table[end:], model._times(model._labels(), timeline, end), offsets[is_taken], status
    )


def _past_divergence(model: Any, run: Callable[[Floats], Floats], values: Floats, width: int) -> Floats:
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


def take_steps(model: Forecaster, steps: Steps, level: float | None) -> tuple[Floats, Array]:
    """Each row's results and status."""
    width, status = 1 if level is None else len(RESULTS), steps.status.copy()
    report = ROUGH if len(steps.table) > CATCHING_UP else GUESS
    learned = _past_divergence(
        model, lambda table: model._learn(table, steps.times, report, level), steps.table, width
    )
    ahead = np.full((len(steps.ahead), width), np.nan)
    if len(ahead) and model._model.n_exog() is not None:
        inputs = carried_forward(np.r_[steps.table, steps.ahead][:, 1:])[len(steps.table) :][:MAX_STEPS]
        mean, lower, upper = model._core.forecast(inputs, level or 0.5)
        ahead[:MAX_STEPS] = np.c_[mean, np.full(len(mean), np.nan), lower, upper][:, :width]
    results = np.full((len(status), width), np.nan)
    results[status <= GAP] = np.r_[learned, ahead][steps.offsets]
    status[(status == LEARNED) & np.isnan(results[:, 0])] = DIVERGED
    return results, status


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
    results = _past_divergence(model, run, values, 1 if level is None else len(RESULTS))
    return results, np.where(np.isnan(results[:, 0]), DIVERGED, LEARNED)


def usable_rows(codes: Ticks, stamps: Stamps, values: Floats, has_gaps: bool) -> Ticks:
    """Those that have a key, a time and values that a model can take, by key and time."""
    rows = np.flatnonzero((codes >= 0) & (stamps.ticks != MISSING) & is_usable(values, has_gaps))
    if len(rows) == len(codes):
        return in_order(codes, stamps.ticks, values)
    return rows[in_order(codes[rows], stamps.ticks[rows], values[rows])]
