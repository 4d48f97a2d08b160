"""The KLMS family."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Floats
from .base import KernelFilter
from .kernels import coherence, width


@dataclass(eq=False, kw_only=True)
class KLMS(KernelFilter):
    step_size: float = 0.5

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        j = self._append(x)
        self.h[j] += self.step_size * error


@dataclass(eq=False, kw_only=True)
class Quantized(KernelFilter):
    quantization: float | None = None
    _DEFAULT_SIZE = 0.5

    def _is_close(self, x: Floats) -> bool:
        size = (
            width(self._kernels()[0]) * self._DEFAULT_SIZE if self.quantization is None else self.quantization
        )
        return self._nearest(x)[1] <= size

    def _quantize(self, x: Floats) -> int:
        return self._nearest(x)[0] if self._is_close(x) else self._append(x)


@dataclass(eq=False, kw_only=True)
class QKLMS(Quantized):
    step_size: float = 0.5

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        j = self._quantize(x)
        self.h[j] += self.step_size * error


@dataclass(eq=False, kw_only=True)
class QKLMSGU(QKLMS):
    global_step_size: float = 0.002

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        if self._is_close(x):
            self.h += self.global_step_size * self._values(x)[..., None] * error
        else:
            super()._step(x, y, error)


@dataclass(eq=False, kw_only=True)
class NCKLMS(KLMS):
    distance_threshold: float | None = None
    error_threshold: float = 0.05

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        far = 0.1 * width(self._kernels()[0]) if self.distance_threshold is None else self.distance_threshold
        if not len(self.c) or (self._nearest(x)[1] >= far and np.linalg.norm(error) >= self.error_threshold):
            super()._step(x, y, error)


@dataclass(eq=False, kw_only=True)
class SCKLMS(KLMS):
    regularization: float = 0.01
    abnormal_threshold: float = 300.0
    redundant_threshold: float = -1.0

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        variance = self.regularization + 1 - coherence(self._kernels()[0], self.c, x)
        surprise = np.log(variance) / 2 + error @ error / (2 * variance)
        if not len(self.c) or self.redundant_threshold <= surprise <= self.abnormal_threshold:
            super()._step(x, y, error)


@dataclass(eq=False, kw_only=True)
class QKMCC(QKLMS):
    error_width: float = 1.0

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        super()._step(x, y, error * np.exp(-(error @ error) / (2 * self.error_width**2)))


@dataclass(eq=False, kw_only=True)
class QKAPA(Quantized):
    step_size: float = 0.15
    memory: int = 5

    def _start(self, features: int, outputs: int) -> None:
        super()._start(features, outputs)
        self.recent: list[tuple[Floats, Floats, Floats]] = []

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        j = self._quantize(x)
        self.recent = [*self.recent, (x.copy(), y.copy(), self.c[j])][-self.memory :]
        errors = [target - self._predict(u) for u, target, _ in self.recent]
        for (_, _, center), e in zip(self.recent, errors):
            self.h[self._nearest(center)[0]] += self.step_size * e
