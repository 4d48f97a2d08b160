"""Cancel the echo of a distorting loudspeaker, in 10 ms frames of 16-bit audio, through near-end speech."""

import numpy as np
import rkaf

rng, RATE, TAPS = np.random.default_rng(0), 16_000, 256


def speech(seconds):
    """Coloured noise in syllables, with pauses."""
    syllables = np.concatenate([np.hanning(3200) * rng.choice([0, 0.5, 1]) for _ in range(5 * seconds)])
    return 4000 * syllables * np.convolve(rng.normal(size=len(syllables)), 0.8 ** np.arange(20), "same")


played = speech(10)
room = rng.normal(size=TAPS) * np.exp(-np.arange(TAPS) / 50) / 8
echo = np.convolve(10_000 * np.tanh(played / 10_000), room)[: len(played)]
near_end = np.r_[np.zeros(7 * RATE), speech(2), np.zeros(RATE)]
recorded = echo + near_end + rng.normal(0, 10, len(echo))

canceller = rkaf.Hammerstein(TAPS)
frames = zip(played.reshape(-1, 160), recorded.reshape(-1, 160))
guesses = {
    "NLMS": rkaf.NLMS().run(
        np.lib.stride_tricks.sliding_window_view(np.r_[[0] * (TAPS - 1), played], TAPS), recorded
    ),
    "Hammerstein": np.concatenate([canceller.run(u, y) for u, y in frames]),
}
for name, guess in guesses.items():
    alone, both = (
        10 * np.log10(np.mean(echo[part] ** 2) / np.mean((echo - guess)[part] ** 2))
        for part in (slice(4 * RATE, 7 * RATE), slice(7 * RATE, 9 * RATE))
    )
    print(f"{name}: {alone:.0f} dB less echo, and {both:.0f} dB while both ends speak")
