"""A pandas index as a regular grid, so that a missing date is a gap and never a shift in time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ticks = NDArray[np.int64]
DAY = 86_400 * 10**9
# An index may leave out this many steps, and a hundred more for each that it has.
MAX_MISSING = 100_000


@dataclass(frozen=True)
class Timeline:
    """Step `i` of a series is at the tick `origin + i * step`.

    unit: what a tick is: "number", "period", "instant" (a nanosecond), "day", "weekday" or "month".
        The last three follow the wall clock.
    step: 0 while there has been only one label.
    frequency: a period's.
    day, clock: the day of the month (31 for the last), and the nanoseconds after midnight.
    """

    unit: str
    name: str | None = None
    zone: str | None = None
    frequency: str | None = None
    day: int = 1
    clock: int = 0
    origin: int = 0
    step: int = 0

    def _ticks(self, index: Any) -> Ticks:
        if self.unit == "number":
            return np.asarray(index, np.int64)
        if self.unit in ("period", "instant"):
            return np.asarray(index.asi8 if self.unit == "period" else index.as_unit("ns").asi8)
        wall = (index.tz_convert(self.zone).tz_localize(None) if self.zone else index).to_numpy()
        if self.unit == "weekday":
            return np.asarray(np.busday_count("1970-01-01", wall.astype("M8[D]")))
        return np.asarray(wall.astype("M8[M]" if self.unit == "month" else "M8[D]").astype(np.int64))

    def _labels(self, ticks: Ticks) -> Any:
        if self.unit == "number":
            return pd.Index(ticks, name=self.name)
        if self.unit == "period":
            return pd.PeriodIndex(
                pd.arrays.PeriodArray(ticks, dtype=f"period[{self.frequency}]"), name=self.name
            )
        if self.unit == "instant":
            index = pd.DatetimeIndex(ticks.astype("M8[ns]"), name=self.name)
            return index.tz_localize("UTC").tz_convert(self.zone) if self.zone else index
        days = (
            np.busday_offset(np.datetime64(0, "D"), ticks)
            if self.unit == "weekday"
            else ticks.astype("M8[D]")
        )
        if self.unit == "month":
            first, following = (months.astype("M8[M]").astype("M8[D]") for months in (ticks, ticks + 1))
            days = np.minimum(first + np.timedelta64(self.day - 1, "D"), following - np.timedelta64(1, "D"))
        index = pd.DatetimeIndex(days.astype("M8[us]"), name=self.name) + pd.Timedelta(
            microseconds=self.clock // 1000
        )
        return index.tz_localize(self.zone, ambiguous=np.ones(len(index), bool), nonexistent="shift_forward")

    def labels(self, positions: Any) -> Any:
        """The index of these steps."""
        if not self.step and self.unit == "instant" and np.any(positions):
            raise ValueError("one date does not tell the step; give the index a freq, or more dates")
        return self._labels(self.origin + (self.step or 1) * np.asarray(positions, np.int64))

    def positions(self, index: Any) -> Ticks:
        """The steps of these labels, which must lie on the grid."""
        kind = _kind(index)
        if kind != (self.unit if self.unit in ("number", "period") else "instant") or bool(self.zone) != bool(
            getattr(index, "tz", None)
        ):
            raise ValueError(f"the index is of another kind than before, such as {self.labels([0])[0]}")
        positions = (self._ticks(index) - self.origin) // (self.step or 1)
        for stray in index[self.labels(positions) != index][:1]:
            first, second = self.labels([0, 1])
            raise ValueError(
                f"{stray} is off the series' steps, which go {first}, {second}; resample it to even steps"
            )
        return positions


def _kind(index: Any) -> str | None:
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return "instant" if isinstance(index, pd.DatetimeIndex) else "period"
    return "number" if pd.api.types.is_integer_dtype(index) else None


def _infer(index: Any, kind: str, first_position: int) -> Timeline:
    """The coarsest grid that holds the labels."""
    timeline = Timeline(kind, None if index.name is None else str(index.name))
    if kind == "period":
        timeline = replace(timeline, frequency=index.freqstr, step=index.freq.n)
    elif kind == "instant":
        if len(index) < 3 and index.freq is not None:
            index = pd.date_range(index[0], periods=9, freq=index.freq)
        wall = index.tz_localize(None)
        clocks = (wall - wall.normalize()).as_unit("ns").asi8
        timeline = replace(timeline, zone=index.tz and str(index.tz), clock=int(clocks[0]))
        if len(index) > 1 and np.ptp(clocks) == 0:
            day = 31 if wall.is_month_end.all() else int(wall.day.max())
            is_monthly = (wall.day == np.minimum(day, wall.days_in_month)).all()
            skips_weekends = (
                wall.day_of_week.max() < 5
                and (wall[-1] - wall[0]).days >= 14
                and wall.day_of_week.nunique() == 5
            )
            is_working_week = index.freqstr == "B" or (
                skips_weekends and np.diff(wall.as_unit("ns").asi8).min() == DAY
            )
            timeline = replace(
                timeline, unit="month" if is_monthly else "weekday" if is_working_week else "day", day=day
            )
    ticks = timeline._ticks(index)
    step = timeline.step or (int(np.diff(ticks).min()) if len(ticks) > 1 else 0)
    return replace(timeline, origin=int(ticks[0]) - first_position * (step or 1), step=step)


def place(known: Timeline | None, seen: int, index: Any) -> tuple[Timeline, Ticks]:
    """The timeline, and where each label falls among the steps after the `seen` ones."""
    kind = _kind(index)
    if kind is None or (isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)):
        return known or Timeline("number", step=1), np.arange(len(index))
    if index.hasnans:
        raise ValueError(f"the index has no label at row {np.argmax(index.isna())}")
    for row in np.flatnonzero(index[1:] <= index[:-1])[:1]:
        problem = "repeats" if index[row + 1] == index[row] else "goes back to"
        raise ValueError(f"the index must increase, but at row {row + 1} it {problem} {index[row + 1]}")
    if (
        known
        and not known.step
        and seen == 1
        and kind == known.unit
        and index[0] > (first := known.labels([0]))[0]
    ):
        known = _infer(first.append(index), kind, 0)
    timeline = known or _infer(index, kind, seen)
    offsets = timeline.positions(index) - seen
    if offsets[0] < 0:
        raise ValueError(
            f"the index starts at {index[0]}, but the series has reached {timeline.labels([seen - 1])[0]}"
        )
    if (missing := offsets[-1] + 1 - len(index)) > MAX_MISSING + 100 * len(index):
        raise ValueError(
            f"the index leaves out {missing} steps between {len(index)} values; resample it to even steps"
        )
    return timeline, offsets
