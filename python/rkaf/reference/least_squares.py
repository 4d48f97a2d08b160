"""Kernel least squares, by solving each step's equations directly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import inv, solve
from numpy.typing import ArrayLike

from .._arrays import Array, Floats, read_inputs
from .base import KernelFilter
from .kernels import evaluate, gram
from .klms import Quantized


@dataclass(eq=False, kw_only=True)
class LeastSquares(KernelFilter):
    @property
    def _budget(self) -> int:
        return self.max_centers or type(self).max_centers or 0

    def _gram(self) -> Array:
        return gram(self._kernels()[0], self.c, self.c)

    def _own(self, x: Floats) -> float:
        return float(evaluate(self._kernels()[0], x, x))

    def _left_out_errors(self, matrix: Floats) -> Array:
        return np.asarray(np.linalg.norm(self.h[:, 0], axis=1) / np.diag(inv(matrix)))


@dataclass(eq=False, kw_only=True)
class KRLS(LeastSquares):
    """Least squares for the function's values at the centres, from each sample's expansion in them."""

    max_centers: int | None = 500
    ald_threshold: float | None = None

    def _start(self, features: int, outputs: int) -> None:
        super()._start(features, outputs)
        self.normal: Array = np.zeros((0, 0))
        self.moments: Array = np.zeros((0, outputs))

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        k = self._values(x)[:, 0]
        b = solve(self._gram(), k)
        threshold = 0.01 if self.ald_threshold is None else self.ald_threshold
        if len(k) < self._budget and self._own(x) - k @ b > (threshold if len(k) else 0):
            self._append(x)
            self.normal, self.moments = np.pad(self.normal, (0, 1)), np.pad(self.moments, ((0, 1), (0, 0)))
            b = np.append(0 * b, 1.0)
        self.normal += np.outer(b, b)
        self.moments += np.outer(b, y)
        self.h[:, 0] = solve(self._gram(), solve(self.normal, self.moments))


@dataclass(eq=False, kw_only=True)
class Ridge(LeastSquares):
    max_centers: int | None = 200
    regularization: float = 0.01

    def _start(self, features: int, outputs: int) -> None:
        super()._start(features, outputs)
        self.targets: list[list[Floats]] = []

    def _place(self, x: Floats) -> int:
        return self._append(x)

    def _victim(self, matrix: Floats) -> int:
        return int(self._left_out_errors(matrix).argmin())

    def _solve(self) -> Array:
        matrix = self._gram() + np.diag([self.regularization / len(group) for group in self.targets])
        self.h[:, 0] = solve(matrix, [np.mean(group, axis=0) for group in self.targets])
        return np.asarray(matrix)

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        j = self._place(x)
        self.targets += [[] for _ in range(len(self.targets), len(self.c))]
        self.targets[j].append(y.copy())
        self.last_used[j] = self.n_samples_seen_
        matrix = self._solve()
        if len(self.c) > self._budget:
            self._remove(victim := self._victim(matrix))
            del self.targets[victim]
            self._solve()


@dataclass(eq=False, kw_only=True)
class FBKRLS(Ridge):
    pass


@dataclass(eq=False, kw_only=True)
class SWKRLS(Ridge):
    def _victim(self, matrix: Floats) -> int:
        return 0


@dataclass(eq=False, kw_only=True)
class QKRLS(Ridge, Quantized):
    max_centers: int | None = 500
    _DEFAULT_SIZE = 0.2

    def _place(self, x: Floats) -> int:
        return self._quantize(x)

    def _victim(self, matrix: Floats) -> int:
        idleness = (self.n_samples_seen_ - self.last_used) / (8 * len(self.c))
        return int((self._left_out_errors(matrix) / (1 + idleness) ** 4).argmin())


@dataclass(eq=False, kw_only=True)
class KRLST(LeastSquares):
    """The mean and covariance of the function at the centres, as in the paper."""

    max_centers: int | None = 100
    forgetting: float | None = None
    regularization: float | None = None
    _JITTER = 1e-6

    @property
    def _forgetting(self) -> float:
        return self.forgetting or 0.9999

    @property
    def _noise(self) -> float:
        return self.regularization or 0.01

    def _start(self, features: int, outputs: int) -> None:
        super()._start(features, outputs)
        self.mean: Array = np.zeros((0, outputs))
        self.covariance: Array = np.zeros((0, 0))
        self.powers: list[Floats] = []

    def _gram(self) -> Array:
        return super()._gram() + self._JITTER * np.eye(len(self.c))

    def _prior(self, x: Floats) -> tuple[Array, Array, float, float]:
        """After forgetting: the covariance, and the expansion, novelty and variance of `x`."""
        k, G = self._values(x)[:, 0], self._gram()
        S, b = self._forgetting * self.covariance + (1 - self._forgetting) * G, solve(G, k)
        novelty = max(float(self._own(x) + self._JITTER - k @ b), 0.0)
        return S, b, novelty, max(float(novelty + b @ S @ b), 0.0)

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        S, b, novelty, variance = self._prior(x)
        mean = np.sqrt(self._forgetting) * self.mean
        w, spread, surprise = np.append(S @ b, variance), variance + self._noise, y - b @ mean
        self.powers.append(surprise**2 / spread)
        self._append(x)
        self.mean = np.vstack([mean, b @ mean]) + np.outer(w, surprise) / spread
        self.covariance = np.vstack([np.column_stack([S, S @ b]), w]) - np.outer(w, w) / spread
        self.h[:, 0] = solve(self._gram(), self.mean)
        if novelty < self._JITTER or len(self.c) > self._budget:
            j = len(b) if novelty < self._JITTER else int(self._left_out_errors(self._gram()).argmin())
            self._remove(j)
            self.mean, self.covariance = (
                np.delete(self.mean, j, 0),
                np.delete(np.delete(self.covariance, j, 0), j, 1),
            )
            self.h[:, 0] = solve(self._gram(), self.mean)

    def predict(self, X: ArrayLike, *, return_std: bool = False) -> Any:
        if not return_std:
            return super().predict(X)
        inputs, columns = read_inputs("KRLST", self._columns, X)
        variances = np.outer([self._prior(x)[3] + self._noise for x in inputs], np.mean(self.powers, axis=0))
        return super().predict(X), abs(columns.targets(np.sqrt(variances)))
