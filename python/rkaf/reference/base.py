"""What the reference filters share: the public methods, and a dictionary with its budget."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Columns, Floats, read_inputs, read_samples
from ..kernels import Kernel
from .kernels import distances, evaluate


def check_finite(**tables: Floats) -> None:
    for name, table in tables.items():
        for row, _ in np.argwhere(~np.isfinite(table))[:1]:
            raise ValueError(f"{name} at row {row} is NaN or infinite; values must be finite")


@dataclass(eq=False)
class Filter:
    """A subclass gives `_start`, `_predict` and `_learn`, all for one sample with a vector target."""

    def __post_init__(self) -> None:
        self.reset()

    def _start(self, features: int, outputs: int) -> None:
        raise NotImplementedError

    def _predict(self, x: Floats) -> Array:
        raise NotImplementedError

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        raise NotImplementedError

    def reset(self) -> Self:
        self._columns: Columns | None = None
        self.n_samples_seen_ = 0
        self._start(0, 1)
        return self

    def run(self, X: ArrayLike, y: ArrayLike) -> Array:
        return self._run(*read_samples(type(self).__name__, self._columns, X, y))

    def update(self, x: ArrayLike, y: ArrayLike) -> Any:
        return self._run(*read_samples(type(self).__name__, self._columns, x, y, one=True))[0]

    def _run(self, inputs: Floats, targets: Floats, columns: Columns) -> Array:
        if len(inputs) != len(targets):
            raise ValueError(f"X has {len(inputs)} rows, but y has {len(targets)}")
        check_finite(X=inputs, y=targets)
        if self._columns is None and len(inputs):
            self._columns = columns
            self._start(columns.features, columns.outputs)
        guesses = np.zeros(targets.shape)
        for row, (x, target) in enumerate(zip(inputs, targets)):
            guesses[row] = self._predict(x)
            self._learn(x, target, target - guesses[row])
            self.n_samples_seen_ += 1
        return columns.targets(guesses)

    def predict(self, X: ArrayLike) -> Array:
        return self._predict_rows(*read_inputs(type(self).__name__, self._columns, X))

    def predict_one(self, x: ArrayLike) -> Any:
        return self._predict_rows(*read_inputs(type(self).__name__, self._columns, x, one=True))[0]

    def _predict_rows(self, inputs: Floats, columns: Columns) -> Array:
        check_finite(X=inputs)
        guesses = np.zeros((len(inputs), columns.outputs))
        for row, x in enumerate(inputs if self._columns else ()):
            guesses[row] = self._predict(x)
        return columns.targets(guesses)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self.reset().partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.run(X, y)
        return self

    def _per_output(self, values: Floats) -> Array:
        return self._columns.targets(values.copy()) if self._columns else values[..., 0]


@dataclass(eq=False)
class Expansion(Filter):
    """`f(x) = Σ_j Σ_m h[j, m] k_m(c[j], x)`, with a last axis of `h` for the outputs."""

    _: KW_ONLY
    max_centers: int | None = None

    def _kernels(self) -> Sequence[Kernel]:
        raise NotImplementedError

    def _start(self, features: int, outputs: int) -> None:
        if not self._kernels():
            raise TypeError("a reference filter needs a kernel; self-calibration is in Rust alone")
        self.c: Array = np.zeros((0, features))
        self.h: Array = np.zeros((0, len(self._kernels()), outputs))
        self.significance: Array = np.zeros(0)
        self.last_used: Array = np.zeros(0)
        self.usual_wait = 1.0

    def _values(self, x: Floats) -> Array:
        """`k_m(c[j], x)`, of shape (centres, kernels)."""
        return np.stack([evaluate(kernel, self.c, x) for kernel in self._kernels()], axis=1)

    def _predict(self, x: Floats) -> Array:
        return np.asarray(np.einsum("jm,jmo->o", self._values(x), self.h))

    def _nearest(self, x: Floats) -> tuple[int, float]:
        """The oldest of the nearest centres, and its distance: infinite if there is none."""
        found = np.append(distances(self.c, x), np.inf)
        return int(found.argmin()), float(found.min())

    def _append(self, x: Floats) -> int:
        """Add a centre with zero coefficients, and return its index."""
        self.c = np.vstack([self.c, x])
        self.h = np.concatenate([self.h, np.zeros((1, *self.h.shape[1:]))])
        self.significance = np.append(self.significance, 0.0)
        self.last_used = np.append(self.last_used, self.n_samples_seen_)
        return len(self.c) - 1

    def _remove(self, which: ArrayLike) -> None:
        kept = np.delete(np.arange(len(self.c)), np.asarray(which, int))
        self.c, self.h = self.c[kept], self.h[kept]
        self.significance, self.last_used = self.significance[kept], self.last_used[kept]

    def _step(self, x: Floats, y: Floats, error: Floats) -> None:
        """The published step, for filters that leave the budget to `_learn`."""
        raise NotImplementedError

    def _learn(self, x: Floats, y: Floats, error: Floats) -> None:
        size, (nearest, _) = len(self.c), self._nearest(x)
        self._step(x, y, error)
        if self.max_centers is None:
            return
        if size:
            wait = self.n_samples_seen_ - self.last_used[nearest]
            self.usual_wait += (wait - self.usual_wait) / self.max_centers
        self.significance /= 1 + 1 / (256 * self.usual_wait)
        for j in {nearest, *range(size, len(self.c))}:
            self.significance[j], self.last_used[j] = np.abs(self.h[j]).sum(), self.n_samples_seen_
        if len(self.c) > self.max_centers:
            self._evict(int(self.significance.argmin()))

    def _evict(self, victim: int) -> None:
        """Remove a centre, and project its part of the function onto its nearest neighbour."""
        center, estate = self.c[victim], self.h[victim]
        self._remove(victim)
        heir, _ = self._nearest(center)
        for m, kernel in enumerate(self._kernels()):
            if own := evaluate(kernel, self.c[heir], self.c[heir]):
                self.h[heir, m] += estate[m] * evaluate(kernel, center, self.c[heir]) / own

    @property
    def centers_(self) -> Array:
        return self._columns.inputs(self.c.copy()) if self._columns else self.c

    @property
    def n_centers_(self) -> int:
        return len(self.c)


@dataclass(eq=False)
class KernelFilter(Expansion):
    kernel: Kernel | None = None

    def _kernels(self) -> Sequence[Kernel]:
        return [self.kernel] if self.kernel else []

    @property
    def coef_(self) -> Array:
        return self._per_output(self.h[:, 0])


@dataclass(eq=False)
class MultikernelFilter(Expansion):
    kernels: Sequence[Kernel] | None = None

    def _kernels(self) -> Sequence[Kernel]:
        return self.kernels or []

    @property
    def coef_(self) -> Array:
        return self._per_output(self.h)

    def contributions(self, X: ArrayLike) -> Array:
        inputs, columns = read_inputs(type(self).__name__, self._columns, X)
        parts = np.zeros((len(inputs), *self.h.shape[1:]))
        for row, x in enumerate(inputs if self._columns else ()):
            parts[row] = np.einsum("jm,jmo->mo", self._values(x), self.h)
        return columns.targets(parts)
