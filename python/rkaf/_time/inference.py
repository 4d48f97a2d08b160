"""Finding the grid that some times lie on: the coarsest that holds nearly all of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .stamps import DAY, HOUR, SECOND, Stamps, Ticks, stamps_of
from .timeline import FEW_A_DAY, JITTER, WORKING_WEEK, Timeline

# A grid must hold this share of the times, so that one stray cannot make it finer.
HELD = 0.95
# It is judged on the first so many, and an index with a freq is continued to that many.
SAMPLE = 20_000
SHOWN = 64
# The steps that a clock with jitter is set to.
ROUND_STEPS = np.array(
    [n * SECOND // 1000 * 10**power for power in range(3) for n in (1, 2, 5)]
    + [n * unit for unit in (SECOND, 60 * SECOND) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12, 24)]
)
# The days that must pass to show that a weekend is left out, that other weekdays are, and that nights are.
EVIDENCE = (14, 28, 5)
# Open days and hours have a time in this share of their slots, and save this share of the steps.
FILLED = 0.8
SAVED = 0.1
# The offsets that are tried unasked, on times that are at least so many days apart.
OFFSETS = ("BME", "BMS", "SMS", "SME")
APART = 13


def _commonest(values: Ticks) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _stepped(timeline: Timeline, stamps: Stamps) -> Iterator[Timeline]:
    """With the commonest step between the times, and with the least."""
    ticks, has_tick = timeline.ticks(stamps)
    ticks = np.unique(ticks[has_tick])
    gaps, least = np.diff(ticks), np.gcd if timeline.unit in ("day", "month") else np.minimum
    for step in dict.fromkeys([_commonest(gaps), int(least.reduce(gaps))]) if len(gaps) else ():
        phases = (ticks - ticks[0]) % step
        yield replace(timeline, step=step, origin=int(ticks[0]) + _commonest(phases))


def _without_jitter(timeline: Timeline, stamps: Stamps) -> Timeline | None:
    """The grid of a clock that did not tick evenly, with a round step if one holds its times."""
    ticks, gaps = stamps.ticks, np.diff(stamps.ticks)
    if (gaps % _commonest(gaps) == 0).mean() >= HELD:
        return None
    usual = np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.25)])
    measured = float(gaps.sum() / np.round(gaps / usual).sum())
    # Whole numbers may be seconds or milliseconds.
    rounds = (
        np.r_[ROUND_STEPS // SECOND, ROUND_STEPS * 1000 // SECOND]
        if timeline.unit == "number"
        else ROUND_STEPS
    )
    for step in (int(rounds[abs(rounds - measured).argmin()]), round(measured)):
        if step < JITTER:
            continue
        origin = int(ticks[0]) + int(np.median((ticks - ticks[0] + step // 2) % step - step // 2))
        # A round time is likelier than one just beside it. Zones differ by quarters of an hour.
        unit = min(step, HOUR // 4)
        nearest = (origin + unit // 2) // unit * unit
        for start in [nearest] * (abs(nearest - origin) <= unit // JITTER) + [origin]:
            if (grid := replace(timeline, step=step, origin=start)).positions(stamps)[1].mean() >= HELD:
                return grid
    return None


def _weekmask(days: Ticks, offset: Any) -> str:
    if hasattr(offset, "calendar") and offset.calendar is not None:
        return "".join(map(str, offset.calendar.weekmask.astype(int)))
    seen = "".join(str(int(weekday in (days + 3) % 7)) for weekday in range(7))
    is_shown = np.ptp(days) >= EVIDENCE[seen != WORKING_WEEK] and seen.count("1") > 1
    if is_shown:
        # Days that are merely sparse show no closed ones: most must be the usual number of open days apart.
        gaps = np.diff(np.busday_count("1970-01-01", days.view("M8[D]"), seen))
        is_shown = len(gaps) * _commonest(gaps) >= FILLED * gaps.sum()
    return seen if is_shown else WORKING_WEEK if isinstance(offset, pd.offsets.BusinessHour) else "1111111"


def _wall_grids(blank: Timeline, instants: Ticks, offset: Any) -> Iterator[Timeline]:
    days, clocks = np.divmod(blank.wall(instants), DAY)
    distinct, daily = np.unique(days), replace(blank, clock=_commonest(clocks))
    holidays = [int(day) for day in np.array(getattr(offset, "holidays", None) or [], "M8[D]").view(np.int64)]
    week = replace(
        daily,
        unit="weekday",
        weekmask=_weekmask(distinct, offset),
        holidays=[day for day in holidays if day > days[0]] or None,
    )
    if len(distinct) < HELD * len(days):
        hours = np.unique(clocks)
        if (offset is not None or len(distinct) >= EVIDENCE[2]) and len(days) >= FILLED * len(hours) * (
            len(distinct) - 1
        ):
            yield replace(week, clock=int(hours[0]), hours=(hours - hours[0]).tolist())
        return
    dates = distinct.view("M8[D]")
    of_month = (dates - dates.astype("M8[M]")).view(np.int64) + 1
    is_last = (distinct + 1).view("M8[D]").astype("M8[M]") != dates.astype("M8[M]")
    yield replace(daily, unit="month", day=31 if is_last.all() else int(of_month.max()))
    yield replace(daily, unit="day")
    if week.weekmask != "1111111" or week.holidays:
        yield week
    if np.median(np.diff(days)) >= APART:
        own = [offset.base.freqstr] if offset is not None and not hasattr(offset, "calendar") else []
        for frequency in own or OFFSETS:
            if pd.tseries.frequencies.to_offset(frequency).is_on_offset(pd.Timestamp(dates[0])):
                yield replace(daily, unit="offset", frequency=frequency, anchor=int(distinct[0]))


def infer(stamps: Stamps) -> Timeline:
    """The grid of times that rise. The first that it holds is at step 0."""
    blank, offset = Timeline(stamps.kind, stamps.name, stamps.zone, stamps.frequency), stamps.offset
    if stamps.kind == "period":
        return replace(blank, origin=int(stamps.ticks[0]), step=stamps.index().freq.n)
    if offset is not None and len(stamps) < SHOWN and not isinstance(offset, pd.offsets.Tick):
        shown = pd.date_range(stamps.index()[0].as_unit("us"), periods=SHOWN, freq=offset)
        stamps = stamps_of(shown[shown.year < pd.Timestamp.max.year]) or stamps
    elif offset is not None and isinstance(offset, pd.offsets.Tick) and offset.nanos % DAY:
        return replace(blank, origin=int(stamps.ticks[0]), step=offset.nanos)
    stamps = replace(stamps, ticks=np.unique(stamps.ticks[:SAMPLE]))
    if len(stamps) == 1:
        return replace(blank, origin=int(stamps.ticks[0]))

    readings, grids = [stamps.ticks], list(_stepped(blank, stamps))
    fallback = grids[-1]
    if steady := _without_jitter(blank, stamps):
        readings, grids = (
            [steady.origin + steady.step * steady.positions(stamps)[0], *readings],
            [steady, *grids],
        )
    if stamps.kind == "instant":
        units = [unit for instants in readings for unit in _wall_grids(blank, instants, offset)]
        walls = [grid for unit in units for grid in _stepped(unit, stamps)]
        grids = [*walls, *grids]

    has_clock_change = bool(np.ptp(blank.wall(stamps.ticks) - stamps.ticks))

    def cost(grid: Timeline) -> float:
        positions, is_held = grid.positions(stamps)
        is_good = len(np.unique(positions[is_held])) >= HELD * len(stamps)
        is_plain = not grid.hours or (has_clock_change and len(grid.hours) <= FEW_A_DAY)
        return float(np.ptp(positions)) / (1 if is_plain else 1 - SAVED) if is_good else np.inf

    # Of equal grids the first wins, and the wall clock's come first.
    best = min(grids, key=cost)
    best = best if cost(best) < np.inf else fallback
    positions, is_held = best.positions(stamps)
    return best.starting_at(positions[is_held][0])
