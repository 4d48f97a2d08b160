"""What must be set before NumPy is imported."""

import os

# The tests run side by side and their matrices are small, so BLAS's threads only get in the way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
