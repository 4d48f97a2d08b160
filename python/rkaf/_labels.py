"""What a file says of a model's data, as JSON: the names of its inputs, its timeline, and its table."""

import json
from collections.abc import Callable
from typing import Any


def _is_text(value: object) -> bool:
    return isinstance(value, str | None)


def _is_between(low: int, high: int) -> Callable[[object], bool]:
    return lambda value: type(value) is int and low <= value <= high


_is_tick = _is_between(-(2**63), 2**63 - 1)

# The fields of `Timeline`, checked here because loading must not need pandas.
_TIMELINE: dict[str, Callable[[Any], bool]] = {
    "unit": lambda unit: (
        unit in ("number", "period", "instant", "duration", "fraction", "day", "weekday", "month", "offset")
    ),
    "name": _is_text,
    "zone": _is_text,
    "frequency": _is_text,
    "day": _is_between(1, 31),
    "clock": _is_between(0, 86_400 * 10**9),
    "origin": _is_tick,
    "step": _is_between(0, 2**63 - 1),
    "weekmask": lambda mask: len(mask) == 7 and set(mask) | {"0"} == {"0", "1"},
    "holidays": lambda days: all(map(_is_between(-(10**6), 10**6), days or [])),
    "hours": lambda hours: (
        hours is None
        or (
            hours[:1] == [0]
            and hours == sorted(set(hours))
            and all(map(_is_between(0, 86_400 * 10**9 - 1), hours))
        )
    ),
    "anchor": _is_between(-(10**6), 10**6),
}


# The fields of `Layout`.
_TABLE: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(["key", "time", "target", "family"], _is_text),
    "features": lambda names: isinstance(names, list) and all(map(_is_text, names)),
    "categories": lambda columns: all(
        isinstance(slots, list) and all(map(_is_text, slots)) for slots in columns.values()
    ),
    "backend": lambda backend: isinstance(backend, str),
    "dates": lambda dates: isinstance(dates, bool),
}


def _is_early(early: Any) -> bool:
    """Whether these are a young forecaster's first rows."""
    rows = [isinstance(value, float) for row in early["rows"] for value in row]
    return _is_tick(early["steps"]) and all(map(_is_tick, early["ticks"])) and all(rows)


def parse(text: str) -> dict[str, Any]:
    return dict(json.loads(text)) if text else {}


def check(text: str) -> None:
    """Refuse labels that no model could have written."""
    try:
        labels = parse(text)
        timeline, table = labels.get("timeline"), labels.get("table")
        count, digest = labels.get("rows", [0, ""])
        is_sound = (
            _is_between(0, 2**63 - 1)(count)
            and _is_text(digest)
            and _is_tick(labels.get("stray", 0))
            and ("early" not in labels or _is_early(labels["early"]))
            and all(map(_is_text, labels.get("habits", {}).values()))
            and isinstance(labels.get("names"), list | None)
            and (
                table is None
                or (table.keys() == _TABLE.keys() and all(_TABLE[key](table[key]) for key in table))
            )
            and (
                timeline is None
                or (
                    "unit" in timeline
                    and timeline.keys() <= _TIMELINE.keys()
                    and all(_TIMELINE[key](timeline[key]) for key in timeline)
                    and (
                        timeline["unit"] not in ("period", "offset") or timeline.get("frequency") is not None
                    )
                )
            )
        )
    except ValueError, TypeError, AttributeError, KeyError, RecursionError:
        is_sound = False
    if not is_sound:
        raise ValueError("the saved model is corrupt: the labels of its series are malformed")
