"""Identify a filter followed by a saturating amplifier, and track it through a change."""

import numpy as np
import rkaf

rng = np.random.default_rng(0)
X = np.lib.stride_tricks.sliding_window_view(rng.normal(size=6002), 3)
taps = np.where(np.arange(6000)[:, None] < 3000, [0.2, -0.5, 1.0], [0.6, 0.4, -0.7])
y = np.tanh(np.sum(X * taps, axis=1)) + rng.normal(0, 0.02, 6000)

for f in (rkaf.RLS(forgetting=0.998), rkaf.KRLST(forgetting=0.998, regularization=0.001)):
    errors = (f.run(X, y) - y) ** 2
    before, after = 10 * np.log10([errors[2000:3000].mean(), errors[5000:].mean()])
    print(f"{type(f).__name__}: {before:.0f} dB before the change, {after:.0f} dB after")
