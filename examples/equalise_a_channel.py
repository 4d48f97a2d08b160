"""Equalise 16-QAM through a nonlinear channel with complex taps: first from pilots, then from decisions."""

import numpy as np
import rkaf

rng, PILOTS = np.random.default_rng(0), 3000
POINTS = np.array([complex(a, b) for a in (-3, -1, 1, 3) for b in (-3, -1, 1, 3)]) / 10**0.5
sent = rng.choice(POINTS, 7000)
z = np.convolve(sent, [0.9 + 0.3j, 0.25 - 0.2j])[: len(sent)]
received = z + (0.12 - 0.09j) * z**2 - 0.06 * z * abs(z) ** 2 + rng.normal(0, 0.02, 2 * len(z)).view(complex)
X, symbols = np.lib.stride_tricks.sliding_window_view(received, 3), sent[2:]

for f in (rkaf.NLMS(step_size=0.05), rkaf.AutoFilter()):
    f.fit(X[:PILOTS], symbols[:PILOTS])
    wrong = 0
    for x, symbol in zip(X[PILOTS:], symbols[PILOTS:]):
        decision = POINTS[abs(POINTS - f.predict_one(x)).argmin()]
        f.update(x, decision)
        wrong += decision != symbol
    print(f"{type(f).__name__}: {wrong} of {len(X) - PILOTS} symbols wrong")
