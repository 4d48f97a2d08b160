"""What `max_centers` costs in error, beside evicting the oldest centre or the smallest.

    python benches/eviction.py

The rival rules are run in the NumPy reference, and hand the coefficient on as ours does.
"""

import numpy as np
import rkaf

N = 20_000
rng, clock = np.random.default_rng(0), np.arange(N)[:, None]
STREAMS = {
    "Fast drift": 0.4 * rng.normal(size=(N, 2)) + clock / 100,
    "Slow drift": 0.6 * rng.normal(size=(N, 2)) + clock / 1500,
    "Random walk": 0.3 * rng.normal(size=(N, 2)) + np.cumsum(0.03 * rng.normal(size=(N, 2)), axis=0),
    "Stationary": 1.5 * rng.normal(size=(N, 2)),
    "Long circuit": 0.4 * rng.normal(size=(N, 2)) + 8 * np.c_[np.cos(clock / 1200), np.sin(clock / 1200)],
}


class Oldest(rkaf.reference.QKLMS):
    def _evict(self, victim):
        super()._evict(0)


class Smallest(rkaf.reference.QKLMS):
    def _evict(self, victim):
        super()._evict(np.abs(self.coef_).argmin())


print("| Inputs | Centres wanted | Unbounded | rkaf | Oldest | Smallest |\n| --- |", "--: | " * 5)
for name, X in STREAMS.items():
    y = np.sin(2 * X[:, 0]) * np.cos(1.5 * X[:, 1]) + 0.05 * rng.normal(size=N)
    rules = ((rkaf.QKLMS, None), (rkaf.QKLMS, 500), (Oldest, 500), (Smallest, 500))
    filters = [cls(rkaf.Gaussian(0.4), quantization=0.15, max_centers=budget) for cls, budget in rules]
    errors = [f"{10 * np.log10(np.mean((f.run(X, y) - y)[N // 2 :] ** 2)):.1f}" for f in filters]
    print(f"| {name} | {filters[0].n_centers_:,} |", " | ".join(errors), "|", flush=True)
