"""The KLMS family of Chen et al. (2012)."""

from dataclasses import dataclass

from .base import DEFAULT
from .kernel import KernelFilter


@dataclass(eq=False, repr=False, kw_only=True)
class KLMS(KernelFilter):
    """Kernel least mean squares: every sample becomes a centre.

    step_size: η, above 0.
    """

    _algorithm = "Klms"
    step_size: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class QKLMS(KernelFilter):
    """Quantized KLMS: a sample close to a centre updates its coefficient; any other becomes a centre.

    step_size: η, above 0.
    quantization: the Euclidean distance within which a sample is close. None means half the
        kernel's width (its least, if it has several), or 0.5 if it has none.

    >>> import rkaf
    >>> f = rkaf.QKLMS(rkaf.Gaussian(1.0), step_size=0.5, quantization=0.5)
    >>> f.update([0.0], 1.0), f.update([0.0], 1.0), f.n_centers_
    (0.0, 0.5, 1)
    """

    _algorithm = "Qklms"
    step_size: float = DEFAULT
    quantization: float | None = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class QKLMSGU(KernelFilter):
    """QKLMS with a global update: a sample close to a centre updates every coefficient.

    The paper gives the idea (Remark 3); the formula `a_j += η_g e k(c_j, u)` is our reading.

    step_size, quantization: as in `QKLMS`.
    global_step_size: η_g, above 0. The update is not normalised, so it must be small.
    """

    _algorithm = "QklmsGu"
    step_size: float = DEFAULT
    quantization: float | None = DEFAULT
    global_step_size: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class NCKLMS(KernelFilter):
    """KLMS with the novelty criterion: only samples that are far and badly predicted are learned.

    step_size: η, above 0.
    distance_threshold: δ₁, a plain distance. None means a tenth of the kernel's width.
    error_threshold: δ₂.
    """

    _algorithm = "NcKlms"
    step_size: float = DEFAULT
    distance_threshold: float | None = DEFAULT
    error_threshold: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class SCKLMS(KernelFilter):
    """KLMS with the surprise criterion: samples that are abnormal or redundant are ignored.

    step_size: η, above 0.
    regularization: λ, the least predictive variance; above 0.
    abnormal_threshold: T₁, the surprise above which a sample is an outlier.
    redundant_threshold: T₂, at most T₁, the surprise below which it brings nothing new.
    """

    _algorithm = "ScKlms"
    step_size: float = DEFAULT
    regularization: float = DEFAULT
    abnormal_threshold: float = DEFAULT
    redundant_threshold: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class QKMCC(KernelFilter):
    """QKLMS for targets with outliers: the step is multiplied by `exp(-e² / (2 error_width²))`.

    step_size, quantization: as in `QKLMS`.
    error_width: above 0. Errors of several times this are not learned from.
    """

    _algorithm = "Qkmcc"
    step_size: float = DEFAULT
    quantization: float | None = DEFAULT
    error_width: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class QKAPA(KernelFilter):
    """Quantized kernel affine projection: QKLMS that learns again from the last few samples.

    step_size: η, above 0. Keep it below `2 / memory`.
    quantization: as in `QKLMS`.
    memory: how many samples, the present one included; from 1 to 256.
    """

    _algorithm = "Qkapa"
    step_size: float = DEFAULT
    quantization: float | None = DEFAULT
    memory: int = DEFAULT
