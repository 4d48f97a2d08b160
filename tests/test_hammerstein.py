"""The echo canceller, on simulated speech through a loudspeaker and a room."""

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose

RATE, TAPS = 16_000, 128


def speech(rng, seconds):
    syllables = np.concatenate([np.hanning(3200) * rng.choice([0.001, 0.1, 0.2]) for _ in range(5 * seconds)])
    return syllables * np.convolve(rng.normal(size=len(syllables)), 0.8 ** np.arange(20), "same")


def echo_of(u, rng):
    room = rng.normal(size=TAPS) * np.exp(-5 * np.arange(TAPS) / TAPS)
    return np.convolve(np.tanh(3 * u) / 3 + 0.15 * u**2, room / np.linalg.norm(room))[: len(u)]


def reduction(echo, guesses, start, end):
    """In dB, between two times in seconds."""
    part = slice(int(start * RATE), int(end * RATE))
    return 10 * np.log10(np.mean(echo[part] ** 2) / np.mean((echo - guesses)[part] ** 2))


def cancel(u, y, rng):
    return rkaf.Hammerstein(TAPS).run(u, y + 1e-3 * rng.normal(size=len(y)))


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_it_cancels_what_a_linear_filter_cannot(rng):
    u = speech(rng, 8)
    echo = echo_of(u, rng)
    linear = rkaf.NLMS().run(np.lib.stride_tricks.sliding_window_view(np.r_[[0] * (TAPS - 1), u], TAPS), echo)
    assert reduction(echo, cancel(u, echo, rng), 4, 8) > max(30, reduction(echo, linear, 4, 8) + 12)


@pytest.mark.parametrize("units", [(32768, 32768), (1e-9, 1e12)])
def test_units_change_nothing(rng, units):
    u = speech(rng, 2)
    echo = echo_of(u, rng)
    scaled = rkaf.Hammerstein(TAPS).run(units[0] * u, units[1] * echo)
    assert_allclose(scaled / units[1], rkaf.Hammerstein(TAPS).run(u, echo), atol=1e-6)


def test_near_end_speech_is_kept_and_does_not_throw_it(rng):
    u = speech(rng, 9)
    echo, near_end = echo_of(u, rng), np.r_[np.zeros(5 * RATE), speech(rng, 2), np.zeros(2 * RATE)]
    assert reduction(echo, cancel(u, echo + near_end, rng), 5, 9) > 27


@pytest.mark.parametrize("floor", [0, 1e-6])
def test_a_long_pause_costs_little(rng, floor):
    u = np.r_[speech(rng, 5), floor * rng.normal(size=60 * RATE), speech(rng, 2)]
    echo = echo_of(u, rng)
    assert reduction(echo, cancel(u, echo, rng), 65, 67) > 25


def test_a_start_in_silence_makes_no_burst(rng):
    u = np.r_[1e-7 * rng.normal(size=RATE), speech(rng, 10)]
    echo = echo_of(u, rng)
    guesses = cancel(u, echo, rng)
    assert reduction(echo, guesses, 1, 3) > 0
    assert reduction(echo, guesses, 6, 11) > 25


def test_it_follows_a_change_of_the_room(rng):
    u = speech(rng, 10)
    echo = np.where(np.arange(len(u)) < 5 * RATE, echo_of(u, rng), echo_of(u, rng))
    assert reduction(echo, cancel(u, echo, rng), 8, 10) > 25


def test_a_process_with_offsets_and_its_parts(rng):
    u = rng.uniform(20, 30, 6000)
    y = 50 + np.convolve(3 * np.sin(u / 2), [0, 0.5, 0.3, 0.1])[:6000]
    model = rkaf.Hammerstein(4).fit(u[10:5000], y[10:5000])
    before = model.to_bytes()
    simulated = model.simulate(u[5000:])
    assert np.std(simulated - y[5000:]) < 0.03 * y.std()
    assert model.to_bytes() == before
    assert_allclose(model.coef_ / model.coef_[1], [0, 1, 0.6, 0.2], atol=0.02)
    parts = model.intercept_ + np.convolve(model.nonlinearity(u), model.coef_)[5000:6000]
    assert_allclose(parts, simulated, atol=1e-9)


def test_bad_signals_are_named():
    canceller, u = rkaf.Hammerstein(8), np.arange(20.0)
    for call, message in (
        (lambda: rkaf.Hammerstein(0), "taps"),
        (lambda: rkaf.Hammerstein(10**9), "taps"),
        (lambda: canceller.run(u, u[1:]), "u has 20 samples, but y has 19"),
        (lambda: canceller.run(np.c_[u, u], u), "one real signal"),
        (lambda: canceller.run(1j * u, u), "one real signal"),
        (lambda: canceller.simulate(np.c_[u, u]), "one signal"),
        (lambda: canceller.fit([], []), "0 samples"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    assert canceller.to_bytes() == rkaf.Hammerstein(8).to_bytes()


def test_an_opening_tone_is_got_over(rng):
    u = 0.2 * np.r_[np.sin(0.3 * np.arange(RATE)), rng.normal(size=RATE)]
    echo = echo_of(u, rng)
    assert reduction(echo, cancel(u, echo, rng), 1.5, 2) > 25


def test_a_click_does_not_spread_the_curve_thin(rng):
    u = 0.2 * rng.normal(size=3 * RATE)
    u[RATE] = 6
    echo = echo_of(np.clip(u, -1, 1), rng)
    assert reduction(echo, cancel(u, echo, rng), 2, 3) > 30


def test_a_loud_passage_does_no_lasting_harm(rng):
    u = speech(rng, 40)
    u[20_000:21_000] = 4 * rng.normal(size=1000)
    echo = echo_of(np.clip(u, -2, 2), rng)
    assert reduction(echo, cancel(u, echo, rng), 36, 40) > 30


@pytest.mark.parametrize("size", [100, 1e4])
def test_one_bad_input_sample_does_no_lasting_harm(rng, size):
    u = speech(rng, 8)
    echo = echo_of(u, rng)
    u[50_000] += size
    assert reduction(echo, cancel(u, echo, rng), 4, 8) > 30
