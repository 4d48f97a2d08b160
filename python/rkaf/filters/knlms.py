"""The normalised family of Yukawa (2012)."""

from dataclasses import dataclass

from .base import DEFAULT
from .kernel import KernelFilter, MultikernelFilter


@dataclass(eq=False, repr=False, kw_only=True)
class KNLMS(KernelFilter):
    """Kernel normalised LMS (Richard et al. 2009): `MKNLMSCS` with one kernel.

    step_size: η, in (0, 2).
    coherence: δ, in (0, 1]. A sample becomes a centre if no normalised kernel value exceeds it.
    regularization: ρ, at least 0.
    """

    _algorithm = "Knlms"
    step_size: float = DEFAULT
    coherence: float = DEFAULT
    regularization: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class MKNLMSCS(MultikernelFilter):
    """Multikernel NLMS with coherence-based sparsification. The parameters are those of `KNLMS`.

    >>> import rkaf
    >>> f = rkaf.MKNLMSCS([rkaf.Gaussian(1.0), rkaf.Linear()], step_size=1.0, regularization=0.0)
    >>> f.fit([[1.0]], [2.0]).contributions([[1.0]]).tolist()
    [[1.0, 1.0]]
    """

    _algorithm = "MknlmsCs"
    step_size: float = DEFAULT
    coherence: float = DEFAULT
    regularization: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class MKNLMSBT(MultikernelFilter):
    """Multikernel NLMS with block soft-thresholding, which removes centres that do not earn a place.

    The rule for the penalty's weights is reconstructed from the paper's prose, and the size control
    is our own, in place of its eq. 16. Over `max_centers`, the centre with the shortest
    coefficients is dropped, as in the paper.

    step_size: η, in (0, 2).
    tolerance: ε, in the target's units. Smaller errors are ignored.
    penalty: λ, in the target's units.
    norm_threshold: τ. A centre whose coefficients are longer feels only `small_weight` of the penalty.
    small_weight: ω, in (0, 1].
    min_centers: with `max_centers`, the band in which the size control tries to hold the dictionary
        by raising τ and ω. Only the upper end is guaranteed.
    """

    _algorithm = "MknlmsBt"
    step_size: float = DEFAULT
    tolerance: float = DEFAULT
    penalty: float = DEFAULT
    norm_threshold: float = DEFAULT
    small_weight: float = DEFAULT
    min_centers: int | None = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class KAP(KernelFilter):
    """Kernel affine projection (Richard et al. 2009): KNLMS that fits the last few samples at once.

    step_size, coherence, regularization: as in `KNLMS`.
    memory: how many samples, the present one included; from 1 to 256.
    """

    _algorithm = "Kap"
    step_size: float = DEFAULT
    coherence: float = DEFAULT
    regularization: float = DEFAULT
    memory: int = DEFAULT
