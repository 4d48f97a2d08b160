"""Kernel adaptive filters: learning a nonlinear function from a stream, one sample at a time."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _native
from ._native import DivergenceError, get_num_threads, simd_level
from ._parameters import count as _count
from ._persist import from_bytes, load
from .backtesting import Backtest, backtest
from .curves import LearningCurve, learning_curve
from .filters.auto import AutoFilter
from .filters.klms import KLMS, NCKLMS, QKAPA, QKLMS, QKLMSGU, QKMCC, SCKLMS
from .filters.knlms import KAP, KNLMS, MKNLMSBT, MKNLMSCS
from .filters.least_squares import FBKRLS, KRLS, KRLST, QKRLS, SWKRLS
from .filters.linear import LMS, NLMS, RLS
from .fleet import Fleet
from .forecaster import Forecast, Forecaster
from .kernels import Gaussian, Laplacian, Linear, Matern, Polynomial
from .quantizer import Quantizer
from .systems import NARX, Hammerstein, Slopes

__version__ = _native.VERSION
__all__ = [
    "FBKRLS",
    "KAP",
    "KLMS",
    "KNLMS",
    "KRLS",
    "KRLST",
    "LMS",
    "MKNLMSBT",
    "MKNLMSCS",
    "NARX",
    "NCKLMS",
    "NLMS",
    "QKAPA",
    "QKLMS",
    "QKLMSGU",
    "QKMCC",
    "QKRLS",
    "RLS",
    "SCKLMS",
    "SWKRLS",
    "AutoFilter",
    "Backtest",
    "DivergenceError",
    "Fleet",
    "Forecast",
    "Forecaster",
    "Gaussian",
    "Hammerstein",
    "Laplacian",
    "LearningCurve",
    "Linear",
    "Matern",
    "Polynomial",
    "Quantizer",
    "Slopes",
    "backtest",
    "from_bytes",
    "get_num_threads",
    "learning_curve",
    "load",
    "set_num_threads",
    "simd_level",
]


def set_num_threads(threads: int) -> None:
    """Set the most threads that one call may use. The number changes no bit of any result.

    At first it is the number of cores that the process may run on, or `OMP_NUM_THREADS` if lower.
    """
    _native.set_num_threads(_count("threads", threads))


if TYPE_CHECKING:
    from . import datasets as datasets
    from . import reference as reference
    from . import river as river
    from . import spark as spark
    from . import theory as theory
else:

    def __getattr__(name: str) -> object:
        """Import these modules on first use, to keep `import rkaf` quick."""
        if name in ("datasets", "reference", "river", "spark", "theory"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
