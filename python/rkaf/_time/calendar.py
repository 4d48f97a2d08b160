"""What a timeline tells a forecaster: the seasons that it may have, and the wall clock."""

import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .stamps import DAY
from .timeline import Timeline

Pair = tuple[float, float]
# The periods; the first step's day since 1970 and the days in a step; and each change of the clock.
Calendar = tuple[list[float], Pair | None, list[Pair]]

YEAR = 365.25
# An hour, a day, a week and a year.
CYCLES = (1 / 24, 1, 7, YEAR)
# The steps over which an offset's length is measured.
MEASURED = 24
# An hour is a season only for steps finer than this share of it.
FINE = 1 / 6
# The changes of the clock are given for so many years on each side of the present, and so many steps back.
YEARS = 3
REMEMBERED = 16_384


@functools.lru_cache(256)
def _offsets(zone: str, year: int) -> list[tuple[int, int]]:
    """The year's first instant and each at which the clock changes, with its offset from then on."""
    hours = pd.date_range(f"{year}-01-01", f"{year + 1}-01-01", freq="h", tz="UTC").as_unit("ns")
    offsets = hours.tz_convert(zone).tz_localize(None).asi8 - hours.asi8
    return [(int(hours.asi8[at]), int(offsets[at])) for at in (0, *np.flatnonzero(np.diff(offsets)) + 1)]


def _clock_changes(timeline: Timeline, steps: int) -> list[Pair]:
    if not timeline.zone or timeline.unit != "instant":
        return []
    ticks = (timeline.origin + timeline.step * step for step in (max(steps - REMEMBERED, 0), steps))
    first, last = (1970 + int(tick / DAY // YEAR) for tick in ticks)
    years = range(max(first - 1, pd.Timestamp.min.year + 1), min(last + YEARS, pd.Timestamp.max.year - 1))
    changes: list[Pair] = []
    for instant, offset in (change for year in years for change in _offsets(timeline.zone, year)):
        if offset / timeline.step != (changes[-1][1] if changes else 0):
            changes.append(((instant - timeline.origin) / timeline.step, offset / timeline.step))
    return changes


def _first_day_and_step(timeline: Timeline) -> Pair:
    if timeline.unit == "period":
        # Timestamps reach only a few centuries, so periods are measured in 1970.
        first, second = timeline.stamps(np.arange(2)).index().start_time
        start, length = (span / pd.Timedelta(days=1) for span in (first - pd.Timestamp(0), second - first))
        return start + timeline.origin * length, timeline.step * length
    if timeline.unit == "offset":
        first, last = timeline.labels([0, MEASURED])
        return timeline.anchor, YEAR / max(round(YEAR * MEASURED / (last - first).days), 1)
    days = {"instant": 1 / DAY, "duration": 1 / DAY, "month": YEAR / 12}.get(timeline.unit, 1)
    return timeline.origin * days, timeline.step * days


def calendar_of(timeline: Timeline, steps: int) -> Calendar | None:
    """That of a series with so many steps, once they tell the time."""
    if timeline.unit in ("number", "fraction") or not timeline.step:
        return None
    if timeline.unit == "weekday":
        day = len(timeline.hours or [0])
        week = day * timeline.weekmask.count("1")
        return _periods([day, week, week * YEAR / 7], timeline.step), None, []
    first, step = _first_day_and_step(timeline)
    if timeline.unit == "period" and step >= 28 * timeline.step:
        step = round(step / timeline.step / YEAR * 12) * timeline.step * YEAR / 12
    days = None if step > 1 or timeline.unit == "duration" else (first, step)
    return _periods(CYCLES[step > FINE * CYCLES[0] :], step), days, _clock_changes(timeline, steps)


def _periods(cycles: Sequence[float], step: float) -> list[float]:
    return [period for cycle in cycles if 2 <= (period := round(cycle / step, 6)) <= 1e9]
