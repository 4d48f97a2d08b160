"""Linear baselines. They have no bias term, and take the data as it is."""

from dataclasses import dataclass

from .._arrays import Array
from .base import DEFAULT, Filter


class LinearFilter(Filter):
    @property
    def coef_(self) -> Array:
        """A copy of each feature's weight; with several outputs a row for each, as in scikit-learn."""
        return super().coef_.T


@dataclass(eq=False, repr=False, kw_only=True)
class LMS(LinearFilter):
    """Least mean squares: `w += step_size * e * u`.

    step_size: η, above 0. It must be small beside `1 / |u|²`. None for a fifth of that on
        average, and never more than all of it, which is safe in any units.
    """

    _algorithm = "Lms"
    step_size: float | None = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class NLMS(LinearFilter):
    """Normalised least mean squares: `w += step_size * e * u / (regularization + |u|²)`.

    step_size: η, in (0, 2).
    regularization: ρ, at least 0. None for a fiftieth of the usual `|u|²`, which is safe in any units.
    """

    _algorithm = "Nlms"
    step_size: float = DEFAULT
    regularization: float | None = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class RLS(LinearFilter):
    """Recursive least squares, for up to 20,000 features. Silent or collinear inputs do it no harm.

    forgetting: λ, in (0, 1]. It remembers about `1 / (1 - λ)` samples.
    regularization: ρ, above 0. `P` starts at `I / ρ`.
    """

    _algorithm = "Rls"
    forgetting: float = DEFAULT
    regularization: float = DEFAULT
