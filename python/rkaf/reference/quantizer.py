"""The online quantizer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import Array, as_real, as_rows
from .base import check_finite
from .kernels import distances


@dataclass(eq=False)
class Quantizer:
    size: float = 0.5

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> Quantizer:
        self.centers_: Array = np.zeros((0, 0))
        return self

    def quantize(self, X: ArrayLike) -> NDArray[np.intp]:
        rows, indices = as_rows("X", as_real("X", X)), []
        check_finite(X=rows)
        for x in rows:
            self.centers_ = self.centers_.reshape(self.n_centers_, len(x))
            found = distances(self.centers_, x)
            if found.min(initial=np.inf) <= self.size:
                indices.append(int(found.argmin()))
            else:
                indices.append(self.n_centers_)
                self.centers_ = np.vstack([self.centers_, x])
        return np.array(indices, np.intp)

    @property
    def n_centers_(self) -> int:
        return len(self.centers_)
