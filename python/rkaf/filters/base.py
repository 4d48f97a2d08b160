"""What every filter does."""

import copy
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._arrays import Array, Columns, Floats, as_numbers, as_real, read_inputs, read_samples
from .._parameters import Parameters, plain
from .._persist import Persistent
from .._progress import with_progress
from ..kernels import Kernel, from_config

# As a field's default, this stands for the one that the core has.
DEFAULT: Any = object()


class _Outdated:
    """Stands in as `_core` while `_model` does not match the parameters, so `update` needs no check."""

    def _refuse(self, *_: object) -> NoReturn:
        raise ValueError("set_params changed what the learned state depends on; call fit or reset")

    predict = columns = contributions = gradient = relevance = learning_curve = to_bytes = _refuse


def _estimates(columns: Columns, tables: tuple[Floats, Floats | None], one: bool) -> Any:
    """The core's tables in the targets' own form."""
    means, deviations = tables
    rows = 0 if one else slice(None)
    if deviations is None:
        return columns.targets(means)[rows]
    return columns.targets(means)[rows], abs(columns.targets(deviations))[rows]


@dataclass(eq=False, repr=False)
class Filter(Parameters, Persistent, _native.Shortcuts, native=_native.Model):
    """The base of all filters.

    `X` has shape (n_samples, n_features) and `x` shape (n_features,). `y` has one number for each
    sample, or one row for several outputs; predictions have the same form. All may be complex.
    A bad batch raises `ValueError` or `TypeError`, and nothing is learned from it.
    """

    _algorithm: ClassVar[str]
    _classes: ClassVar[dict[str, type[Filter]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "_algorithm" in vars(cls):
            cls._classes[cls._algorithm] = cls
            settings = _native.defaults(cls._algorithm)
            for name, value in (settings | settings["parameters"]).items():
                if vars(cls).get(name) is DEFAULT:
                    setattr(cls, name, value)

    @classmethod
    def _around(cls, model: _native.Model) -> Filter:
        config = model.config()
        kernels = [from_config(kernel) for kernel in config["kernels"]]
        kind = cls._classes[config["algorithm"]]
        shared = {
            "max_centers": config["max_centers"],
            "kernels": kernels or None,
            "kernel": next(iter(kernels), None),
        }
        filter = kind(
            **config["parameters"],
            **{name: shared[name] for name in shared.keys() & kind.__dataclass_fields__.keys()},
        )
        filter._adopt(model)
        return filter

    def _adopt(self, model: _native.Model) -> None:
        self._model = model
        self._configure(may_wait=True)

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        # A pickle lacks the parameters that were added after it was made.
        super().__setstate__((self.get_params(deep=False) | state[0], state[1]))

    def __post_init__(self) -> None:
        self.reset()

    def _config(self) -> dict[str, Any]:
        fields = (field for field in dataclasses.fields(self) if field.kw_only)
        values = {field.name: plain(field, getattr(self, field.name)) for field in fields}
        kernels = [kernel._config() for kernel in self._kernels()]
        given = {"max_centers": values.pop("max_centers", None), "kernels": kernels, "parameters": values}
        return _native.defaults(self._algorithm) | given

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

    def _checked_core(self) -> _native.Model:
        """The native model, for others to copy. It raises if `set_params` has outdated it."""
        self._core.columns()
        return self._core

    def _columns(self) -> Columns | None:
        columns = self._model.columns()
        return columns and Columns(*columns)

    def _fitted_columns(self) -> Columns:
        columns = self._columns()
        if columns is None:
            raise AttributeError(f"{type(self).__name__} has not learned from any sample yet")
        return columns

    def _update(self, x: ArrayLike, y: ArrayLike) -> Any:
        return self._run(self._core, x, y, one=True)

    def run(self, X: ArrayLike, y: ArrayLike, *, progress: bool = False) -> Array:
        """Learn from every row in order, and return the prediction made before each.

        It continues from the present state. Ctrl-C stops it between two samples, and
        `n_samples_seen_` then tells where. `progress` shows a bar, and needs tqdm.
        """
        return cast(Array, self._run(self._core, X, y, progress=progress))

    def _run(
        self,
        core: _native.Model,
        X: ArrayLike,
        y: ArrayLike,
        one: bool = False,
        progress: bool = False,
        std: bool = False,
    ) -> Any:
        known = core.columns()
        inputs, targets, columns = read_samples(type(self).__name__, known and Columns(*known), X, y, one=one)
        tables = with_progress(core.run, progress, len(inputs), inputs, targets, columns[2:], std)
        return _estimates(columns, tables, one)

    def predict(self, X: ArrayLike, *, progress: bool = False) -> Array:
        """The prediction for each row, a function of that row alone. With nothing learned, it is 0."""
        return cast(Array, self._predict(X, progress=progress))

    def gradient(self, X: ArrayLike) -> Array:
        """The slopes of `predict` in each feature, of shape (n_samples, n_features).

        Several outputs add a middle axis. Complex features add a last one, for their two parts.
        `AutoFilter` and a Laplacian kernel are not smooth, and raise `ValueError`.
        """
        inputs, columns = self._inputs(X)
        slopes = columns.targets(np.ascontiguousarray(self._core.gradient(inputs).swapaxes(1, 2)))
        slopes = np.moveaxis(slopes, 1, -1)
        return slopes.reshape(*slopes.shape[:-1], columns.n_features, 2) if columns.complex_inputs else slopes

    def _predict_one(self, x: ArrayLike) -> Any:
        return self._predict(x, one=True)

    def _predict(self, X: ArrayLike, one: bool = False, progress: bool = False, std: bool = False) -> Any:
        inputs, columns = self._inputs(X, one=one)
        tables = with_progress(self._core.predict, progress, len(inputs), inputs, one, std)
        return _estimates(columns, tables, one)

    def _inputs(self, X: ArrayLike, one: bool = False) -> tuple[Floats, Columns]:
        return read_inputs(type(self).__name__, self._columns(), X, one=one)

    def fit(self, X: ArrayLike, y: ArrayLike, *, progress: bool = False) -> Self:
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

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`run`, but return the filter."""
        self.run(X, y)
        return self

    def reset(self) -> Self:
        """Forget everything that was learned, and return the filter."""
        self._core = self._model = _native.Model(self._config())
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of `predict(X)`, averaged over the outputs, as scikit-learn's regressors give it."""
        guesses, targets = self.predict(X), as_numbers("y", y)
        if (
            not guesses.size
            or targets.squeeze().shape != guesses.squeeze().shape
            or not np.isfinite(targets).all()
        ):
            raise ValueError(f"y must be finite and not empty, with the predictions' shape {guesses.shape}")
        targets = targets.reshape(guesses.shape)
        weights = np.ones(len(targets)) if sample_weight is None else as_real("sample_weight", sample_weight)
        if weights.shape != (len(targets),) or not (0 < weights.sum() < np.inf and weights.min() >= 0):
            raise ValueError(
                f"sample_weight must be {len(targets)} finite weights, none negative and not all 0"
            )
        mean = np.average(targets, 0, weights)
        errors, spreads = (np.average(abs(targets - other) ** 2, 0, weights) for other in (guesses, mean))
        return float(
            np.mean(np.where(spreads > 0, 1 - errors / np.where(spreads > 0, spreads, 1), errors == 0))
        )

    def to_bytes(self) -> bytes:
        """The filter in the saved format, for `rkaf.from_bytes`."""
        return self._core.to_bytes()

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Whether scikit-learn's metadata routing passes `sample_weight` to `score`, or under which name."""
        self._metadata_request = self.get_metadata_routing()
        self._metadata_request.score.add_request(param="sample_weight", alias=sample_weight)
        return self

    def get_metadata_routing(self) -> Any:
        """What the filter asks of scikit-learn's metadata routing."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if not hasattr(self, "_metadata_request"):
            request = MetadataRequest(owner=type(self).__name__)
            request.score.add_request(param="sample_weight", alias=None)
            return request
        return copy.deepcopy(self._metadata_request)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        # One pass of an online filter need not reach the score that its checks ask of a batch fit.
        return Tags(
            "regressor",
            TargetTags(required=True, multi_output=True),
            regressor_tags=RegressorTags(poor_score=True),
            requires_fit=False,
        )

    @property
    def coef_(self) -> Array:
        """A copy of the coefficients: one row for each centre, oldest first.

        Multikernel filters add an axis for the kernels, and several outputs a last axis.
        """
        return self._coefficients()[:, 0]

    def _coefficients(self) -> Array:
        table: Array = self._model.coefficients()
        columns = self._columns()
        if columns is None:
            return table
        return columns.targets(table.reshape(len(table), table.shape[1] // columns.outputs, columns.outputs))

    @property
    def parameters_(self) -> dict[str, Any]:
        """The algorithm's parameters as they are in use: those left as None have the value found for them."""
        return dict(self._model.resolved()["parameters"])

    @property
    def n_samples_seen_(self) -> int:
        """How many samples have been learned."""
        return int(self._model.n_samples_seen())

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
