"""The papers' test signals, and lag embedding.

`seed` is anything that `numpy.random.default_rng` takes, a generator too.
"""

import functools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ._arrays import Array, Floats, as_numbers
from ._parameters import count

Seed = int | np.random.Generator | np.random.SeedSequence | None


def embed(series: ArrayLike, lags: int, *, horizon: int = 1) -> tuple[Array, Array]:
    """Inputs of `lags` consecutive values, oldest first, and the value `horizon` steps after each.

    Both are views: a float64 series is not copied, and filters read the views as they are.

    >>> X, y = embed([1.0, 2.0, 3.0, 4.0], 2)
    >>> X.tolist(), y.tolist()
    ([[1.0, 2.0], [2.0, 3.0]], [3.0, 4.0])
    """
    values = as_numbers("series", series)
    if min(count("lags", lags), count("horizon", horizon)) < 1:
        raise ValueError(f"lags and horizon must be at least 1, got {lags} and {horizon}")
    if values.ndim != 1 or len(values) < lags + horizon:
        raise ValueError(
            f"series must be a vector of at least {lags + horizon} values, got shape {values.shape}"
        )
    windows = sliding_window_view(values, lags + horizon)
    return windows[:, :lags], windows[:, -1]


def _noisy(values: Array, noise: float, seed: Seed) -> Floats:
    return values + np.random.default_rng(seed).normal(0.0, noise, len(values))


def static_target(X: Floats) -> Floats:
    """The mixture of two Gaussians that `static_function` samples."""
    return np.asarray(0.2 * (np.exp(-((X[:, 0] + 1) ** 2) / 2) + np.exp(-((X[:, 0] - 1) ** 2) / 2)))


def static_function(n: int, *, noise: float = 0.2, seed: Seed = 0) -> tuple[Floats, Floats]:
    """Chen's static example: standard normal inputs, and targets with noise of that deviation."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count("n", n), 1))
    return X, _noisy(static_target(X), noise, rng)


def lorenz(n: int, *, noise: float = 0.0, seed: Seed = 0) -> Floats:
    """Chen's Lorenz series, scaled to zero mean and unit variance. The seed draws only the noise.

    Euler steps of 0.01 from (35, -10, -7). The component is his x, which textbooks call z.
    """
    x, y, z, series = 35.0, -10.0, -7.0, np.zeros(count("n", n))
    for step in range(n):
        x, y, z = x + 0.01 * (y * z - 8 / 3 * x), y + 0.1 * (z - y), z + 0.01 * (28 * y - x * y - z)
        series[step] = x
    return _noisy((series - series.mean()) / series.std() if n > 1 else 0 * series, noise, seed)


def mackey_glass(n: int, *, delay: int = 30, noise: float = 0.0, seed: Seed = 0) -> Floats:
    """`x' = 0.2 x(t - delay) / (1 + x(t - delay)^10) - 0.1 x`, sampled every 6 time units.

    The seed draws only the noise.
    """
    if count("delay", delay) < 1:
        raise ValueError("delay must be at least 1, got 0")
    return _noisy(_mackey_glass(count("n", n), delay), noise, seed)


@functools.lru_cache(maxsize=1)
def _mackey_glass(n: int, delay: int) -> Floats:
    # The trapezoid rule with steps of 0.5, after 1,200 time units in which the start is forgotten.
    lag, settled, x = 2 * delay, 200, [0.9] * (2 * delay + 1)
    for step in range(12 * (n + settled)):
        drive = sum(0.2 * past / (1 + past**10) for past in x[step : step + 2])
        x.append((0.975 * x[-1] + 0.25 * drive) / 1.025)
    return np.array(x[lag + 12 * settled :: 12][:n])


def channel(
    n: int, *, switch_at: int | None = None, noise: float = 0.0125**0.5, seed: Seed = 0
) -> tuple[Floats, Floats]:
    """Equalising a nonlinear channel: the last five received values, and the symbol sent two ago.

    Symbols `s` are ±1, `z = s + 0.5 s₋₁`, and `z - 0.9 z²` is received with noise. From row
    `switch_at` on, `z = s + 0.8 s₋₁` and the sign flips; that second channel is our choice.
    """
    rng = np.random.default_rng(seed)
    symbols = rng.choice([-1.0, 1.0], count("n", n) + 6)
    is_switched = np.arange(-4, n + 1) >= (math.inf if switch_at is None else switch_at)
    z = symbols[1:] + np.where(is_switched, 0.8, 0.5) * symbols[:-1]
    received = _noisy(np.where(is_switched, -1, 1) * (z - 0.9 * z**2), noise, rng)
    return sliding_window_view(received, 5)[:n, ::-1].copy(), symbols[3 : n + 3]


def switching_series(n: int, *, switch_at: int | None = None, noise: float = 0.1, seed: Seed = 0) -> Floats:
    """Yukawa's Data B: a nonlinear recursion that changes at `switch_at` (by default halfway).

    The recursion after the change is our choice. It is chaotic, unless `switch_at` happens to start
    it near its cycle of period 4.
    """
    return _noisy(_switching_series(count("n", n), n // 2 if switch_at is None else switch_at), noise, seed)


@functools.lru_cache(maxsize=1)
def _switching_series(n: int, switch_at: int) -> Floats:
    s = [0.1, 0.1]
    for step in range(2, n):
        a, b, c, d, e = (0.8, 0.5, 0.3, 0.9, 0.1) if step < switch_at else (0.2, 0.7, 0.8, 0.8, 0.2)
        bell = math.exp(-(s[-1] ** 2))
        s.append((a - b * bell) * s[-1] - (c + d * bell) * s[-2] + e * math.sin(math.pi * s[-1]))
    return np.array(s[:n])
