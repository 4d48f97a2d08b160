"""AutoFilter() beside the best of River's regressors, picked with hindsight for each stream.

    python benches/accuracy.py [NAME=FILE ...]

Each sample is predicted before it is learned. The score is the mean squared error over the variance
in the second half, in dB. A file holds a series, which is predicted from its last 10 values.
"""

import sys
import time

import numpy as np
import rkaf
from river import forest, linear_model, neighbors, preprocessing, tree
from rkaf.datasets import embed, lorenz, mackey_glass, switching_series

RIVALS = [
    linear_model.LinearRegression,
    linear_model.BayesianLinearRegression,
    neighbors.KNNRegressor,
    tree.HoeffdingTreeRegressor,
    lambda: forest.ARFRegressor(seed=0),
    lambda: forest.AMFRegressor(seed=0),
]


def streams():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(2000, 10)), 0.1 * rng.normal(size=2000)
    yield "Mackey-Glass", *embed(mackey_glass(2000), 7)
    yield "Lorenz, noisy", *embed(lorenz(2000, noise=0.1), 5)
    yield "Switching", *embed(switching_series(2000, switch_at=1200), 2)
    yield "2 of 10 features count", X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + noise
    yield "Step function", X[:, :3], np.sign(X[:, 0]) + (X[:, 1] > 0.5) + noise
    yield "Linear", X, X @ np.arange(10) + noise
    yield "Noise", X, noise
    for name, path in (argument.split("=", 1) for argument in sys.argv[1:]):
        yield name, *embed(np.loadtxt(path), 10)


def progressive(regressor, X, y):
    model = preprocessing.StandardScaler() | preprocessing.TargetStandardScaler(regressor)
    for x, target in zip((dict(enumerate(row)) for row in X.tolist()), y.tolist()):
        yield model.predict_one(x) or 0.0
        model.learn_one(x, target)


def measure(run, X, y):
    start = time.perf_counter()
    errors = (np.fromiter(run(X, y), float) - y)[len(y) // 2 :]
    taken = time.perf_counter() - start
    return 10 * np.log10(np.mean(errors**2) / y[len(y) // 2 :].var()), 1e6 * taken / len(y)


def rival(regressor, X, y):
    return *measure(lambda X, y: progressive(regressor, X, y), X, y), type(regressor).__name__


if __name__ == "__main__":
    print("| Stream | AutoFilter, dB | µs | River's best, dB | µs | Which |\n|---|--:|--:|--:|--:|---|")
    for name, X, y in streams():
        ours = measure(rkaf.AutoFilter().run, X, y)
        best = min(rival(make(), X, y) for make in RIVALS)
        print(f"| {name} | {ours[0]:.1f} | {ours[1]:.0f} | {best[0]:.1f} | {best[1]:.0f} | {best[2]} |")
