"""Models of systems, learned from their plain input and output signals."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, Columns, Floats, as_numbers, as_real, names_of, read_inputs, read_samples
from ._parameters import count, real
from ._progress import fraction_bar, with_progress
from ._wrapper import Wrapper
from .forecaster import Forecast


class Slopes(NamedTuple):
    """The next output's slopes: in the past outputs and in the inputs, each from the latest back."""

    outputs: Floats
    inputs: Floats


def as_signal(name: str, values: Any) -> Any:
    """A signal as a table with a row for each time. A data frame keeps its names."""
    if hasattr(values, "columns"):
        return values
    array = as_numbers(name, values)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n_samples,) or (n_samples, n_signals), got {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def _output_names(y: Any, one: bool = False) -> str:
    """Those of a data frame, or of `one` of its rows, as JSON; empty if there are none."""
    names = names_of(y) if one or hasattr(y, "columns") else None
    return json.dumps(names) if names and len(names) > 1 else ""


def _check_outputs(known: str, y: Any, one: bool = False) -> None:
    if known and _output_names(y, one) not in ("", known):
        raise ValueError(f"the outputs must be {known}, in that order; got {_output_names(y, one)}")


@dataclass(eq=False, repr=False)
class System(Wrapper, native=_native.System):
    """The base of system models. A bad signal raises `ValueError` or `TypeError`, and nothing is learned."""

    @classmethod
    def _around(cls, model: _native.System) -> System:
        taps = model.taps()
        system = NARX(model.lags()[0], max_centers=model.max_centers()) if taps is None else Hammerstein(taps)
        system._adopt(model)
        return system

    def _has_learned(self) -> bool:
        return self.n_samples_seen_ > 0

    def _columns(self) -> Columns | None:
        columns = self._model.columns()
        return cast(Columns | None, columns and Columns(*columns))

    def _read(
        self, known: Columns | None, u: Any, y: Any, one: bool = False
    ) -> tuple[Floats, Floats, Columns]:
        return read_samples(type(self).__name__, known, u if one else as_signal("u", u), y, one=one, name="u")

    def update(self, u: ArrayLike, y: ArrayLike) -> Any:
        """Predict one output from the input and the past, learn from it, and return the prediction."""
        if isinstance(u, float) and isinstance(y, float) and (guess := self._model.update(u, y)) is not None:
            return guess
        return self._learn(u, y, one=True)[0]

    def run(self, u: ArrayLike, y: ArrayLike, *, progress: bool = False) -> Array:
        """`update` for each sample, going on from the last that was learned."""
        return self._learn(u, y, progress=progress)

    def _learn(self, u: Any, y: Any, one: bool = False, progress: bool = False) -> Array:
        known = self._columns()
        inputs, targets, columns = self._read(known, u, y, one)
        _check_outputs(self._model.labels(), y, one)
        guesses = with_progress(self._model.run, progress, len(inputs), inputs, targets, columns[2:])
        if known is None and len(inputs):
            self._model.set_labels(_output_names(y, one))
        return columns.targets(guesses)

    @property
    def n_samples_seen_(self) -> int:
        """How many samples have been learned."""
        return int(self._model.n_samples_seen())


def _records(name: str, signals: Any) -> list[Any]:
    """A list of signals is separate records."""
    if not isinstance(signals, list | tuple) or not len(signals) or np.isscalar(signals[0]):
        return [signals]
    if isinstance(signals[0], list | tuple) and len(signals) > len(signals[0]):
        raise ValueError(f"{name} could be rows or records; pass one array for rows, or a list of arrays")
    return list(signals)


@dataclass(eq=False, repr=False)
class NARX(System):
    """A simulator of a plant: its next outputs as a function of its past outputs and its inputs.

    lags: (past outputs, inputs counting the present one); None to choose them by free-run error.
    max_centers: the most centres in each kernel, in eights; None for up to 128. With 0 the model is linear.

    `u` and `y` have shape (n_samples,), or (n_samples, n_signals). Where both are complex they are taken as
    baseband signals, and the kernel respects their phase.

    >>> import numpy as np
    >>> u = np.random.default_rng(0).normal(size=500)
    >>> y = np.convolve(np.tanh(u), 0.5 ** np.arange(30))[:500]
    >>> plant = NARX().fit(u[:400], y[:400])
    >>> bool(np.abs(plant.simulate(u[400:]) - y[400:]).mean() < 0.01)
    True
    """

    lags: tuple[int, int] | None = None
    max_centers: int | None = field(default=None, kw_only=True)

    def _build(self) -> _native.System:
        if not (self.lags is None or (isinstance(self.lags, tuple | list) and len(self.lags) == 2)):
            raise TypeError(f"lags must be (past outputs, inputs) or None, got {self.lags!r}")
        return _native.System.narx(
            None if self.lags is None else (count("lags", self.lags[0]), count("lags", self.lags[1])),
            None if self.max_centers is None else count("max_centers", self.max_centers, 2**32),
        )

    def fit(self, u: ArrayLike, y: ArrayLike, *, progress: bool = False) -> NARX:
        """Start afresh, identify the plant from a record or from lists of separate records, and return it."""
        inputs, outputs = _records("u", u), _records("y", y)
        if len(inputs) != len(outputs):
            raise ValueError(f"u has {len(inputs)} record(s), but y has {len(outputs)}")
        columns = self._read(None, inputs[0], outputs[0])[2]
        records = [self._read(columns, *record)[:2] for record in zip(inputs, outputs)]
        for record in outputs:
            _check_outputs(_output_names(outputs[0]), record)
        with fraction_bar(progress) as report:
            self._adopt(self._model.fitted(records, columns[2:], report))
        self._model.set_labels(_output_names(outputs[0]))
        return self

    def _known_columns(self) -> Columns:
        columns = self._columns()
        if columns is None:
            raise ValueError("the plant is not known yet; call fit")
        return columns

    @overload
    def simulate(self, u: ArrayLike, y0: ArrayLike | None = None, *, level: None = None) -> Array: ...
    @overload
    def simulate(self, u: ArrayLike, y0: ArrayLike | None = None, *, level: float) -> Forecast: ...
    def simulate(self, u: ArrayLike, y0: ArrayLike | None = None, *, level: float | None = None) -> Any:
        """A free run, as long as `u`, from which nothing is learned.

        y0: the first few outputs, as measured, with which the result begins. With fewer than the lags, the
            first is taken to have held before. None goes on from the last sample learned.
        level: the chance that a band should hold each measured output. The result is then a `Forecast`.
        """
        columns = self._known_columns()
        inputs, _ = read_inputs("NARX", columns, as_signal("u", u), name="u")
        _check_outputs(self._model.labels(), y0, one=np.ndim(y0) == 1)  # type: ignore[arg-type]
        start = None if y0 is None else columns.split_targets("y0", _first_outputs(y0, columns))
        tables = self._model.free_run(inputs, start, None if level is None else real("level", level))
        return columns.targets(tables[0]) if level is None else Forecast(*map(columns.targets, tables))

    def linearize(self, u: ArrayLike | None = None) -> Slopes:
        """The slopes of a simulation's next step from the last sample learned, at the next input `u`.

        With None the last input holds. Each has shape (n_outputs, n_lags, n_signals), less the axes of a `y`
        that is a vector and of a single input to it. A complex signal counts as its two parts.
        """
        columns = self._known_columns()
        row = None if u is None else read_inputs("NARX", columns, u, one=True, name="u")[0][0].tolist()
        outputs, inputs = self._model.linearize(row)
        if columns.vector_targets or columns.complex_targets:
            return Slopes(outputs, inputs)
        return Slopes(outputs[0, :, 0], inputs[0, :, 0] if columns.features == 1 else inputs[0])

    @property
    def lags_(self) -> tuple[int, int]:
        """The past outputs and the inputs that it reads: those given, or the longest of those chosen."""
        lags = self._model.lags()[1]
        if lags is None:
            raise AttributeError("the plant is not known yet; call fit")
        return cast(tuple[int, int], lags)


def _first_outputs(y0: ArrayLike, columns: Columns) -> Array:
    """A number, or a vector for several outputs, is one sample."""
    start = np.atleast_1d(as_numbers("y0", y0))
    is_one_row = start.ndim == 1 and columns.outputs > 1 + columns.complex_targets
    return cast(Array, as_signal("y0", start[None] if is_one_row else start))


@dataclass(eq=False, repr=False)
class Hammerstein(System):
    """A real-time echo canceller: a static nonlinearity, and then a linear filter.

    taps: the length of the echo in samples, from 1 to 65,536.

    `u` is the signal played and `y` the one recorded, both real and in any units. `y - run(u, y)` is the
    recording without the echo.

    >>> import numpy as np
    >>> u = np.random.default_rng(0).normal(size=8000)
    >>> y = np.convolve(np.tanh(u), [0, 0.8, -0.3])[:8000]
    >>> bool(np.std((y - Hammerstein(4).run(u, y))[4000:]) < 0.01)
    True
    """

    taps: int

    def _build(self) -> _native.System:
        return _native.System.hammerstein(count("taps", self.taps))

    def fit(self, u: ArrayLike, y: ArrayLike, *, progress: bool = False) -> Hammerstein:
        """Start afresh, learn from every sample in order, and return the canceller."""
        fresh = Hammerstein(self.taps)
        if not len(fresh.run(u, y, progress=progress)):
            raise ValueError("u has 0 samples, while fit needs at least 1")
        self._adopt(fresh._model)
        return self

    def simulate(self, u: ArrayLike) -> Floats:
        """The echo of `u`, going on from the signal learned. Nothing is learned from it."""
        signal = as_real("u", as_signal("u", u))
        if signal.shape[1] != 1:
            raise ValueError(f"u must be one signal, got shape {signal.shape}")
        return np.asarray(self._model.echo(signal[:, 0]))

    def nonlinearity(self, u: ArrayLike) -> Floats:
        """The learned curve at each value. Filtered by `coef_`, plus `intercept_`, it gives `simulate`."""
        values = as_real("u", u)
        return np.asarray(self._model.parts(values.ravel())[2]).reshape(values.shape)

    @property
    def coef_(self) -> Floats:
        """The linear filter, from the present input back."""
        return np.asarray(self._model.parts(np.zeros(0))[0])

    @property
    def intercept_(self) -> float:
        """The output's level."""
        return float(self._model.parts(np.zeros(0))[1])
