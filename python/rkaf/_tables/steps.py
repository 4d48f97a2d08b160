"""A forecaster's rows on its timeline, and what becomes of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array, Floats
from .._native import MAX_STEPS
from .._time.inference import SAVED
from .._time.placing import locate, most_missing
from .._time.stamps import DAY, HOUR, Mask, Stamps, Ticks, stamps_of
from .._time.timeline import Timeline
from ..forecaster import GUESS, ROUGH, Forecaster, Times, carried_forward
from .rows import DIVERGED, GAP, INVALID, LATE, LEARNED, RESULTS, past_divergence

# A forecaster with more new steps than this is catching up, and leaves out fits on the way as `fit` does.
CATCHING_UP = 512
# Up to so many rows, it keeps their exact times, to learn them again if its steps turn out to be others.
YOUNG = 64
# A lone time is taken as mistyped if it is so many steps beyond at least so many others, and either this many
# times their span or about a year.
STRAY_STEPS, STRAY_AMONG, STRAY_SPANS = 10, 3, 3
NEARLY_A_YEAR = 360 * DAY

Usual = Callable[[], Timeline | None]
# What `locate` gives.
Places = tuple[Timeline, Ticks, Mask]


@dataclass(frozen=True)
class Steps:
    """A forecaster's rows on its grid.

    table: a row for each new step up to the last value.
    ahead: the empty rows after that. They may yet be filled in, and are not learned.
    offsets: the step of each row that is taken.
    """

    table: Floats
    ahead: Floats
    times: Times
    offsets: Ticks
    status: Array


def _is_far(gap: int, span: int, count: int, kind: str) -> bool:
    is_long = gap > STRAY_SPANS * span or (kind == "instant" and gap >= NEARLY_A_YEAR)
    return count >= STRAY_AMONG and is_long and gap * (count - 1) >= STRAY_STEPS * span


def _strays(model: Forecaster, stamps: Stamps, labels: dict[str, Any]) -> Mask:
    """A mistyped year would leave every later row late. So a jump needs a second row to bear it out."""
    ticks, timeline, seen = stamps.ticks.tolist(), model._timeline(), model.n_samples_seen_
    known = timeline and timeline.step and stamps_of(timeline.labels([0, seen - 1]), timeline.family)
    ends = known.ticks.tolist() if known and known.family == stamps.family else []
    first, end = 0, len(ticks)
    if ends and ((stamps.ticks > ends[1]) & (stamps.ticks < labels.get("stray", ends[1]))).any():
        del labels["stray"]  # the series has gone on where it was
    while others := [*ends, *ticks[first : end - 1][:1], *ticks[first : end - 1][-1:]] if end > first else []:
        gap, count = ticks[end - 1] - max(others), seen * bool(ends) + end - first - 1
        is_borne_out = 0 < ticks[end - 1] - labels.get("stray", ticks[end - 1]) < gap / 2
        if not is_borne_out and _is_far(gap, max(others) - min(others), count, stamps.kind):
            end -= 1
        elif not seen and _is_far(
            ticks[first + 1] - ticks[first], ticks[end - 1] - ticks[first + 1], count, stamps.kind
        ):
            first += 1
        else:
            break
    if end < len(ticks):
        labels["stray"] = ticks[end]
        model._model.set_labels(model._times(labels, None, 0)[0])
    return np.asarray((np.arange(len(ticks)) < first) | (np.arange(len(ticks)) >= end))


def _statuses(offsets: Ticks, is_held: Mask, targets: Floats) -> Array:
    status = np.where(offsets < 0, LATE, np.where(np.isnan(targets), GAP, LEARNED))
    status[~is_held | (offsets >= most_missing(len(offsets)))] = INVALID
    # Of the rows of one step, the first with a value is taken.
    rows = np.flatnonzero(status <= GAP)
    rows = rows[np.lexsort((status[rows], offsets[rows]))]
    status[rows[1:][np.diff(offsets[rows]) == 0]] = LATE
    return status


def _is_in_doubt(seen: int, stamps: Stamps, places: Places) -> bool:
    """Whether a time is off the steps, or an hour off as after a clock change; or whether the series has
    doubled in length, and so may show days or hours that are closed."""
    timeline, offsets, is_held = places
    if not is_held.all() or not (offsets >= 0).any():
        return not is_held.all()
    is_shifted = (
        timeline.zone
        and timeline.unit == "instant"
        and (stamps.ticks[-1] - timeline.origin) % timeline.step in (HOUR, timeline.step - HOUR)
    )
    has_doubled = (seen + int(offsets[-1]) + 1).bit_length() > seen.bit_length()
    return bool(is_shifted or has_doubled)


def _remembered(model: Forecaster, timeline: Timeline, width: int) -> tuple[Ticks, Floats]:
    """The times and rows of the values that all its forecasts follow from."""
    start, values = model._core.history()
    rows = values.reshape(-1, 1 + (model._model.n_exog() or 0))
    steps = np.flatnonzero(~np.isnan(rows[:, 0]))
    if rows.shape[1] == width and (stamps := stamps_of(timeline.labels(start + steps), timeline.family)):
        return stamps.ticks, rows[steps]
    return np.zeros(0, np.int64), np.zeros((0, width))


def _is_better(anew: Places, known: Places, remembered: int) -> bool:
    """Whether a grid is worth a new start: it loses no value, and holds more or knows the opening hours."""
    (grid, offsets, is_held), (old_grid, old_offsets, was_held) = anew, known
    if not is_held[:remembered].all() or np.ptp(offsets) >= most_missing(len(offsets)):
        return False
    if is_held.sum() != was_held.sum():
        return bool(is_held.sum() > was_held.sum())
    share = 1 if old_grid.unit == "instant" else 1 - SAVED
    return grid.unit == "weekday" and bool(np.ptp(offsets) <= share * np.ptp(old_offsets))


def arrange(model: Forecaster, stamps: Stamps, values: Floats, usual: Usual = lambda: None) -> Steps:
    """For usable rows in the order of time. The model is reset, to learn its rows again, if their steps turn
    out to be others."""
    labels, known, seen = model._labels(), model._timeline(), model.n_samples_seen_
    status = np.full(len(values), INVALID)
    rows = np.flatnonzero(~_strays(model, stamps, labels))
    early = labels.pop("early", {"steps": 0, "ticks": [], "rows": []})
    is_young = early["steps"] == seen and (known is None or known.family == stamps.family)
    old_ticks = np.array(early["ticks"] if is_young else [], np.int64)
    old_values = np.reshape(early["rows"] if is_young else [], (len(old_ticks), values.shape[1]))
    places = None if is_young else locate(known, seen, stamps[rows], usual)
    if places and known and known.step and _is_in_doubt(seen, stamps[rows], places):
        old_ticks, old_values = _remembered(model, known, values.shape[1])
    if len(old_ticks):
        is_old = stamps.ticks[rows] <= old_ticks[-1]
        status[rows[is_old]], rows = LATE, rows[~is_old]
    stamps = replace(stamps, ticks=np.r_[old_ticks, stamps.ticks[rows]])
    values = np.r_[old_values, values[rows]]

    if len(old_ticks) or not places:
        places = locate(known, seen, stamps, usual)
    if len(old_ticks):
        anew = locate(None, 0, stamps, usual)
        is_other = anew[0] != known and anew[2].sum() >= places[2].sum()
        if is_other and (is_young or _is_better(anew, places, len(old_ticks))):
            model.reset()
            places = anew
    timeline, offsets, is_held = places
    found = _statuses(offsets, is_held, values[:, 0])
    status[rows] = found[len(old_ticks) :]

    is_taken = found <= GAP
    table = np.full((offsets[is_taken].max(initial=-1) + 1, values.shape[1]), np.nan)
    table[offsets[is_taken]] = values[is_taken]
    end = int(offsets[found == LEARNED].max(initial=-1)) + 1
    is_kept = (is_taken & (offsets < end)) | (np.arange(len(values)) < len(old_ticks))
    if is_young and is_kept.sum() <= YOUNG:
        steps = model.n_samples_seen_ + end
        labels["early"] = {
            "steps": steps,
            "ticks": stamps.ticks[is_kept].tolist(),
            "rows": values[is_kept].tolist(),
        }
    is_taken[: len(old_ticks)] = False
    return Steps(table[:end], table[end:], model._times(labels, timeline, end), offsets[is_taken], status)


def take_steps(model: Forecaster, steps: Steps, level: float | None) -> tuple[Floats, Array]:
    """Each row's results and status."""
    width, status = 1 if level is None else len(RESULTS), steps.status.copy()
    report = ROUGH if len(steps.table) > CATCHING_UP else GUESS
    learned = past_divergence(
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
