"""The filter that needs no tuning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NoReturn

from .base import Filter


@dataclass(eq=False, repr=False)
class AutoFilter(Filter):
    """The last value, linear filters and kernel trackers, mixed by their recent error.

    It takes raw data of up to 1000 features, in bounded time and memory. Some members compare a
    sample with the one before, so `predict` treats each row as the next of the stream.

    >>> import rkaf
    >>> f = rkaf.AutoFilter().fit(*rkaf.datasets.embed(rkaf.datasets.mackey_glass(1000), 7))
    >>> next(iter(f.weights_)).startswith("kernel")
    True
    """

    _algorithm = "Auto"

    @property
    def weights_(self) -> dict[str, float]:
        """Each member's present share of the prediction, greatest first."""
        return dict(sorted(self._model.member_weights(), key=lambda item: -item[1]))

    @property
    def coef_(self) -> NoReturn:
        raise AttributeError("an AutoFilter has no coefficients of its own; see weights_")
