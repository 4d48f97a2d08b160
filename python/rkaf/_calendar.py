"""What a timeline tells a forecaster: the seasons that it may have, and the wall clock."""

import functools

import numpy as np
import pandas as pd

from ._timeline import DAY, Timeline

Pair = tuple[float, float]
# The periods; the first step's day since 1970 and the days in a step; and each change of the clock.
Calendar = tuple[list[float], Pair | None, list[Pair]]

YEAR = 365.25
# An hour, a day, a week and a year; and those of a working week.
CYCLES = (1 / 24, 1, 7, YEAR)
WORKING_CYCLES = (5, YEAR * 5 / 7)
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
        first, second = timeline._labels(np.arange(2)).start_time
        start, length = (span / pd.Timedelta(days=1) for span in (first - pd.Timestamp(0), second - first))
        return start + timeline.origin * length, timeline.step * length
    days = {"instant": 1 / DAY, "month": YEAR / 12}.get(timeline.unit, 1)
    return timeline.origin * days, timeline.step * days


def calendar_of(timeline: Timeline, steps: int) -> Calendar | None:
    """That of a series with so many steps, once they tell the time."""
    if timeline.unit == "number" or not timeline.step:
        return None
    first, step = _first_day_and_step(timeline)
    if timeline.unit == "period" and step >= 28 * timeline.step:
        step = round(step / timeline.step / YEAR * 12) * timeline.step * YEAR / 12
    is_working = timeline.unit == "weekday"
    cycles = WORKING_CYCLES if is_working else CYCLES[step > FINE * CYCLES[0] :]
    periods = [round(cycle / step, 6) for cycle in cycles if 2 <= round(cycle / step, 6) <= 1e9]
    return periods, None if is_working or step > 1 else (first, step), _clock_changes(timeline, steps)
