"""The same classes in plain NumPy: slow, obvious, and sharing no arithmetic with Rust.

They are for cross-checking and for reading. They need an explicit kernel, and they check their
inputs but not their parameters.
"""

from ..kernels import Gaussian, Laplacian, Linear, Matern, Polynomial
from .klms import KLMS, NCKLMS, QKAPA, QKLMS, QKLMSGU, QKMCC, SCKLMS
from .knlms import KAP, KNLMS, MKNLMSBT, MKNLMSCS
from .least_squares import FBKRLS, KRLS, KRLST, QKRLS, SWKRLS
from .linear import LMS, NLMS, RLS
from .quantizer import Quantizer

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
    "Gaussian",
    "Laplacian",
    "Linear",
    "Matern",
    "Polynomial",
    "Quantizer",
]
