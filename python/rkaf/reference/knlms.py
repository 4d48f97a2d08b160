"""The normalised family."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array, Floats
from . import kernels
from .base import Expansion, KernelFilter, MultikernelFilter


@dataclass(eq=False, kw_only=True)
class Coherent(Expansion):
    step_size: float = 0.5
    coherence: float = 0.9
    regularization: float = 0.01

    def _admit(self, x: Floats) -> None:
        greatest = max(kernels.coherence(kernel, self.c, x) for kernel in self._kernels())
        if not len(self.c) or greatest <= self.coherence:
            self._append(x)

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        self._admit(x)
        K = self._values(x)
        if K.any():
            self.h += self.step_size * K[..., None] * error / (self.regularization + np.sum(K**2))


@dataclass(eq=False, kw_only=True)
class KNLMS(Coherent, KernelFilter):
    pass


@dataclass(eq=False, kw_only=True)
class MKNLMSCS(Coherent, MultikernelFilter):
    coherence: float = 0.95


@dataclass(eq=False, kw_only=True)
class MKNLMSBT(MultikernelFilter):
    step_size: float = 0.5
    tolerance: float = 0.0
    penalty: float = 0.01
    norm_threshold: float = 0.0
    small_weight: float = 0.001
    min_centers: int | None = None

    def _norms(self) -> Array:
        return np.asarray(np.sqrt(np.sum(self.h**2, axis=(1, 2))))

    def _weights(self) -> Array:
        """The penalty's weight for each centre, and for the one about to be added."""
        norms, threshold, small = self._norms(), self.norm_threshold, self.small_weight
        if self.min_centers is not None and self.max_centers is not None:
            headroom = max(1, (self.max_centers - self.min_centers) // 3)
            if (excess := len(norms) - (self.max_centers - headroom)) > 0:
                threshold = max(threshold, np.sort(norms)[excess - 1])
                small = min(1.0, small * (1 + 9 * excess / headroom))
        return np.append(np.where(norms > threshold, small, 1.0), 1.0)

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        cuts = self.step_size * self.penalty * self._weights()
        self._append(x)
        K, size = self._values(x), np.linalg.norm(error)
        if size > self.tolerance and K.any():
            self.h += self.step_size * K[..., None] * error / size * (size - self.tolerance) / np.sum(K**2)
        norms = self._norms()
        survives = norms > cuts
        self.h[survives] *= (1 - cuts[survives] / norms[survives])[:, None, None]
        self._remove(np.flatnonzero(~survives))
        if self.max_centers is not None and len(self.c) > self.max_centers:
            self._remove(self._norms().argmin())


@dataclass(eq=False, kw_only=True)
class KAP(Coherent, KernelFilter):
    step_size: float = 0.2
    regularization: float = 0.1
    memory: int = 5

    def _start(self, features: int, outputs: int) -> None:
        super()._start(features, outputs)
        self.recent: list[tuple[Floats, Floats]] = []

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        self._admit(x)
        self.recent = [*self.recent, (x.copy(), y.copy())][-self.memory :]
        H = np.array([self._values(u)[:, 0] for u, _ in self.recent])
        errors = np.array([target for _, target in self.recent]) - H @ self.h[:, 0]
        weights = np.linalg.lstsq(H @ H.T + self.regularization * np.eye(len(H)), errors, rcond=None)[0]
        self.h[:, 0] += self.step_size * H.T @ weights
