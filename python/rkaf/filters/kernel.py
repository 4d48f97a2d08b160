"""What the filters with kernels and centres add."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike

from .._arrays import Array
from ..kernels import Kernel, from_config
from .base import Filter


@dataclass(eq=False, repr=False)
class Expansion(Filter):
    """The base of filters whose function is a weighted sum of kernels around centres."""

    _: KW_ONLY
    max_centers: int | None = None

    @property
    def centers_(self) -> Array:
        """A copy of the centres, of shape (n_centers, n_features), oldest first."""
        centers, columns = self._model.centers(), self._columns()
        return centers if columns is None else columns.inputs(centers)

    @property
    def n_centers_(self) -> int:
        """The number of centres."""
        return int(self._model.n_centers())

    @property
    def intercept_(self) -> Any:
        """The prediction far from all centres: the target's level if self-calibrated, and 0 otherwise."""
        columns = self._columns()
        return 0.0 if columns is None else columns.targets(self._model.intercept()[None])[0]

    def _chosen_kernels(self) -> list[Kernel]:
        return [from_config(config) for config in self._model.kernels()]

    @property
    def uses_tree_(self) -> bool:
        """Whether the centres are in a k-d tree at present. The filter chooses by itself."""
        return bool(self._model.uses_tree())


@dataclass(eq=False, repr=False)
class KernelFilter(Expansion):
    """The base of filters with one kernel.

    kernel: with one, this is the published algorithm on the data as it is. With None, the filter
        calibrates itself; distances among its parameters are then in kernel widths, and errors in
        standard deviations of the target.
    max_centers: the most centres to keep. Past it the least significant is evicted. None means no
        limit if there is a kernel, and 1000 if not.
    """

    kernel: Kernel | None = None

    def _kernels(self) -> Sequence[Kernel]:
        if not isinstance(self.kernel, Kernel | None):
            raise TypeError(
                f"kernel must be a kernel such as rkaf.Gaussian(1.0), or None; got {self.kernel!r}"
            )
        return () if self.kernel is None else (self.kernel,)

    @property
    def kernel_(self) -> Kernel | None:
        """The kernel in use: the one given, or a Gaussian with the widths that calibration has chosen."""
        return self.kernel or next(iter(self._chosen_kernels()), None)


@dataclass(eq=False, repr=False)
class MultikernelFilter(Expansion):
    """The base of filters whose centres serve a list of `kernels`, which may be of mixed kinds."""

    kernels: Sequence[Kernel] | None = None

    def _kernels(self) -> Sequence[Kernel]:
        if self.kernels is None:
            return ()
        if not isinstance(self.kernels, list | tuple) or not all(isinstance(k, Kernel) for k in self.kernels):
            raise TypeError(
                f"kernels must be a list of kernels such as rkaf.Gaussian(1.0); got {self.kernels!r}"
            )
        if not self.kernels:
            raise ValueError("kernels must hold at least one kernel, or be None")
        return self.kernels

    @property
    def coef_(self) -> Array:
        """A copy of the coefficients, of shape (n_centers, n_kernels); several outputs add an axis."""
        return self._coefficients()

    @property
    def kernels_(self) -> list[Kernel]:
        """The kernels in use: those given, or Gaussians with the widths that calibration has chosen."""
        return list(self.kernels or self._chosen_kernels())

    def contributions(self, X: ArrayLike) -> Array:
        """Each kernel's part of the prediction, of shape (n_samples, n_kernels).

        With `intercept_`, they add up to it.
        """
        inputs, columns = self._inputs(X)
        return columns.targets(self._core.contributions(inputs))
