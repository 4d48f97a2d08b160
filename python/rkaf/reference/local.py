"""The Gaussian process that `AutoFilter` fits to one row's neighbours, and the gradient of its prediction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._arrays import Floats

MEAN_REACH, SMOOTHING, JITTER = 4.0, 1e-4, 1e-5


class LocalProcess(NamedTuple):
    """With `u = (I + A) diag(eˢ) z` and `r = |u - u′|`, the covariance is `c + exp(-r²/2) + w exp(-ℓ r)`.

    In both methods, `Z` has a row of inputs for each neighbour and then for the query, and `Y` a row
    of targets for each neighbour.
    """

    covariance: Floats  # the logarithms of c, w, ℓ and the noise n
    scales: Floats  # s
    mixing: Floats  # the leading rows of A; any others are 0
    slopes: Floats  # the mean's, with a row for each output

    def _matrix(self) -> Floats:
        matrix = np.eye(len(self.scales))
        matrix[: len(self.mixing)] += self.mixing
        return np.asarray(matrix * np.exp(self.scales))

    def _gram(self, Z: Floats) -> tuple[Floats, Floats]:
        """The covariances of all rows, with the noise, and their distances."""
        c, w, rate, noise = np.exp(self.covariance)
        r = np.sqrt((((Z[:, None] - Z) @ self._matrix().T) ** 2).sum(2) + SMOOTHING)
        diagonal = (noise + JITTER * (c + 1 + w)) * np.eye(len(Z))
        return c + np.exp(-(r**2) / 2) + w * np.exp(-rate * r) + diagonal, r

    def predict(self, Z: Floats, Y: Floats) -> tuple[Floats, Floats]:
        """Each output's mean and variance, with the signal's scale estimated from the neighbours."""
        gram, _ = self._gram(Z)
        K, k = gram[:-1, :-1], gram[:-1, -1]
        means = Z.clip(-MEAN_REACH, MEAN_REACH) @ self.slopes.T
        alpha = np.linalg.solve(K, Y - means[:-1])
        scale = ((Y - means[:-1]) * alpha).mean(0)
        return means[-1] + k @ alpha, scale * (gram[-1, -1] - k @ np.linalg.solve(K, k))

    def gradient(self, Z: Floats, Y: Floats, weights: Floats) -> LocalProcess:
        """Of `weights @ mean`. In a parameter of the covariance, it is `dk·α - vᵀ dK α`."""
        gram, r = self._gram(Z)
        K, reached = gram[:-1, :-1], Z.clip(-MEAN_REACH, MEAN_REACH)
        alpha = np.linalg.solve(K, Y - reached[:-1] @ self.slopes.T) @ weights
        v = np.linalg.solve(K, gram[:-1, -1])
        slopes = [d[-1, :-1] @ alpha - v @ d[:-1, :-1] @ alpha for d in self._derivatives(Z, r)]
        covariance, scales, mixing = np.split(np.array(slopes), [4, 4 + len(self.scales)])
        mean = np.outer(weights, reached[-1] - v @ reached[:-1])
        return LocalProcess(covariance, scales, mixing.reshape(self.mixing.shape), mean)

    def _derivatives(self, Z: Floats, r: Floats) -> Iterator[Floats]:
        """Of the covariances of all rows, in each parameter but the mean's."""
        c, w, rate, noise = np.exp(self.covariance)
        rough, identity = w * np.exp(-rate * r), np.eye(len(Z))
        yield from (
            c + c * JITTER * identity,
            rough + w * JITTER * identity,
            -rate * r * rough,
            noise * identity,
        )
        gaps, matrix = Z[:, None] - Z, self._matrix()
        in_points = (-np.exp(-(r**2) / 2) - rate * rough / r)[..., None] * (gaps @ matrix.T)
        for b in range(len(matrix)):
            yield in_points @ matrix[:, b] * gaps[..., b]
        for a, b in np.ndindex(self.mixing.shape):
            yield in_points[..., a] * np.exp(self.scales[b]) * gaps[..., b]
