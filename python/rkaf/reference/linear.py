"""The linear filters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats
from .base import Filter


@dataclass(eq=False)
class LinearFilter(Filter):
    def _start(self, features: int, outputs: int) -> None:
        self.w: Array = np.zeros((features, outputs))
        self.energies: list[float] = []

    def _mean_energy(self, x: Floats) -> float:
        """Takes an input other than 0. The mean of `|u|²` weighs the n-th by n(n + 1)(n + 2)."""
        n = np.arange(1.0, len(self.energies) + 2)
        weights = n * (n + 1) * (n + 2)
        most = 100 * np.average(self.energies, weights=weights[:-1]) if self.energies else np.inf
        self.energies.append(min(float(x @ x), float(most)))
        return float(np.average(self.energies, weights=weights))

    def _predict(self, x: Floats) -> Array:
        return x @ self.w

    @property
    def coef_(self) -> Array:
        return self._per_output(self.w)


@dataclass(eq=False, kw_only=True)
class LMS(LinearFilter):
    step_size: float | None = None

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        if x.any():
            step = self.step_size or min(0.2 / self._mean_energy(x), 1 / float(x @ x))
            self.w += step * np.outer(x, error)


@dataclass(eq=False, kw_only=True)
class NLMS(LinearFilter):
    step_size: float = 0.5
    regularization: float | None = None

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        if x.any():
            ridge = 0.02 * self._mean_energy(x) if self.regularization is None else self.regularization
            self.w += self.step_size * np.outer(x, error) / (ridge + x @ x)


@dataclass(eq=False, kw_only=True)
class RLS(LinearFilter):
    """Exponentially weighted ridge regression, solved afresh at each step."""

    forgetting: float = 0.999
    regularization: float = 0.01

    def _start(self, features: int, outputs: int) -> None:
        super()._start(features, outputs)
        self.normal: Array = self.regularization * np.eye(features)
        self.moments: Array = np.zeros((features, outputs))

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        self.normal = self.forgetting * self.normal + np.outer(x, x)
        self.moments = self.forgetting * self.moments + np.outer(x, y)
        self.w = np.linalg.lstsq(self.normal, self.moments, rcond=None)[0]
