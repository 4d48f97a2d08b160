"""The kernels' formulas."""

import numpy as np

from .._arrays import Array, Floats
from ..kernels import Gaussian, Kernel, Laplacian, Matern, Polynomial


def distances(a: Floats, b: Floats) -> Array:
    """Euclidean distances along the last axis."""
    return np.asarray(np.sqrt(np.sum((a - b) ** 2, axis=-1)))


def evaluate(kernel: Kernel, a: Floats, b: Floats) -> Array:
    """`k(a, b)` along the last axis; the other axes broadcast."""
    if isinstance(kernel, Gaussian):
        sigma = np.repeat(kernel.sigma, 2 if 2 * np.size(kernel.sigma) == a.shape[-1] else 1)  # complex parts
        return np.asarray(np.exp(-0.5 * np.sum(((a - b) / sigma) ** 2, axis=-1)))
    if isinstance(kernel, Laplacian):
        return np.asarray(np.exp(-distances(a, b) / kernel.sigma))
    if isinstance(kernel, Matern):
        s = np.sqrt(2 * kernel.nu) * distances(a, b) / kernel.sigma
        return np.asarray((1 + s + (s**2 / 3 if kernel.nu == 2.5 else 0)) * np.exp(-s))
    dots = np.asarray(np.sum(a * b, axis=-1))
    return (dots + kernel.offset) ** kernel.degree if isinstance(kernel, Polynomial) else dots


def gram(kernel: Kernel, a: Floats, b: Floats) -> Array:
    """`k` for every row of `a` with every row of `b`."""
    return evaluate(kernel, a[:, None], b[None])


def coherence(kernel: Kernel, centers: Floats, x: Floats) -> float:
    """The greatest normalised kernel value. A zero `x` counts as 1, and a zero centre as 0."""
    own = evaluate(kernel, x, x)
    scales = np.sqrt(evaluate(kernel, centers, centers) * own)
    values = np.abs(evaluate(kernel, centers, x))[scales > 0] / scales[scales > 0]
    return min(values.max(initial=0.0), 1.0) if own else 1.0


def width(kernel: Kernel) -> float:
    """The length by which default distances are measured."""
    return float(np.min(getattr(kernel, "sigma", 1.0)))
