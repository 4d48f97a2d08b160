"""Equalise QPSK through a nonlinear channel with complex taps: first from pilots, then from decisions."""

import numpy as np
import rkaf

rng = np.random.default_rng(0)
sent = np.exp(1j * np.pi * (0.25 + 0.5 * rng.integers(4, size=5000)))
z = np.convolve(sent, [0.35 - 0.2j, 0.6 + 0.7j])[:5000]
received = z + (0.25 - 0.3j) * z**2 + rng.normal(0, 0.04, 10_000).view(complex)
X, symbols = np.lib.stride_tricks.sliding_window_view(received, 2), sent[:-1]


def decide(value):
    return complex(np.sign(value.real), np.sign(value.imag)) / 2**0.5


for f in (rkaf.NLMS(step_size=0.05), rkaf.QKLMS()):
    f.fit(X[:1000], symbols[:1000])
    wrong = 0
    for x, symbol in zip(X[1000:], symbols[1000:]):
        decision = decide(f.predict_one(x))
        f.update(x, decision)
        wrong += abs(decision - symbol) > 0.1
    print(f"{type(f).__name__}: {wrong} of {len(X) - 1000} symbols wrong")
