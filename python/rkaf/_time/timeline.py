"""A series' steps as a regular grid, so that a missing date is a gap and never a shift in time."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .stamps import DAY, HOUR, Mask, Stamps, Ticks

# The units that follow the wall clock.
WALL_UNITS = ("day", "weekday", "month", "offset")
# A time may be off its step by one part in so many of a step, and a date by at most an hour.
JITTER = 10
# Up to so many readings a day may follow the wall clock.
FEW_A_DAY = 8
WORKING_WEEK = "1111100"


@dataclass(frozen=True)
class Timeline:
    """Step `i` of a series is at the tick `origin + i * step`.

    unit: what a tick is: that of `Stamps`, or a "day", a "month", an opening time on a "weekday", or a day on
        which a pandas "offset" falls.
    step: 0 while there has been only one label.
    frequency: a period's, or that offset.
    day, clock: the day of the month (31 for the last), and the nanoseconds after midnight.
    weekmask, holidays: the weekdays that count, from Monday, and the days since 1970 that do not.
    hours: the times of a weekday, in nanoseconds after `clock`.
    anchor: the day since 1970 of an offset's tick 0.
    """

    unit: str
    name: str | None = None
    zone: str | None = None
    frequency: str | None = None
    day: int = 1
    clock: int = 0
    origin: int = 0
    step: int = 0
    weekmask: str = WORKING_WEEK
    holidays: list[int] | None = None
    hours: list[int] | None = None
    anchor: int = 0

    def fields(self) -> dict[str, Any]:
        return asdict(self)

    def stamps(self, ticks: Ticks) -> Stamps:
        kind = "instant" if self.unit in WALL_UNITS else self.unit
        return Stamps(kind, ticks, self.name, self.zone, self.frequency if kind == "period" else None)

    @property
    def family(self) -> str:
        return self.stamps(np.zeros(0, np.int64)).family

    def wall(self, instants: Ticks) -> Ticks:
        """The wall clock at these instants."""
        return np.asarray(self.stamps(instants).index().tz_localize(None).asi8) if self.zone else instants

    def _business(self) -> Any:
        return np.busdaycalendar(self.weekmask, np.array(self.holidays or [], "M8[D]"))

    def _offset_days(self, **ends: Any) -> Ticks:
        return np.asarray(
            pd.date_range(**ends, freq=self.frequency, unit="s").to_numpy("M8[D]").view(np.int64)
        )

    def _count(self, days: Ticks) -> Ticks:
        """For days on the grid, the inverse of `_days`."""
        dates = days.view("M8[D]")
        if self.unit == "weekday":
            return np.asarray(np.busday_count("1970-01-01", dates, busdaycal=self._business()))
        if self.unit == "offset":
            first, last = np.array([days.min(initial=self.anchor), days.max(initial=self.anchor)], "M8[D]")
            grid = self._offset_days(start=first, end=last)
            return np.searchsorted(grid, days) - np.searchsorted(grid, self.anchor)
        return dates.astype("M8[M]").view(np.int64) if self.unit == "month" else days

    def _days(self, counts: Ticks) -> Ticks:
        if self.unit == "weekday":
            return np.busday_offset("1970-01-01", counts, "forward", busdaycal=self._business()).view(
                np.int64
            )
        if self.unit == "offset":
            anchor, back = np.datetime64(self.anchor, "D"), -counts.min(initial=0)
            before = self._offset_days(end=anchor, periods=back + 1)[:-1]
            return np.asarray(
                np.r_[before, self._offset_days(start=anchor, periods=counts.max(initial=0) + 1)][
                    back + counts
                ]
            )
        if self.unit == "month":
            first, following = (
                months.view("M8[M]").astype("M8[D]").view(np.int64) for months in (counts, counts + 1)
            )
            return np.asarray(np.minimum(first + self.day - 1, following - 1))
        return counts

    def ticks(self, stamps: Stamps) -> tuple[Ticks, Mask]:
        """Each time in this unit, and whether it has a tick."""
        if self.unit not in WALL_UNITS:
            return stamps.ticks, np.ones(len(stamps), bool)
        hours = np.array(self.hours or [0])
        tolerance = min(int(np.diff(hours, append=DAY).min()) // JITTER, HOUR)
        days, within = np.divmod(self.wall(stamps.ticks) - self.clock + tolerance, DAY)
        counts, slots = self._count(days), np.searchsorted(hours, within, "right") - 1
        return counts * len(hours) + slots, (self._days(counts) == days) & (
            within - hours[slots] <= 2 * tolerance
        )

    def positions(self, stamps: Stamps) -> tuple[Ticks, Mask]:
        """The nearest step to each time, and whether it is near enough."""
        if stamps.family != (family := self.family):
            raise ValueError(f"the times are of another kind than before: {stamps.family}, and not {family}")
        (ticks, has_tick), step = self.ticks(stamps), self.step or 1
        tolerance = 0 if self.unit in (*WALL_UNITS, "period") else step // JITTER
        if self.unit == "instant":
            tolerance = HOUR if self.zone and step * FEW_A_DAY >= DAY else min(tolerance, HOUR)
        positions, rest = np.divmod(ticks - self.origin + tolerance, step)
        return positions, has_tick & (rest <= 2 * tolerance)

    def labels(self, positions: Any) -> Any:
        """The index of these steps."""
        if not self.step and self.unit not in ("number", "period") and np.any(positions):
            raise ValueError("one date does not tell the step; give the index a freq, or more dates")
        ticks = self.origin + (self.step or 1) * np.asarray(positions, np.int64)
        if self.unit not in WALL_UNITS:
            return self.stamps(ticks).index()
        hours = np.array(self.hours or [0])
        counts, slots = np.divmod(ticks, len(hours))
        # Microseconds reach further than nanoseconds do.
        wall = self._days(counts) * (DAY // 1000) + (self.clock + hours[slots]) // 1000
        index = pd.DatetimeIndex(wall.view("M8[us]"), name=self.name)
        return index.tz_localize(self.zone, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")

    def starting_at(self, position: int) -> Timeline:
        """The same grid, on which this position is step 0."""
        return replace(self, origin=self.origin + int(position) * (self.step or 1))
