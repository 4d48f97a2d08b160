"""The filter that needs no tuning."""

from dataclasses import dataclass
from typing import NoReturn

from .._arrays import Floats
from .uncertain import UncertainFilter


@dataclass(eq=False, repr=False, kw_only=True)
class AutoFilter(UncertainFilter):
    """Nearest-neighbour Gaussian processes that learn their own metric, a kernel filter and a linear one.

    They are blended by their recent errors. It takes raw data of up to 1000 features. `update`, `run`
    and `predict_one` take a row as the next of the stream, and so also use recency and the last target.

    max_centers: how many of the latest rows it stores; None for 32,768, or fewer past 15 features.

    >>> import numpy as np, rkaf
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> f = rkaf.AutoFilter().fit(X, np.sin(3 * X[:, 2]))
    >>> f.relevance_.round(1).tolist()
    [0.0, 0.0, 1.0, 0.0]
    """

    _algorithm = "Auto"
    max_centers: int | None = None

    @property
    def weights_(self) -> dict[str, float]:
        """Each member's share of the prediction for the next sample, greatest first."""
        return dict(sorted(self._model.member_weights(), key=lambda item: -item[1]))

    @property
    def relevance_(self) -> Floats:
        """Each feature's share in what was learned: how far `predict` moves when that one is shuffled."""
        self._fitted_columns()
        return self._core.relevance()

    @property
    def n_centers_(self) -> int:
        """The number of rows stored."""
        return int(self._model.n_centers())

    @property
    def coef_(self) -> NoReturn:
        raise AttributeError("an AutoFilter has no coefficients of its own; see relevance_ and weights_")
