"""Linearise a power amplifier with memory: learn its inverse from one record, and put that before it."""

import numpy as np
import rkaf

rng = np.random.default_rng(0)


def signal(n):
    """Band-limited complex noise, as a multicarrier signal is."""
    spectrum = rng.normal(size=2 * n).view(complex) * (abs(np.fft.fftfreq(n)) < 0.1)
    x = np.fft.ifft(spectrum)
    return 0.25 * x / x.std()


def amplifier(x):
    z = np.convolve(x, [0.9, 0.12 - 0.08j, -0.02])[: len(x)]
    compressed = z / (1 + abs(z) ** 4) ** 0.25 * np.exp(0.5j * abs(z) ** 2)
    return compressed + rng.normal(0, 2e-4, 2 * len(x)).view(complex)


sent = signal(10_000)
predistorter = rkaf.NARX(lags=(0, 6)).fit(amplifier(sent), sent)

wanted = signal(10_000)
for name, x in (("without", wanted), ("with", predistorter.simulate(wanted))):
    error = np.mean(abs(amplifier(x) - wanted)[10:] ** 2) / wanted.var()
    print(f"{name} the predistorter: {10 * np.log10(error):.0f} dB")
