"""What a forecaster's file says of its series, as JSON: the names of its inputs, and its timeline."""

import json
from collections.abc import Callable
from typing import Any


def _is_text(value: object) -> bool:
    return isinstance(value, str | None)


def _is_between(low: int, high: int) -> Callable[[object], bool]:
    return lambda value: type(value) is int and low <= value <= high


# The fields of `Timeline`, checked here because loading must not need pandas.
_TIMELINE: dict[str, Callable[[Any], bool]] = {
    "unit": lambda unit: unit in ("number", "period", "instant", "duration", "fraction", "day", "weekday", "month", "offset"),
    "name": _is_text,
    "zone": _is_text,
    "frequency": _is_text,
    "day": _is_between(1, 31),
    "clock": _is_between(0, 86_400 * 10**9),
    "origin": _is_between(-(2**63), 2**63 - 1),
    "step": _is_between(0, 2**63 - 1),
    "weekmask": lambda mask: len(mask) == 7 and set(mask) | {"0"} == {"0", "1"},
    "holidays": lambda days: all(map(_is_between(-(10**6), 10**6), days or [])),
    "hours": lambda hours: hours is None or (hours[:1] == [0] and hours == sorted(set(hours)) and all(map(_is_between(0, 86_400 * 10**9 - 1), hours))),
    "anchor": _is_between(-(10**6), 10**6),
}


def parse(text: str) -> dict[str, Any]:
    return dict(json.loads(text)) if text else {}


def check(text: str) -> None:
    """Refuse labels that no forecaster could have written."""
    try:
        labels = parse(text)
        timeline = labels.get("timeline")
        is_sound = isinstance(labels.get("names"), list | None) and (
            timeline is None
            or (
                "unit" in timeline and timeline.keys() <= _TIMELINE.keys()
                and all(_TIMELINE[key](timeline[key]) for key in timeline)
                and (timeline["unit"] not in ("period", "offset") or timeline.get("frequency") is not None)
            )
        )
    except ValueError, TypeError, AttributeError, RecursionError:
        is_sound = False
    if not is_sound:
        raise ValueError("the saved model is corrupt: the labels of its series are malformed")
