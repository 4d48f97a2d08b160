"""Times of any type as whole numbers."""

import datetime
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ticks = NDArray[np.int64]
Mask = NDArray[np.bool_]
SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# The tick of a time that is missing.
MISSING = np.iinfo(np.int64).min
COMPACT = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d(?:[0-2]\d)?)?"


@dataclass(frozen=True)
class Stamps:
    """kind: what a tick is: "number", "period", or a nanosecond of an "instant" (since 1970, in UTC if there
        is a zone) or of a "duration". Numbers that need not be whole are a "fraction", in billionths.
    frequency: a period's.
    offset: the pandas offset that the times came with.
    """

    kind: str
    ticks: Ticks
    name: str | None = None
    zone: str | None = None
    frequency: str | None = None
    offset: Any = None

    def __getitem__(self, rows: Any) -> Stamps:
        return replace(self, ticks=self.ticks[rows], offset=None)

    def __len__(self) -> int:
        return len(self.ticks)

    @property
    def family(self) -> str:
        """Times can be compared within one family."""
        return self.kind + " with a zone" * bool(self.zone) + f" of {self.frequency}" * bool(self.frequency)

    def index(self) -> Any:
        if self.kind == "period":
            periods = pd.arrays.PeriodArray(self.ticks, dtype=f"period[{self.frequency}]")
            return pd.PeriodIndex(periods, name=self.name)
        if self.kind == "instant":
            index = pd.DatetimeIndex(self.ticks.view("M8[ns]"), name=self.name)
            return index.tz_localize("UTC").tz_convert(self.zone) if self.zone else index
        values = {"duration": self.ticks.view("m8[ns]"), "fraction": self.ticks / SECOND}
        return pd.Index(values.get(self.kind, self.ticks), name=self.name)


def _zone_name(zone: Any) -> str | None:
    """A name from which pandas makes the same zone."""
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    path = getattr(zone, "_filename", None)
    return f"dateutil/{path.rpartition('zoneinfo/')[2]}" if path else str(zone)


def iso_times(index: Any, family: str | None) -> Any:
    """From dates or ISO text, with NaT for what is neither. Earlier times may have had a `family`."""
    known = index.dropna().unique().astype(str)
    offsets = known.str.extract(r":\d\d(?:\.\d+)? ?(Z|UTC|[-+]\d\d:?\d\d)$", expand=False)
    is_local = offsets.str.contains("[1-9]", na=False).any()
    # Days at one local time are the wall clock's, whatever summer time does to the offset.
    is_daily = len(known) > 1 and known.str[10:19].nunique() == 1
    if is_local and (family == "instant" if family else is_daily):
        return pd.to_datetime(index.astype(str).str[:19], format="ISO8601", errors="coerce")
    # Otherwise only UTC holds all the offsets.
    return pd.to_datetime(index, format="ISO8601", errors="coerce", utc=offsets.nunique(dropna=False) > 1)


def compact_times(index: Any) -> Any:
    """From numbers such as 202412, 20241231 and 2024123123, with NaT for any other."""
    codes, numbers = pd.factorize(index)
    text = numbers.astype(str)
    form = {6: "%Y%m", 8: "%Y%m%d"}.get(len(text[0]), "%Y%m%d%H")
    times = pd.to_datetime(text.where(text.str.fullmatch(COMPACT)), format=form, errors="coerce")
    return times.take(codes, allow_fill=True, fill_value=pd.NaT).rename(index.name)


def _is_compact(index: Any, family: str | None) -> bool:
    """Whether whole numbers are dates. A few from 200001 on are likelier a count."""
    if index.dtype.kind not in "iu" or family not in (None, "instant") or not index.notna().any():
        return False
    ends = pd.Index([index.min(), index.max()]).astype(str)
    is_told = family == "instant" or len(ends[0]) > 6 or ends[1][2:4] != "00"
    return bool(is_told and ends.str.fullmatch(COMPACT).all() and compact_times(index.dropna()).notna().all())


def _plain(index: Any, family: str | None) -> Any:
    """An index of objects, text, categories or Arrow times, in NumPy's types if it has any."""
    if isinstance(index.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        index = pd.Index(index.to_numpy(object), name=index.name).infer_objects()
    if _is_compact(index, family):
        return compact_times(index)
    if index.inferred_type not in ("string", "date", "datetime"):
        return index.infer_objects()
    is_iso = index.dropna().unique().astype(str).str.match(r"\d{4}-\d\d")
    return iso_times(index, family) if 2 * is_iso.sum() > len(is_iso) else index


def stamps_of(index: Any, family: str | None = None) -> Stamps | None:
    """`None` if the labels are no times. The `family` of earlier ones settles what could be read two ways."""
    if isinstance(index, pd.MultiIndex):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        moving = [level for level in levels if level.nunique() > 1] or levels[-1:]
        if len(moving) > 1:
            raise ValueError(f"the index has {index.nlevels} levels; for several series use a Fleet")
        (index,) = moving
    index = _plain(index, family)
    name = None if index.name is None else str(index.name)
    if isinstance(index, pd.PeriodIndex):
        return Stamps("period", index.asi8, name, frequency=index.freqstr)
    if isinstance(index, pd.DatetimeIndex):
        return Stamps("instant", index.as_unit("ns").asi8, name, _zone_name(index.tz), offset=index.freq)
    if isinstance(index, pd.TimedeltaIndex):
        return Stamps("duration", index.as_unit("ns").asi8, name)
    if index.dtype.kind in "iu":
        return Stamps("number", index.to_numpy(np.int64, na_value=MISSING), name)
    if index.dtype.kind != "f":
        return None
    numbers = index.to_numpy(float, na_value=np.nan)
    is_known = np.isfinite(numbers)
    # Large numbers, such as milliseconds since 1970, have no room for billionths.
    is_small = (abs(numbers[is_known]) < np.iinfo(np.int64).max / SECOND).all()
    ticks = np.clip(np.where(is_known, numbers, 0) * (SECOND if is_small else 1), -9e18, 9e18)
    return Stamps(
        "fraction" if is_small else "number",
        np.where(is_known, ticks.round().astype(np.int64), MISSING),
        name,
    )
