"""Kernel least squares: the most accurate filters, at a cost that grows with the square of the centres.

They always have a budget. `max_centers` is at most 20,000, and None means the class's default.
"""

from dataclasses import dataclass

from .base import DEFAULT
from .kernel import KernelFilter
from .uncertain import UncertainFilter


@dataclass(eq=False, repr=False, kw_only=True)
class KRLS(KernelFilter):
    """Kernel recursive least squares (Engel et al. 2004), on all the samples so far.

    max_centers: once there are this many, it admits no more, and goes on fitting those that it has.
    ald_threshold: ν, at least 0. A sample becomes a centre if its squared distance from the span of
        the others, in the kernel's feature space, is greater. None for 0.01, or without a kernel for
        what is found from the error.
    """

    _algorithm = "Krls"
    max_centers: int | None = DEFAULT
    ald_threshold: float | None = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class QKRLS(KernelFilter):
    """Quantized kernel RLS: ridge regression on all the samples so far, each moved to its centre.

    max_centers: past it, the centre that the others predict best is dropped, idle ones first.
    quantization: as in `QKLMS`, but None means a fifth of the kernel's width.
    regularization: ρ, above 0.
    """

    _algorithm = "Qkrls"
    max_centers: int | None = DEFAULT
    quantization: float | None = DEFAULT
    regularization: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class SWKRLS(KernelFilter):
    """Sliding-window kernel RLS (Van Vaerenbergh et al. 2006): ridge regression on the last samples.

    max_centers: the length of the window.
    regularization: ρ, above 0.
    """

    _algorithm = "SwKrls"
    max_centers: int | None = DEFAULT
    regularization: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class FBKRLS(KernelFilter):
    """Fixed-budget kernel RLS (Van Vaerenbergh et al. 2010): ridge regression on the samples it keeps.

    max_centers: past it, the sample that the others predict best is dropped.
    regularization: ρ, above 0.
    """

    _algorithm = "FbKrls"
    max_centers: int | None = DEFAULT
    regularization: float = DEFAULT


@dataclass(eq=False, repr=False, kw_only=True)
class KRLST(UncertainFilter, KernelFilter):
    """The kernel RLS tracker (Van Vaerenbergh et al. 2012): a Gaussian process that forgets.

    max_centers: past it, the centre that the others predict best is dropped.
    forgetting: λ, in (0, 1]. It remembers about `1 / (1 - λ)` samples.
    regularization: ρ, above 0: the noise variance over the signal variance.

    Left as None, λ is 0.9999 and ρ is 0.01, or without a kernel they are found from the error.
    """

    _algorithm = "Krlst"
    max_centers: int | None = DEFAULT
    forgetting: float | None = DEFAULT
    regularization: float | None = DEFAULT
