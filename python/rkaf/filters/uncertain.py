"""What the filters that know their uncertainty add."""

from typing import Any

from numpy.typing import ArrayLike

from .base import Filter


class UncertainFilter(Filter):
    """With `return_std`, a prediction comes with the standard deviation of the target about it.

    That includes the noise, and is 1 while nothing is learned. For complex targets it is the root
    of the mean squared modulus of the error.
    """

    def predict(self, X: ArrayLike, *, return_std: bool = False, progress: bool = False) -> Any:
        """The prediction for each row, a function of that row alone; or that and the deviations."""
        return self._predict(X, progress=progress, std=return_std)

    def predict_one(self, x: ArrayLike, *, return_std: bool = False) -> Any:
        """The prediction for the next sample; or that and its deviation."""
        return self._predict(x, one=True, std=True) if return_std else super().predict_one(x)

    def run(self, X: ArrayLike, y: ArrayLike, *, return_std: bool = False, progress: bool = False) -> Any:
        """Learn from every row, and return the prediction made before each; or those and the deviations."""
        return self._run(self._core, X, y, progress=progress, std=return_std)
