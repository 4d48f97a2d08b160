"""Error against time for every filter, with its defaults, on a stationary and a switching task.

python benches/choosing.py PLOT.png
"""

import sys
import time

import numpy as np
import rkaf
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from rkaf.datasets import embed, mackey_glass

rng = np.random.default_rng(0)
inputs = rng.uniform(-1, 1, (12_000, 3))
mixes = rng.normal(size=(8, 3)).repeat(1500, axis=0)
TASKS = {
    "Stationary: Mackey-Glass with noise, 7 lags": embed(mackey_glass(12_000, noise=0.003), 7),
    "Switching: a new function every 1,500 samples": (
        inputs,
        np.sin(1.5 * np.sum(inputs * mixes, axis=1)) + 0.03 * rng.normal(size=12_000),
    ),
}
NAMES = [name for name in rkaf.__all__ if hasattr(getattr(rkaf, name), "partial_fit")]
FILTERS = {name: getattr(rkaf, name)() for name in NAMES} | {"KRLST, λ = 0.995": rkaf.KRLST(forgetting=0.995)}


def measure(f, X, y):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        guesses = f.reset().run(X, y)
        times.append(time.perf_counter() - start)
    half = len(y) // 2
    return 1e6 * min(times) / len(y), 10 * np.log10(np.mean((guesses - y)[half:] ** 2) / y[half:].var())


def label(axes, points):
    """Put each name in the first place beside its point that covers nothing else."""
    axes.figure.draw_without_rendering()
    taken = [Bbox.from_bounds(*(axes.transData.transform(point) - 3), 6, 6) for point in points.values()]
    for name, point in points.items():
        for offset, side in [
            ((dx, dy), side) for dy in (0, 8, -8, 15, -15) for dx, side in ((5, "left"), (-5, "right"))
        ]:
            text = axes.annotate(
                name, point, offset, textcoords="offset points", ha=side, va="center", size=8
            )
            if not text.get_window_extent().count_overlaps(taken):
                break
            text.remove()
        else:
            text = axes.annotate(name, point, size=8)
        taken.append(text.get_window_extent())


rkaf.set_num_threads(1)
figure = Figure(figsize=(12, 5), layout="constrained")
results = {title: {name: measure(f, *task) for name, f in FILTERS.items()} for title, task in TASKS.items()}
for axes, (title, points) in zip(figure.subplots(1, 2), results.items()):
    axes.semilogx(*zip(*points.values()), "o", markersize=4)
    axes.set(
        title=title,
        xlabel="microseconds for one sample",
        ylabel="error over the second half (dB)",
        xlim=(0.01, 60),
    )
    axes.grid(alpha=0.3)
    print(
        title,
        *(f"  {name:18}{micros:7.2f} µs{error:7.1f} dB" for name, (micros, error) in points.items()),
        sep="\n",
    )
for axes, points in zip(figure.axes, results.values()):
    label(axes, points)
figure.savefig(sys.argv[1], dpi=90)
