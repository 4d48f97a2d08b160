"""The theory of Chen et al. (2012), and Remark 1 of Yukawa (2012).

The model is `d = f*(u) + noise`, with noise that is white and independent of the input. EMSE is the
steady-state mean of the squared a priori error against `f*`. `gamma` is `quantization / sigma`.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import as_real
from ._parameters import real
from .filters.kernel import Expansion, MultikernelFilter
from .kernels import Gaussian, Kernel


def _check(name: str, value: float, low: float = 0.0, below: float = math.inf) -> None:
    if not low <= real(name, value) < below:
        raise ValueError(f"{name} must be in [{low:g}, {below:g}), got {value}")


def feature_space_quantization(gamma: float) -> float:
    """The quantization size in the Gaussian kernel's feature space (eq. 9)."""
    _check("gamma", gamma)
    return math.sqrt(-2 * math.expm1(-(gamma**2) / 2))


def max_step_size(at_inputs: ArrayLike, at_centers: ArrayLike, noise_variance: float) -> float:
    """The greatest step size at which the mean squared RKHS error does not grow (eq. 25).

    The arrays are samples of `f* - f`, at the inputs and at the centres that they are quantized
    to. A result of 0 or less means that no step size is safe.
    """
    _check("noise_variance", noise_variance)
    a, b = as_real("at_inputs", at_inputs), as_real("at_centers", at_centers)
    if a.shape != b.shape or not a.size or not np.isfinite(a * b).all():
        raise ValueError("at_inputs and at_centers must be finite, not empty, and of one shape")
    power = float(np.mean(a**2)) + noise_variance
    return 2 * float(np.mean(a * b)) / power if power else math.inf


def steady_state_emse(step_size: float, noise_variance: float) -> float:
    """The EMSE of KLMS (eq. 37).

    >>> round(steady_state_emse(0.6, 0.04), 4)
    0.0171
    """
    return emse_bounds(step_size, noise_variance, gamma=0.0, target_norm=0.0)[0]


def emse_bounds(
    step_size: float, noise_variance: float, gamma: float, target_norm: float
) -> tuple[float, float]:
    """The lower and upper bounds on the EMSE of QKLMS (eq. 36). `target_norm` is `‖f*‖`, not squared."""
    _check("step_size", step_size, below=2)
    _check("noise_variance", noise_variance)
    _check("target_norm", target_norm)
    noise, slack = step_size * noise_variance, 2 * feature_space_quantization(gamma) * target_norm**2
    return max(0.0, (noise - slack) / (2 - step_size)), (noise + slack) / (2 - step_size)


def rkhs_norm(filter: Expansion) -> float:
    """The norm of a kernel filter's function. Squares add over kernels and outputs."""
    if not filter.n_centers_:
        return 0.0
    if isinstance(filter, MultikernelFilter):
        values = filter.contributions(filter.centers_)
    else:
        values = filter.predict(filter.centers_) - filter.intercept_
    return math.sqrt(max(0.0, float(np.vdot(filter.coef_, values).real)))


def matching_coherence(
    coherence: float, kernels: Kernel | Sequence[Kernel], others: Kernel | Sequence[Kernel]
) -> float:
    """The threshold at which `others` admit the centres that `kernels` admit at `coherence`.

    This is Yukawa's Remark 1. It holds for Gaussians of one width, of which only the widest counts.

    >>> round(matching_coherence(0.5, Gaussian(2.0), [Gaussian(1.0), Gaussian(0.1)]), 4)
    0.0625
    """
    if not 0 < real("coherence", coherence) <= 1:
        raise ValueError(f"coherence must be in (0, 1], got {coherence}")
    return float(coherence ** ((_widest(kernels) / _widest(others)) ** 2))


def _widest(kernels: Kernel | Sequence[Kernel]) -> float:
    listed = [kernels] if isinstance(kernels, Kernel) else kernels
    widths = [k.sigma for k in listed if isinstance(k, Gaussian) and not isinstance(k.sigma, Sequence)]
    if not widths or len(widths) < len(listed):
        raise ValueError(f"the kernels must be Gaussians of one width each, got {kernels!r}")
    return max(widths)
