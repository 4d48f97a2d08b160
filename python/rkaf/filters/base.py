"""What every filter does."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arrays import Array, Columns, Floats, read_inputs, read_samples
from .._parameters import Parameters, plain
from .._progress import with_progress
from ..kernels import Kernel

Self = TypeVar("Self", bound="Filter")


class _Outdated:
    """Stands in as `_core` while `_model` does not match the parameters, so `update` needs no check."""

    def _refuse(self, *_: object) -> NoReturn:
        raise ValueError("set_params changed what the learned state depends on; call fit or reset")

    predict = columns = contributions = learning_curve = _refuse


@dataclass(eq=False, repr=False)
class Filter(Parameters, _native.Shortcuts):
    """The base of all filters.

    `X` has shape (n_samples, n_features) and `x` shape (n_features,). `y` has one number for each
    sample, or one row for several outputs; predictions have the same form. All may be complex.
    A bad batch raises `ValueError` or `TypeError`, and nothing is learned from it.
    """

    _algorithm: ClassVar[str]

    def __post_init__(self) -> None:
        self.reset()

    def _config(self) -> dict[str, Any]:
        fields = (field for field in dataclasses.fields(self) if field.kw_only)
        values = {field.name: plain(field, getattr(self, field.name)) for field in fields}
        kernels = [kernel._config() for kernel in self._kernels()]
        return {
            "max_centers": values.pop("max_centers", None),
            "kernels": kernels,
            "algorithm": {self._algorithm: values},
        }

    def _kernels(self) -> Sequence[Kernel]:
        return ()

    def _configure(self, *, may_wait: bool) -> None:
        config = self._config()
        _native.Model(config)
        try:
            self._model.reconfigure(config)
        except ValueError as error:
            if not may_wait:
                raise ValueError(f"{error}; call reset() first") from None
            self._core = cast(_native.Model, _Outdated())
        else:
            self._core = self._model

    def _columns(self) -> Columns | None:
        columns = self._model.columns()
        return columns and Columns(*columns)

    def _fitted_columns(self) -> Columns:
        columns = self._columns()
        if columns is None:
            raise AttributeError(f"{type(self).__name__} has not learned from any sample yet")
        return columns

    def _update(self, x: ArrayLike, y: ArrayLike) -> Any:
        return self._run(self._core, x, y, one=True)[0]

    def run(self, X: ArrayLike, y: ArrayLike, *, progress: bool = False) -> Array:
        """Learn from every row in order, and return the prediction made before each.

        It continues from the present state. Ctrl-C stops it between two samples, and
        `n_samples_seen_` then tells where. `progress` shows a bar, and needs tqdm.
        """
        return self._run(self._core, X, y, progress=progress)

    def _run(
        self, core: _native.Model, X: ArrayLike, y: ArrayLike, one: bool = False, progress: bool = False
    ) -> Array:
        known = core.columns()
        inputs, targets, columns = read_samples(type(self).__name__, known and Columns(*known), X, y, one=one)
        return columns.targets(with_progress(core.run, progress, len(inputs), inputs, targets, columns[2:]))

    def predict(self, X: ArrayLike, *, progress: bool = False) -> Array:
        """The prediction for each row. A filter that has learned nothing predicts 0."""
        inputs, columns = self._inputs(X)
        return columns.targets(with_progress(self._core.predict, progress, len(inputs), inputs))

    def _predict_one(self, x: ArrayLike) -> Any:
        inputs, columns = self._inputs(x, one=True)
        return columns.targets(self._core.predict(inputs, None))[0]

    def _inputs(self, X: ArrayLike, one: bool = False) -> tuple[Floats, Columns]:
        return read_inputs(type(self).__name__, self._columns(), X, one=one)

    def fit(self: Self, X: ArrayLike, y: ArrayLike, *, progress: bool = False) -> Self:
        """Start afresh, learn from every row in order, and return the filter."""
        core = _native.Model(self._config())
        try:
            if not len(self._run(core, X, y, progress=progress)):
                raise ValueError("X has 0 samples, while fit needs at least 1")
        finally:
            # A batch that was refused must not cost the old state.
            if core.n_samples_seen():
                self._core = self._model = core
        return self

    def partial_fit(self: Self, X: ArrayLike, y: ArrayLike) -> Self:
        """`run`, but return the filter."""
        self.run(X, y)
        return self

    def reset(self: Self) -> Self:
        """Forget everything that was learned, and return the filter."""
        self._core = self._model = _native.Model(self._config())
        return self

    @property
    def coef_(self) -> Array:
        """A copy of the coefficients: one row for each centre, oldest first, or each feature if linear.

        Multikernel filters add an axis for the kernels, and several outputs a last axis.
        """
        return self._coefficients()[:, 0]

    def _coefficients(self) -> Array:
        table, columns = self._model.coefficients(), self._columns()
        if columns is None:
            return table
        return columns.targets(table.reshape(len(table), table.shape[1] // columns.outputs, columns.outputs))

    @property
    def n_samples_seen_(self) -> int:
        """How many samples have been learned."""
        return self._model.n_samples_seen()

    @property
    def n_features_in_(self) -> int:
        """The number of features, once there has been a sample."""
        return self._fitted_columns().n_features

    @property
    def feature_names_in_(self) -> Array:
        """The column names of the first batch, if it had names."""
        names = self._fitted_columns().names
        if names is None:
            raise AttributeError("the features came without names")
        return np.array(names, dtype=object)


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
        return self._model.n_centers()

    @property
    def uses_tree_(self) -> bool:
        """Whether the centres are in a k-d tree at present. The filter chooses by itself."""
        return self._model.uses_tree()


@dataclass(eq=False, repr=False)
class KernelFilter(Expansion):
    """The base of filters with one kernel.

    kernel: with one, this is the published algorithm on the data as it is.
    max_centers: the most centres to keep. Past it the least significant is evicted.
    """

    kernel: Kernel | None = None

    def _kernels(self) -> Sequence[Kernel]:
        if not isinstance(self.kernel, Kernel | None):
            raise TypeError(
                f"kernel must be a kernel such as rkaf.Gaussian(1.0), or None; got {self.kernel!r}"
            )
        return () if self.kernel is None else (self.kernel,)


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

    def contributions(self, X: ArrayLike) -> Array:
        """Each kernel's part of the prediction, of shape (n_samples, n_kernels)."""
        inputs, columns = self._inputs(X)
        return columns.targets(self._core.contributions(inputs))
