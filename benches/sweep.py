"""Time every filter and kernel at many sizes, through run, update and predict, to find cliffs.

    python benches/sweep.py          RKAF_SIMD=avx2 times that level

Each cell is nanoseconds for one sample: run / update / predict, on one thread.
"""

import dataclasses
import time

import numpy as np
import rkaf

FEATURES = (1, 2, 3, 7, 16, 33, 100, 500)
# Options under which a filter admits every sample.
GREEDY = {
    "quantization": 0.0,
    "coherence": 1.0,
    "distance_threshold": 0.0,
    "error_threshold": 0.0,
    "redundant_threshold": -1e9,
    "ald_threshold": 0.0,
    "penalty": 0.0,
}
# And options under which it admits none.
FRUGAL = {
    "quantization": 1e9,
    "coherence": 1e-3,
    "distance_threshold": 1e9,
    "abnormal_threshold": -1e9,
    "ald_threshold": 1e9,
}


def per_sample(call, n):
    times = []
    while len(times) < 2 or sum(times) < 0.01:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e9 * min(times) / n


def cell(cls, make_kernel, features, centers, evicting):
    """A filter of this size that either stays as it is, or evicts for every sample."""
    names, rng = {field.name for field in dataclasses.fields(cls)}, np.random.default_rng(0)
    options = {name: value for name, value in GREEDY.items() if name in names}
    options |= {"step_size": 0.01, "global_step_size": 1e-5, "max_centers": centers if evicting else None}
    options |= {"kernel": make_kernel(features), "kernels": [make_kernel(features), rkaf.Gaussian(0.2)]}
    f = cls(**{name: value for name, value in options.items() if name in names})
    X = rng.uniform(-1, 1, (centers + 2048, features)) / features**0.5
    y = np.sin(3 * X.sum(1))
    f.run(X[:centers], y[:centers])
    if not evicting:
        f.set_params(**{name: value for name, value in FRUGAL.items() if name in names})
    n = 2048 if centers * features < 1e5 else 512
    X, y = X[centers:][:n], y[centers:][:n]
    samples = list(zip(X, y.tolist()))[:256]
    calls = (
        (lambda: f.run(X, y), n),
        (lambda: [f.update(*s) for s in samples], 256),
        (lambda: f.predict(X), n),
    )
    return "/".join(f"{per_sample(*call):.0f}" for call in calls)


def row(label, cls, make_kernel, centers, evicting=False):
    cells = (cell(cls, make_kernel, d, centers, evicting) if centers**2 * d < 4e10 else "" for d in FEATURES)
    print(f"{label:22}{centers:7}", *(f"{text:>17}" for text in cells), flush=True)


def gaussian(features):
    return rkaf.Gaussian(0.5)


if __name__ == "__main__":
    rkaf.set_num_threads(1)
    print(f"{rkaf.simd_level():22}centres", *(f"{d:8} features" for d in FEATURES))
    for size in (5, 50, 1000, 10_000, 100_000):
        row("QKLMS", rkaf.QKLMS, gaussian, size)
    for name, make in {
        "per feature": lambda d: rkaf.Gaussian([0.5] * d),
        "Laplacian": lambda d: rkaf.Laplacian(0.5),
        "Matern": lambda d: rkaf.Matern(0.5, 2.5),
        "Polynomial": lambda d: rkaf.Polynomial(3, 0.1),
        "Linear": lambda d: rkaf.Linear(),
    }.items():
        row(f"QKLMS, {name}", rkaf.QKLMS, make, 1000)
    for name in ("QKLMSGU", "NCKLMS", "SCKLMS", "QKMCC", "QKAPA", "KNLMS", "KAP", "MKNLMSCS"):
        for size in (50, 1000):
            row(name, getattr(rkaf, name), gaussian, size)
    for name in ("KLMS", "QKAPA", "KNLMS", "KAP", "MKNLMSCS", "MKNLMSBT"):
        for size in (50, 1000):
            row(f"{name}, evicting", getattr(rkaf, name), gaussian, size, evicting=True)
    for name in ("KRLS", "QKRLS", "SWKRLS", "FBKRLS", "KRLST"):
        row(f"{name}, full", getattr(rkaf, name), lambda d: rkaf.Laplacian(0.5), 100, evicting=True)
    for name in ("LMS", "NLMS", "RLS"):
        row(name, getattr(rkaf, name), gaussian, 0)
