"""Where new times fall among a series' steps."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .inference import FILLED, infer
from .stamps import MISSING, Mask, Stamps, Ticks, stamps_of
from .timeline import Timeline

# Times may leave out this many steps, and a hundred more for each of them.
MAX_MISSING = 100_000
# With fewer times than this, or with many gaps, a series takes the step of the others in its table.
FEW = 8


def most_missing(times: int) -> int:
    return MAX_MISSING + 100 * times


def locate(
    known: Timeline | None, seen: int, stamps: Stamps, usual: Callable[[], Timeline | None] = lambda: None
) -> tuple[Timeline, Ticks, Mask]:
    """The timeline; each time's place after the `seen` steps; and whether it is on the grid."""
    if known is None or (not known.step and seen == 1):
        evidence, first = stamps, seen
        if known:
            known.positions(stamps)
            evidence, first = (
                replace(stamps, ticks=np.r_[known.origin, stamps.ticks[stamps.ticks > known.origin]]),
                0,
            )
        known = infer(evidence)
        positions, is_held = known.positions(evidence)
        slots = max(int(np.ptp(positions)) + 1, len(evidence))
        is_sure = len(evidence) >= FEW and is_held.sum() >= FILLED * slots
        if not is_sure and (others := usual()) and (found := others.positions(evidence))[1].all():
            known = others.starting_at(found[0][0])
        elif len(evidence) >= FEW and is_held.mean() < 0.5:
            # Times that keep to no steps must not be learned in part.
            return known, np.zeros(len(stamps), np.int64), np.zeros(len(stamps), bool)
        known = known.starting_at(-first)
    positions, is_held = known.positions(stamps)
    return known, positions - seen, is_held


def _is_plain(index: Any) -> bool:
    """Whether it only counts the rows."""
    return isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)


def place(known: Timeline | None, seen: int, index: Any) -> tuple[Timeline, Ticks]:
    """`locate` for an index, every label of which must be a new step."""
    if _is_plain(index) or (stamps := stamps_of(index, known.family if known else None)) is None:
        return known or Timeline("number", step=1), np.arange(len(index))
    for row in np.flatnonzero(stamps.ticks == MISSING)[:1]:
        raise ValueError(f"the index has no label at row {row} that is a time")
    for row in np.flatnonzero(np.diff(stamps.ticks) <= 0)[:1] + 1:
        problem = "repeats" if stamps.ticks[row] == stamps.ticks[row - 1] else "goes back to"
        raise ValueError(f"the index must increase, but at row {row} it {problem} {index[row]}")
    timeline, offsets, is_held = locate(known, seen, stamps)
    if not is_held.any() and known is None:
        raise ValueError("the index keeps to no steps; resample it to even ones")
    for row in np.flatnonzero(~is_held | np.r_[False, np.diff(offsets) == 0])[:1]:
        first, second = timeline.labels([0, 1])
        raise ValueError(
            f"{index[row]} is off the series' steps, which go {first}, {second}; resample it to even steps"
        )
    if offsets[0] < 0:
        raise ValueError(
            f"the index starts at {index[0]}, but the series has reached {timeline.labels([seen - 1])[0]}"
        )
    if (missing := offsets[-1] + 1 - len(index)) > most_missing(len(index)):
        raise ValueError(
            f"the index leaves out {missing} steps between {len(index)} values; resample it to even steps"
        )
    return timeline, offsets


def rows_for(timeline: Timeline, seen: int, steps: int, stamps: Stamps) -> Ticks:
    """The place among these times of each of the next `steps`."""
    rows, timed = np.full(steps, -1), np.flatnonzero(stamps.ticks != MISSING)
    positions, is_held = timeline.positions(stamps[timed])
    is_wanted = is_held & (positions >= seen) & (positions < seen + steps)
    rows[positions[is_wanted] - seen] = timed[is_wanted]
    for step in np.flatnonzero(rows < 0)[:1]:
        raise ValueError(f"exog has no row for {timeline.labels([seen + step])[0]}")
    return rows


def future_rows(timeline: Timeline, seen: int, steps: int, index: Any) -> Any:
    """The rows of an index for the next `steps`. One without dates may be taken as it comes."""
    stamps = None if _is_plain(index) else stamps_of(index, timeline.family)
    is_counted = stamps and "number" in (stamps.kind, timeline.unit) and len(index) == steps
    return slice(None) if stamps is None or is_counted else rows_for(timeline, seen, steps, stamps)
