"""From columns of text to dates. What could be read two ways is refused."""

import warnings
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .._time.stamps import COMPACT, compact_times, iso_times

QUARTER = r"(\d{4})[- /]?q([1-4])|q([1-4])[- /]?(\d{4})"
WEEK = r"(\d{4})-?w(\d\d?)"
MONTH = (
    "jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|jun[ei]?|jul[yi]?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
DATE = (
    r"\d{4}[-/]\d{1,2}(?:$|[-/]\d)|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:$|[^.\d])|\d{1,2}/\d{4}$"
    rf"|(?:.*[^a-z])?(?:{MONTH})[-/ .,]+\d|(?:{QUARTER}|{WEEK})$"
)
YEAR_FIRST = [f"%y{s}%m{s}%d{time}" for s in "/.-" for time in ("", " %H:%M", " %H:%M:%S")]
# A year of two digits is at most so many years ahead.
AHEAD = 20


class Doubt(ValueError):
    """A file can be read two ways, and an option settles which."""


def looks_dated(cells: Any) -> Any:
    return cells.str.match(DATE, case=False) & ~cells.str.fullmatch(r"\d{1,3}(?:\.\d{3})+(?:,\d+)?")


def joined(parts: dict[str, Any]) -> Any:
    """One column of text from those of a year, and of a quarter, a week, or a month and what follows."""
    year = parts["year"]
    if "month" not in parts or ("week" in parts and "day" not in parts):
        return (
            year + "-Q" + parts["quarter"].str.lstrip("Qq")
            if "week" not in parts
            else year + "-W" + parts["week"]
        )
    month, day, hour, minute = (
        parts.get(name, year.str[:0] + blank)
        for name, blank in (("month", ""), ("day", "1"), ("hour", "0"), ("minute", "0"))
    )
    named = pd.to_datetime(month.str[:3], format="%b", errors="coerce").dt.strftime("%m")
    month, day, hour, minute = (
        part.str.zfill(2) for part in (month.where(named.isna(), named), day, hour, minute)
    )
    return year + "-" + month + "-" + day + " " + hour + ":" + minute


def _as_dates(cells: Any, form: str, family: str | None = None) -> Any:
    if form == "ISO8601":
        return pd.Series(iso_times(pd.Index(cells), family), cells.index)
    dates = pd.to_datetime(cells, format=form, errors="coerce", utc="%z" in form or "%Z" in form)
    if "%y" not in form:
        return dates
    return dates.mask(dates.dt.year > pd.Timestamp.now().year + AHEAD, dates - pd.DateOffset(years=100))


def _forms(cells: Any, order: str | None) -> list[str]:
    """Those that the cells may have."""
    if cells.str.match(r"\d{4}\D").any():
        return ["ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "%Y/%m", "%Y %b", "%Y-%b", "%Y %B"]
    with warnings.catch_warnings(action="ignore"):  # that a guess went against `dayfirst`
        samples = cells.iloc[:: 1 + len(cells) // 40]
        forms = [
            form
            for cell in samples
            for first in (False, True)
            if (form := guess_datetime_format(cell, first))
        ]
    days = [f"%{a}{s}%{b}{s}%{y}" for s in "/.-" for a, b in ("dm", "md", "db") for y in "yY"]
    forms += [day + time for day in days for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")]

    if order == "ymd":
        return YEAR_FIRST

    def is_allowed(form: str) -> bool:
        if form.startswith("%m."):
            return order == "mdy"  # dates with dots are day first by custom
        has_order = form.startswith(("%m", "%d/%m", "%d-%m", "%d.%m")) and "%d" in form
        return not has_order or order in (None, "mdy" if form[1] == "m" else "dmy")

    months = ["%b-%y", "%b %y", "%b-%Y", "%b %Y", "%B %Y", "%m/%Y", "%m.%Y"]
    return [form for form in forms if is_allowed(form) and "%Y%m" not in form] + months


def _periodic(cells: Any) -> list[Any]:
    """The reading of quarters, weeks and compact dates, if the cells are such."""
    first = cells.iloc[:3].str
    if first.fullmatch(QUARTER, case=False).any():
        year, quarter, early, late = cells.str.lower().str.extract(f"^(?:{QUARTER})$").T.to_numpy()
        months = 3 * pd.Series(quarter).fillna(pd.Series(early)).astype(float) - 2
        years = pd.Series(year).fillna(pd.Series(late)).astype(float)
        return [
            pd.to_datetime({"year": years, "month": months, "day": 1}, errors="coerce").set_axis(cells.index)
        ]
    if first.fullmatch(WEEK, case=False).any():
        return [_as_dates(cells.str.replace(f"(?i)^{WEEK}$", r"\1-\2-1", regex=True), "%G-%V-%u")]
    return [pd.Series(compact_times(pd.Index(cells)), cells.index)] if first.fullmatch(COMPACT).any() else []


def _order_of(form: str) -> str | None:
    return None if "%d" not in form or "%m" not in form else {"%d": "dmy", "%m": "mdy"}.get(form[:2])


def to_dates(column: Any, order: str | None, habits: dict[str, str]) -> Any:
    """`order` is "dmy", "mdy" or "ymd", for dates that do not tell. The `habits` of earlier files settle it
    too."""
    codes, cells = pd.factorize(column)[0], column.drop_duplicates()

    def read(forms: list[str]) -> dict[str, Any]:
        likely = (form for form in dict.fromkeys(forms) if _as_dates(cells.iloc[:3], form).notna().any())
        return {form: _as_dates(cells, form, habits.get("family")) for form in likely}

    readings = dict(zip([""], _periodic(cells))) or read(_forms(cells, order))
    whole = {form: dates for form, dates in readings.items() if dates.notna().all()}
    if not whole:
        line = min((dates.isna() for dates in readings.values()), key=sum, default=cells.notna()).idxmax()
        raise ValueError(
            f"line {line}: {cells[line]!r} in column {column.name!r} is not a date like the others"
        )
    whole = {
        form: dates for form, dates in whole.items() if _order_of(form) == habits.get("dates", "")
    } or whole
    (form, dates), *others = whole.items()
    for _, other in others:
        for line in cells.index[other != dates][:1]:
            raise Doubt(
                f"line {line}: {cells[line]!r} may be day first or month first; "
                "pass --dates dmy or --dates mdy"
            )
    # Days that pass for years lie much further apart.
    for other in read(YEAR_FIRST).values() if "%y" in form and not order else ():
        if other.notna().all() and 2 * (other.max() - other.min()) < dates.max() - dates.min():
            raise Doubt(
                f"line {cells.index[0]}: {cells.iloc[0]!r} may be year first; pass --dates ymd or --dates dmy"
            )
    if found := _order_of(form) if not others else None:
        habits["dates"] = found
    return dates.iloc[codes].set_axis(column.index)
