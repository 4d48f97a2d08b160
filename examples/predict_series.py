"""Predict a series online with QKLMS. Pass a file of numbers, or nothing for Mackey-Glass."""

import sys
import time

import numpy as np
import rkaf

series = np.loadtxt(sys.argv[1]) if len(sys.argv) > 1 else rkaf.datasets.mackey_glass(20_000)
X, y = rkaf.datasets.embed(series, lags=10)

f = rkaf.QKLMS()
start = time.perf_counter()
guesses = f.run(X, y)  # each guess is made before the filter sees its target
seconds = time.perf_counter() - start

half = len(y) // 2
error = 10 * np.log10(np.mean((guesses - y)[half:] ** 2) / y[half:].var())
print(f"error {error:.1f} dB, {f.n_centers_} centres, {len(y) / seconds:,.0f} samples a second")
