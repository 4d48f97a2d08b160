"""Kernels. In the formulas, `r` is the Euclidean distance between two inputs `u` and `v`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Floats, as_real, as_rows
from ._parameters import count, real


@dataclass(frozen=True)
class Kernel:
    """The base of the five kernels. They are immutable."""

    def __post_init__(self) -> None:
        _native.check_kernel(self._config())

    def _config(self) -> Any:
        return {"kind": type(self).__name__} | {name: real(name, value) for name, value in vars(self).items()}

    def __call__(self, X: ArrayLike, Y: ArrayLike) -> Floats:
        """The kernel's value for every row of `X` (down) with every row of `Y` (across).

        >>> Gaussian(1.0)([[0.0]], [[0.0], [2.0]]).round(4).tolist()
        [[1.0, 0.1353]]
        """
        return _native.kernel_matrix(
            self._config(), as_rows("X", as_real("X", X)), as_rows("Y", as_real("Y", Y))
        )


@dataclass(frozen=True)
class Gaussian(Kernel):
    """`exp(-r² / (2 sigma²))`, with one width, or a sequence of one for each feature.

    A paper's `exp(-zeta r²)` is `Gaussian((2 * zeta) ** -0.5)`.
    """

    sigma: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        sigma: Any = self.sigma.tolist() if hasattr(self.sigma, "tolist") else self.sigma
        object.__setattr__(self, "sigma", tuple(sigma) if np.ndim(sigma) == 1 else sigma)
        super().__post_init__()

    def _config(self) -> Any:
        if isinstance(self.sigma, tuple):
            return {
                "kind": "GaussianPerFeature",
                "sigma": tuple(real("sigma", width) for width in self.sigma),
            }
        return super()._config()


@dataclass(frozen=True)
class Laplacian(Kernel):
    """`exp(-r / sigma)`."""

    sigma: float = 1.0


@dataclass(frozen=True)
class Matern(Kernel):
    """With `s = sqrt(2 nu) r / sigma`: `(1 + s) exp(-s)` for nu 1.5, `(1 + s + s²/3) exp(-s)` for 2.5."""

    sigma: float = 1.0
    nu: float = 1.5


@dataclass(frozen=True)
class Polynomial(Kernel):
    """`(u·v + offset) ** degree`, for a degree from 1 to 64 and an offset of at least 0."""

    degree: int = 2
    offset: float = 1.0

    def _config(self) -> Any:
        return super()._config() | {"degree": count("degree", self.degree, 64)}


@dataclass(frozen=True)
class Linear(Kernel):
    """`u·v`."""


def from_config(config: Any) -> Kernel:
    """The kernel that the core describes."""
    kinds = {"Laplacian": Laplacian, "Linear": Linear, "Matern": Matern, "Polynomial": Polynomial}
    fields = dict(config)
    kernel: Kernel = kinds.get(fields.pop("kind"), Gaussian)(**fields)
    return kernel
