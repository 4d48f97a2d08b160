"""The online vector quantizer of Chen et al. (2012), on its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Floats, as_real, as_rows
from ._parameters import Parameters, real
from ._persist import Persistent


@dataclass(eq=False, repr=False)
class Quantizer(Parameters, Persistent, native=_native.Quantizer):
    """Gives each input its nearest centre, or makes it a new centre if none is within `size`.

    >>> Quantizer(0.5).quantize([[0.0], [1.0], [0.25], [0.5]]).tolist()
    [0, 1, 0, 0]
    """

    size: float = 0.5

    def __post_init__(self) -> None:
        self.reset()

    @classmethod
    def _around(cls, model: _native.Quantizer) -> Quantizer:
        quantizer = cls(model.size())
        quantizer._adopt(model)
        return quantizer

    def _configure(self, *, may_wait: bool) -> None:
        if self.n_centers_:
            raise ValueError("size cannot change once there are centres; call reset() first")
        self.reset()

    def quantize(self, X: ArrayLike) -> NDArray[np.intp]:
        """The index of each row's centre, adding centres as it goes. Ties go to the oldest."""
        return np.asarray(self._model.quantize(as_rows("X", as_real("X", X))))

    def reset(self) -> Quantizer:
        """Forget the centres, and return the quantizer."""
        self._model = _native.Quantizer(real("size", self.size))
        return self

    @property
    def centers_(self) -> Floats:
        """A copy of the centres, of shape (n_centers, n_features), oldest first."""
        return np.asarray(self._model.centers())

    @property
    def n_centers_(self) -> int:
        """The number of centres."""
        return int(self._model.n_centers())
