"""Learning curves, averaged over seeded Monte Carlo runs."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, read_samples
from ._parameters import count
from ._progress import progress_bar
from .filters.base import Filter

Pair = tuple[Floats, Floats]

# Runs handed to the core at once. It is fixed, so that the number of threads changes no bit.
_BATCH = 32


class LearningCurve(NamedTuple):
    """Means over the runs, with one entry for each step. Errors are summed over the outputs.

    train_mse: the squared error of the prediction made before the step.
    test_mse: the mean squared error on the held-out samples after the step; None without them.
    n_centers: the number of centres after the step.
    """

    train_mse: Floats
    test_mse: Floats | None
    n_centers: Floats


def learning_curve(
    filter: Filter,
    make_data: Callable[[np.random.Generator], Sequence[ArrayLike]],
    *,
    runs: int = 100,
    seed: int = 0,
    progress: bool = False,
) -> LearningCurve:
    """Let a copy of `filter` learn each of `runs` streams, on all cores, and average how they did.

    `make_data` gets each run's own generator, and returns `(X, y)` or `(X, y, X_test, y_test)`.
    Where a step changes one coefficient, the held-out predictions are corrected for it, not redone.

    >>> import rkaf
    >>> data = lambda rng: rkaf.datasets.static_function(200, noise=0.01, seed=rng)
    >>> curve = learning_curve(rkaf.QKLMS(rkaf.Gaussian(1.0)), data, runs=20)
    >>> bool(curve.train_mse[-1] < curve.train_mse[0] / 100)
    True
    """
    if count("runs", runs) < 1:
        raise ValueError("runs must be at least 1, got 0")
    seeds, parts = np.random.SeedSequence(seed), []
    with progress_bar(runs, " runs") if progress else nullcontext(lambda done: None) as report:
        for start in range(0, runs, _BATCH):
            rngs = map(np.random.default_rng, seeds.spawn(min(_BATCH, runs - start)))
            trials = [_trial(filter, make_data(rng)) for rng in rngs]
            train, test, sizes = filter._core.learning_curve(trials)
            parts.append(
                len(trials) / runs * np.array([train, sizes] if test is None else [train, sizes, test])
            )
            if parts[0].shape != parts[-1].shape:
                raise ValueError("the runs must be alike in length and kind")
            parts = [np.sum(parts, axis=0)]
            report(start + len(trials))
    train, sizes, *held_out = parts[0]
    return LearningCurve(train, held_out[0] if held_out else None, sizes)


def _trial(filter: Filter, data: Sequence[ArrayLike]) -> tuple[Pair, Pair | None]:
    if len(data) not in (2, 4):
        raise ValueError(f"make_data must return (X, y) or (X, y, X_test, y_test), got {len(data)} items")
    X, y, columns = read_samples(type(filter).__name__, filter._columns(), data[0], data[1])
    return (X, y), read_samples(type(filter).__name__, columns, data[2], data[3])[:2] if len(
        data
    ) == 4 else None
