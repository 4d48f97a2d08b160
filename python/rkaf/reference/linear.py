"""The linear filters."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats
from .base import Filter


@dataclass(eq=False)
class LinearFilter(Filter):
    def _start(self, features: int, outputs: int) -> None:
        self.w: Array = np.zeros((features, outputs))
        self.usual, self.recent, self.heard = np.zeros(2), np.zeros(2), 0

    def _loudness(self, x: Floats, y: Floats) -> float:
        """Takes a sample whose input is not 0, and returns the energy that the defaults go by."""
        self.heard += 1
        energies, gain = np.array([x @ x, y @ y]), 4 / (self.heard + 3)
        if self.heard == 2:
            self.usual = np.minimum(self.usual, 100 * energies)
        energies = np.where(self.usual > 0, np.minimum(energies, 100 * self.usual), energies)
        self.usual += gain * (energies - self.usual)
        self.recent += max(gain, 1 / 8) * (energies - self.recent)
        inputs, targets = self.recent / np.where(self.usual > 0, self.usual, 1)
        excess = max(targets / min(inputs, x @ x / self.usual[0]), 1)
        return float(self.usual[0] * min(inputs * excess**3, 1))

    def _predict(self, x: Floats) -> Array:
        return np.asarray(x @ self.w)

    @property
    def coef_(self) -> Array:
        return self._per_output(self.w).T


@dataclass(eq=False, kw_only=True)
class LMS(LinearFilter):
    step_size: float | None = None

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        if x.any():
            step = self.step_size or min(0.2 / self._loudness(x, y), 1 / float(x @ x))
            self.w += step * np.outer(x, error)


@dataclass(eq=False, kw_only=True)
class NLMS(LinearFilter):
    step_size: float = 0.5
    regularization: float | None = None

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        if x.any():
            ridge = 0.02 * self._loudness(x, y) if self.regularization is None else self.regularization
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
