"""QKLMS in rkaf beside a NumPy loop, a Numba loop and vectorised C, and MKNLMS-CS beside C.

    python benches/compare.py [PLOT.png]

Needs a C compiler and the `bench` extra. The C is built for the instruction set that rkaf uses.
Fails if any of the predictions disagree.
"""

import ctypes
import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import rkaf

STEP, REGULARIZATION = 0.3, 0.03


def numpy_loop(X, y, sigma, quantization):
    centers, weights, guesses, size = np.empty_like(X), np.zeros(len(X)), np.empty(len(X)), 0
    for i, x in enumerate(X):
        offsets = centers[:size] - x
        squared = np.einsum("ij,ij->i", offsets, offsets)
        guesses[i] = weights[:size] @ np.exp(np.maximum(squared * (-0.5 / sigma**2), -600))
        if not size or squared[chosen := squared.argmin()] > quantization**2:
            centers[size], chosen, size = x, size, size + 1
        weights[chosen] += STEP * (y[i] - guesses[i])
    return guesses


@numba.njit(fastmath=True)
def numba_loop(X, y, sigma, quantization):
    centers, weights, guesses, size = np.empty_like(X), np.zeros(len(X)), np.empty(len(X)), 0
    for i in range(len(X)):
        guess, least, chosen = 0.0, 1e308, 0
        for j in range(size):
            squared = 0.0
            for k in range(X.shape[1]):
                squared += (centers[j, k] - X[i, k]) ** 2
            guess += weights[j] * np.exp(max(squared * (-0.5 / sigma**2), -600))
            if squared < least:
                least, chosen = squared, j
        if least > quantization**2:
            centers[size], chosen, size = X[i], size, size + 1
        weights[chosen] += STEP * (y[i] - guess)
        guesses[i] = guess
    return guesses


@functools.cache
def c_library():
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-ffast-math", "-fPIC"]
        flags += {"avx512": ["-mprefer-vector-width=512"], "avx2": ["-mno-avx512f"]}.get(
            rkaf.simd_level(), []
        )
        subprocess.run(
            ["cc", *flags, "-c", Path(__file__).with_name("baseline.c"), "-o", f"{folder}/o"], check=True
        )
        # Linking with -ffast-math would flush subnormals in the whole process.
        subprocess.run(["cc", "-shared", f"{folder}/o", "-o", f"{folder}/so", "-lm"], check=True)
        return ctypes.CDLL(f"{folder}/so")


def vectorised_c(X, y, sigma, quantization):
    guesses, numbers = np.empty(len(X)), map(ctypes.c_double, (sigma, STEP, quantization))
    c_library().qklms(X.ctypes, y.ctypes, *map(ctypes.c_long, X.shape), *numbers, guesses.ctypes)
    return guesses


def ours(threads, X, y, sigma, quantization):
    rkaf.set_num_threads(threads)
    return rkaf.QKLMS(rkaf.Gaussian(sigma), step_size=STEP, quantization=quantization).run(X, y)


CONTESTANTS = {
    "NumPy": numpy_loop,
    "Numba": numba_loop,
    "C": vectorised_c,
    "rkaf": functools.partial(ours, 1),
    "rkaf, 2 threads": functools.partial(ours, 2),
}


def multikernel_c(X, y, sigmas, coherence):
    guesses, widths = np.empty(len(X)), np.array(sigmas)
    sizes, numbers = map(ctypes.c_long, X.shape), map(ctypes.c_double, (STEP, coherence, REGULARIZATION))
    c_library().mknlms_cs(
        X.ctypes, y.ctypes, *sizes, widths.ctypes, ctypes.c_long(len(widths)), *numbers, guesses.ctypes
    )
    return guesses


def our_multikernel(X, y, sigmas, coherence):
    rkaf.set_num_threads(1)
    kernels = [rkaf.Gaussian(sigma) for sigma in sigmas]
    return rkaf.MKNLMSCS(kernels, step_size=STEP, coherence=coherence, regularization=REGULARIZATION).run(
        X, y
    )


def stream(samples, features):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (samples, features))
    return X, np.cos(2 * X.sum(1) / features**0.5) + 0.1 * rng.normal(size=samples)


def best_times(contestants, X, y, *settings):
    """Each contestant's best nanoseconds for one sample."""
    expected, times = contestants["C"](X, y, *settings), {name: [] for name in contestants}
    for _ in range(9):
        for name, contestant in contestants.items():
            if sum(times[name]) < 1:
                start = time.perf_counter()
                guesses = contestant(X, y, *settings)
                times[name].append(time.perf_counter() - start)
                np.testing.assert_allclose(guesses, expected, rtol=0, atol=1e-9, err_msg=name)
    return {name: 1e9 * min(seconds) / len(X) for name, seconds in times.items()}


def race(samples, features, sigma, quantization):
    """QKLMS's final number of centres, and its times."""
    X, y = stream(samples, features)
    size = rkaf.Quantizer(quantization).quantize(X).max() + 1
    return size, best_times(CONTESTANTS, X, y, sigma, quantization)


def multikernel_table():
    print("\n| Features | Widths | C | rkaf | C / rkaf |\n| --: | --- | --: | --: | --: |")
    for samples, features, widest, coherence in ((30_000, 3, 0.8, 0.95), (6000, 12, 1.6, 0.7)):
        for ratio in (2, 1.7):
            contestants, sigmas = {"C": multikernel_c, "rkaf": our_multikernel}, [widest, widest / ratio]
            theirs, own = best_times(contestants, *stream(samples, features), sigmas, coherence).values()
            print(f"| {features} | {ratio} to 1 | {theirs:,.0f} | {own:,.0f} | {theirs / own:.1f} |")


def table():
    print("| Features | Centres |", " | ".join(CONTESTANTS), "| C / rkaf | C / 2 threads |")
    print("| --: " * (len(CONTESTANTS) + 4) + "|")
    for case in (
        (200_000, 1, 0.25, 0.07),
        (60_000, 4, 0.6, 0.35),
        (20_000, 10, 0.9, 1.0),
        (6000, 100, 5, 6.6),
        (50_000, 2, 0.012, 0.006),
    ):
        size, times = race(*case)
        ratios = (f"{times['C'] / times[name]:.1f}" for name in ("rkaf", "rkaf, 2 threads"))
        print(
            "|",
            " | ".join([str(case[1]), f"{size:,}", *(f"{t:,.0f}" for t in times.values()), *ratios]),
            "|",
            flush=True,
        )


def plot(path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    sweeps = {
        "8 features, a wide kernel": [(15_000, 8, 0.8, q) for q in (2.2, 1.7, 1.3, 1.0, 0.8, 0.55)],
        "2 features, a kernel twice the spacing": [
            (15_000, 2, 2 * q, q) for q in (0.4, 0.2, 0.1, 0.05, 0.02, 0.008)
        ],
    }
    for axes, (title, cases) in zip(figure.subplots(1, 2, sharey=True), sweeps.items()):
        sizes, times = zip(*(race(*case) for case in cases))
        for name in CONTESTANTS:
            axes.loglog(sizes, [row[name] for row in times], "o-", label=name, markersize=3)
        axes.set(title=title, xlabel="centres at the end")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("nanoseconds for one sample")
    figure.axes[0].legend()
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    numba_loop(np.ones((1, 1)), np.ones(1), 1.0, 1.0)  # compiles it
    print(f"Nanoseconds for one sample, at the {rkaf.simd_level()} level.\n")
    table()
    multikernel_table()
    if sys.argv[1:]:
        plot(sys.argv[1])
