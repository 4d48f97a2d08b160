"""From whatever users pass to the aligned float64 tables that the core reads, and back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Array = NDArray[Any]


def as_numbers(name: str, values: ArrayLike) -> Array:
    """An aligned float64 or complex128 array. Strides are kept, so that views are not copied."""
    if type(values) is np.ndarray:
        array = values
    elif hasattr(values, "tocsr"):
        raise TypeError(f"{name} is sparse, which is not supported; pass {name}.toarray()")
    elif hasattr(values, "_mask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(np.asanyarray(values))))[0, 0]
        raise ValueError(f"{name} has a masked value at index {row}; drop it or fill it in")
    else:
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"{name} must be a regular array of numbers: {error}") from None
    if array.dtype == np.float64 and array.flags.aligned:
        return array
    if array.dtype == object:
        array = _from_objects(name, array)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, got dtype {array.dtype}")
    return np.require(array, complex if array.dtype.kind == "c" else float, ["C", "A"])


def _from_objects(name: str, array: Array) -> Array:
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise TypeError(f"{name} must hold numbers, got text")
    is_complex = any(issubclass(kind, complex | np.complexfloating) for kind in kinds)
    try:
        return array.astype(complex if is_complex else float)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold numbers: {error}") from None


def as_real(name: str, values: ArrayLike) -> Floats:
    array = as_numbers(name, values)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} must be real, got complex values")
    return array


def as_rows(name: str, array: Array) -> Array:
    """Check that the array has one row for each sample and at least one column."""
    if array.ndim != 2:
        raise ValueError(
            f"{name} must have shape (n_samples, n_features), got {array.shape}. Reshape your data: "
            f"{name}.reshape(-1, 1) for one feature, or {name}.reshape(1, -1) for one sample"
        )
    if array.shape[1] == 0:
        raise ValueError(f"{name} has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array


def names_of(values: object) -> list[str] | None:
    """The column names of a data frame, or the labels of one of its rows if they are text."""
    if hasattr(values, "columns"):
        # An Arrow table's `columns` are its data.
        table: Any = values
        return list(map(str, table.column_names if hasattr(type(table), "column_names") else table.columns))
    labels = getattr(values, "index", None)
    if labels is None or callable(labels) or not any(isinstance(label, str) for label in labels):
        return None
    return [str(label) for label in labels]


def check_names(known: list[str] | None, names: list[str] | None) -> None:
    if names is not None and known is not None and names != known:
        raise ValueError(
            "The feature names should match those that were passed during fit, in the same order: "
            f"expected {known}, got {names}"
        )


def _split(name: str, array: Array, is_complex: bool) -> Floats:
    """Real and imaginary parts in turn, for a model of complex values."""
    if is_complex:
        return np.ascontiguousarray(array, complex).view(float)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex, but the model has learned from real values; call fit or reset")
    return array


class Columns(NamedTuple):
    """What a model's columns stand for. A complex column counts as two."""

    features: int
    outputs: int
    names: list[str] | None
    complex_inputs: bool
    complex_targets: bool
    vector_targets: bool

    @property
    def n_features(self) -> int:
        return self.features // (1 + self.complex_inputs)

    def inputs(self, table: Floats) -> Array:
        """A table of inputs, such as the centres, in the user's terms."""
        return table.view(complex) if self.complex_inputs else table

    def split_targets(self, name: str, table: Array) -> Floats:
        """A table of the user's targets, in the core's terms."""
        return _split(name, table, self.complex_targets)

    def targets(self, table: Floats) -> Array:
        """An array whose last axis is the outputs, in the user's terms."""
        joined = table.view(complex) if self.complex_targets else table
        return joined if self.vector_targets else joined[..., 0]


def read_inputs(
    owner: str, known: Columns | None, X: ArrayLike, *, one: bool = False, name: str = ""
) -> tuple[Floats, Columns]:
    """The inputs as a table, and the columns: the `known` ones, or those that `X` suggests.

    With `one`, `X` is a single sample.
    """
    name = name or ("x" if one else "X")
    array, names = as_numbers(name, X), names_of(X)
    if one and array.ndim > 1:
        raise ValueError(f"{name} must be one sample, of shape (n_features,), got {array.shape}")
    array = as_rows(name, array.reshape(1, -1) if one else array)
    if known is None:
        is_complex = array.dtype.kind == "c"
        known = Columns(array.shape[1] * (1 + is_complex), 1, names, is_complex, False, False)
    check_names(known.names, names)
    if array.shape[1] != known.n_features:
        raise ValueError(
            f"{name} has {array.shape[1]} features, "
            f"but {owner} is expecting {known.n_features} features as input"
        )
    return _split(name, array, known.complex_inputs), known


def read_samples(
    owner: str, known: Columns | None, X: ArrayLike, y: ArrayLike, *, one: bool = False, name: str = ""
) -> tuple[Floats, Floats, Columns]:
    """Inputs and targets as tables, and their columns."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    inputs, columns = read_inputs(owner, known, X, one=one, name=name)
    targets = as_numbers("y", y)[None] if one else as_numbers("y", y)
    if targets.ndim not in (1, 2):
        allowed = "be a number or a vector" if one else "have shape (n_samples,) or (n_samples, n_outputs)"
        raise ValueError(f"y must {allowed}, got shape {targets.shape[one:]}")
    is_vector = targets.ndim == 2
    is_complex = targets.dtype.kind == "c" if known is None else known.complex_targets
    table = _split("y", targets if is_vector else targets[:, None], is_complex)
    if known is None:
        columns = Columns(columns.features, table.shape[1], *columns[2:4], is_complex, is_vector)
    return inputs, table, columns
