"""AutoFilter() on real tables, beside River's forests and LightGBM, all with their defaults.

    python benches/accuracy.py FOLDER

Each .npz file of the folder holds one table, as `X` and `y`, in the order in which it was published.
Scores are the mean squared error over the variance, in dB.
"""

import sys
import time
from itertools import pairwise
from pathlib import Path

import lightgbm
import numpy as np
import rkaf
from river import forest

REFITS = 20


def decibels(guesses, y):
    return 10 * np.log10(np.mean((guesses - y) ** 2) / y.var())


def boosted(X, y):
    return lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, y))


def refitted(X, y):
    """Each twentieth of the stream is predicted from all before it."""
    ends = np.linspace(0, len(y), REFITS + 1).astype(int)
    parts = [boosted(X[:start], y[:start]).predict(X[start:end]) for start, end in pairwise(ends[1:])]
    return np.concatenate([np.zeros(ends[1]), *parts])


def progressive(model, X, y):
    guesses = []
    for x, target in zip((dict(enumerate(row)) for row in X.tolist()), y.tolist()):
        guesses.append(model.predict_one(x) or 0.0)
        model.learn_one(x, target)
    return np.array(guesses)


RIVALS = {
    "LightGBM": refitted,
    "ARF": lambda X, y: progressive(forest.ARFRegressor(seed=1), X, y),
    "AMF": lambda X, y: progressive(forest.AMFRegressor(seed=1), X, y),
}


def stream(run, X, y):
    """The score on the second half, and the microseconds for one row."""
    start = time.process_time()
    guesses = run(X, y)
    return decibels(guesses[len(y) // 2 :], y[len(y) // 2 :]), 1e6 * (time.process_time() - start) / len(y)


def row(path):
    X, y = (np.load(path)[name].astype(float) for name in "Xy")
    ours, micros = stream(rkaf.AutoFilter().run, X, y)
    amf_micros = stream(RIVALS["AMF"], X, y)[1]
    with_last_target = np.c_[X, np.r_[y[0], y[:-1]]]
    best = min(
        (stream(run, table, y)[0], name) for name, run in RIVALS.items() for table in (X, with_last_target)
    )
    cut = 3 * len(y) // 4
    models = rkaf.AutoFilter().fit(X[:cut], y[:cut]), boosted(X[:cut], y[:cut])
    frozen = [f"{decibels(model.predict(X[cut:]), y[cut:]):.1f}" for model in models]
    size = f"{len(y):,} × {X.shape[1]}"
    return [
        path.stem,
        size,
        f"{ours:.1f}",
        f"{best[0]:.1f} {best[1]}",
        *frozen,
        f"{micros:.0f}",
        f"{amf_micros:.0f}",
    ]


if __name__ == "__main__":
    rkaf.set_num_threads(1)
    print("| Table | Size | Stream | Best rival | Frozen | LightGBM | µs | AMF, µs |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    for path in sorted(Path(sys.argv[1]).glob("*.npz")):
        print("|", " | ".join(row(path)), "|", flush=True)
