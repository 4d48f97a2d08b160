"""The same classes in plain NumPy: slow, obvious, and sharing no arithmetic with Rust.

They are for cross-checking and for reading. They need an explicit kernel, and they check their
inputs but not their parameters.
"""

from ..kernels import Gaussian, Laplacian, Linear, Matern, Polynomial
from .klms import KLMS, NCKLMS, QKLMS, QKLMSGU, SCKLMS
from .knlms import KNLMS, MKNLMSBT, MKNLMSCS
from .linear import LMS, NLMS
from .quantizer import Quantizer

__all__ = [
    "KLMS",
    "KNLMS",
    "LMS",
    "MKNLMSBT",
    "MKNLMSCS",
    "NCKLMS",
    "NLMS",
    "QKLMS",
    "QKLMSGU",
    "SCKLMS",
    "Gaussian",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "Quantizer",
]
