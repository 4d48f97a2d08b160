"""NARX on plants whose equations are known."""

import functools
import os
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from support import measured_series


def respond(step, u, start=0.0):
    """The outputs of `y[t] = step(y[t-1], y[t-2], u[t-1])`."""
    y = [start, start]
    for value in u[1:-1]:
        y.append(step(y[-1], y[-2], value))
    return np.array(y)


def narendra(last, before, u):
    return last * before * (last + 2.5) / (1 + last**2 + before**2) + u


def resonance(last, before, u):
    return 1.6 * last - 0.8 * before + 0.3 * u


def record(step, n, seed=0, noise=0.01, size=1.0):
    """An input, the true output, and that as measured."""
    rng = np.random.default_rng(seed)
    u = size * rng.uniform(-1.5, 1.5, n)
    y = respond(step, u)
    return u, y, y + noise * rng.normal(size=n)


def error(ours, truth):
    return np.sqrt(np.mean(abs(ours - truth) ** 2) / truth.var())


@functools.cache
def saved(step, n=1000, noise=0.01, **settings):
    u, _, y = record(step, n, noise=noise)
    return rkaf.NARX(**settings).fit(u, y).to_bytes()


def fitted(*arguments, **settings):
    return rkaf.from_bytes(saved(*arguments, **settings))


def test_it_simulates_a_nonlinear_plant_far_better_than_a_linear_model():
    u, y, _ = record(narendra, 1000, 1)
    ours, linear = (fitted(narendra, max_centers=most).simulate(u, y[:20]) for most in (None, 0))
    assert_array_equal(ours[:20], y[:20])
    assert error(ours, y) < 0.05 < error(linear, y) / 5


@pytest.mark.parametrize("size", [1, 10])
def test_noise_on_a_linear_plant_biases_nothing_and_it_holds_beyond_the_record(size):
    u, y, _ = record(resonance, 1000, 1, size=size)
    assert error(fitted(resonance, noise=0.2).simulate(u, y[:20]), y) < 0.06


@pytest.mark.parametrize(("pole", "noise"), [(0.98, 0.1), (0.99, 0.03)])
def test_a_slow_plant_identified_by_a_brisk_input_has_its_whole_step_response(pole, noise):
    rng = np.random.default_rng(0)
    u = rng.choice([-1.0, 1.0], 2000)
    y = respond(lambda last, _, u: pole * last + (1 - pole) * u, u)
    plant = rkaf.NARX().fit(u, y + noise * y.std() * rng.normal(size=2000))
    assert abs(y).max() < 0.35
    assert plant.simulate(np.ones(2000), [0])[-1] == pytest.approx(1, abs=0.05)


def test_a_heavy_cart_reaches_its_full_speed():
    def cart(last, before, u):
        return last + 0.98 * (last - before) + 0.02 * u

    rng = np.random.default_rng(0)
    u = rng.choice([-1.0, 1.0], 2000)
    plant = rkaf.NARX().fit(u, respond(cart, u) + rng.normal(0, 1e-3, 2000))
    assert np.diff(plant.simulate(np.ones(1500), [0]))[-1] == pytest.approx(1, abs=0.05)


def test_an_integrator_is_followed_far_from_where_it_was_measured():
    def cart(last, before, u):
        return last + 0.7 * (last - before) + 0.1 * np.tanh(2 * u)

    u, y, _ = record(cart, 2000, 1)
    ours = fitted(cart, 2000, 1e-4).simulate(u + 0.1, y[:1] + 50)
    assert error(ours, respond(cart, u + 0.1, 50.0)) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_simulation_never_runs_away(seed):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=150)
    y = 1.05 ** np.arange(150) * (seed > 0) + np.cumsum(u) ** seed + rng.normal(size=150)
    plant = rkaf.NARX().fit(u, y)
    for drive in (rng.normal(size=20_000), np.ones(20_000)):
        assert abs(plant.simulate(drive)).max() < 100 * abs(y).max()
    assert np.isfinite(plant.simulate(1e100 * u / abs(u).max(), [-1e100], level=0.9)).all()


def test_units_and_offsets_change_only_the_answers_units():
    u, _, y = record(resonance, 300)
    plain = rkaf.NARX((2, 2), max_centers=0).fit(u, y).simulate(u, y[:5])
    y = 1e-6 * y - 3e-5
    assert_allclose(
        1e6 * rkaf.NARX((2, 2), max_centers=0).fit(1e9 * u + 7e9, y).simulate(1e9 * u + 7e9, y[:5]) + 30,
        plain,
        atol=1e-5,
    )


def test_without_a_start_it_goes_on_from_the_record():
    u, _, y = record(narendra, 1000)
    plant, more = fitted(narendra), np.linspace(-1, 1, 30)
    assert_array_equal(plant.simulate(more), plant.simulate(np.r_[u, more], y)[1000:])
    assert plant.to_bytes() == saved(narendra)


def test_several_inputs_and_outputs_from_separate_records():
    def tanks(seed, n):
        rng = np.random.default_rng(seed)
        u, y = np.repeat(rng.uniform(size=(n // 10, 2)), 10, 0), [rng.uniform(0.2, 1, 2)]
        for a, b in u[:-1]:
            flow = 0.1 * np.tanh(3 * (y[-1][0] - y[-1][1]))
            y.append(y[-1] + [0.15 * a - flow, 0.1 * b**2 + flow] - 0.1 * y[-1] ** 0.5)
        return pd.DataFrame(u, columns=["a", "b"]), np.array(y)

    plant = rkaf.NARX(max_centers=48).fit(*zip(*(tanks(seed, 200 + 10 * seed) for seed in range(5))))
    u, y = tanks(9, 500)
    assert error(plant.simulate(u, y[:12]), y) < 0.02
    assert plant.n_samples_seen_ == 1100
    assert [slopes.shape for slopes in plant.linearize()] == [(2, lags, 2) for lags in plant.lags_]
    with pytest.raises(ValueError, match="feature names"):
        plant.simulate(u[["b", "a"]])


def test_more_outputs_than_can_be_refined():
    rng = np.random.default_rng(0)
    u, y, mixing = rng.normal(size=(1500, 3)), np.zeros((1500, 12)), rng.normal(size=(3, 12))
    for t in range(1, 1500):
        y[t] = 0.5 * np.roll(y[t - 1], 1) + np.tanh(u[t]) @ mixing
    plant = rkaf.NARX((1, 1)).fit(u[:1000], y[:1000])
    assert error(plant.simulate(u[1000:]), y[1000:]) < 0.2
    assert error(plant.run(u[1000:], y[1000:]), y[1000:]) < 0.2


def test_the_band_holds_its_level_and_grows_with_the_horizon():
    def disturbed(seed):
        rng = np.random.default_rng(seed)
        u = rng.uniform(-1, 1, 3000)
        return u, respond(lambda last, _, u: 0.9 * last + np.tanh(2 * u) + rng.normal(0, 0.1), u)

    plant, (u, y) = rkaf.NARX((1, 2)).fit(*disturbed(0)), disturbed(1)
    for level in (0.5, 0.9):
        mean, lower, upper = plant.simulate(u, y[:5], level=level)
        assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(level, abs=0.05)
    assert_array_equal(mean, plant.simulate(u, y[:5]))
    assert np.median((upper - lower)[100:]) > 1.5 * (upper - lower)[5] > 0 == (upper - lower)[4]


def test_linearize_gives_the_plants_own_slopes():
    def plant_step(last, before, u):
        return 0.9 * np.sin(last) - 0.3 * before + 0.2 * u**2

    u, _, y = record(plant_step, 1500, noise=0)
    plant = rkaf.NARX((2, 2)).fit(10 * u, y / 2)
    outputs, inputs = plant.linearize(3.0)
    assert plant.lags_ == (2, 2)
    assert_allclose(outputs, [0.9 * np.cos(y[-1]), -0.3], atol=0.01)
    assert_allclose(20 * inputs, [0, 0.4 * u[-1]], atol=0.01)
    moved = [plant.simulate([3.0 + step])[0] for step in (1e-3, -1e-3)]
    assert inputs[0] == pytest.approx((moved[0] - moved[1]) / 2e-3, abs=1e-6)


def amplifier(x):
    return np.convolve(x / (1 + abs(x) ** 2) ** 0.5 * np.exp(0.3j * abs(x) ** 2), [1, 0.2 - 0.1j])[: len(x)]


def test_a_complex_plant_is_known_at_phases_that_it_has_not_seen():
    rng = np.random.default_rng(0)
    u = rng.uniform(0, 1, 3000) * np.exp(1j * rng.uniform(0, np.pi, 3000))
    plant, turned = rkaf.NARX().fit(u, amplifier(u)), -u[::-1]
    assert error(plant.simulate(turned, amplifier(turned)[:9]), amplifier(turned)) < 0.003
    assert error(plant.run(turned, amplifier(turned))[1000:], amplifier(turned)[1000:]) < 0.003
    assert_array_equal(rkaf.from_bytes(plant.to_bytes()).run(u, amplifier(u)), plant.run(u, amplifier(u)))


def test_it_learns_online_from_nothing_in_bounded_memory():
    u, y, measured = record(narendra, 12_000)
    plant, sizes = rkaf.NARX((2, 2), max_centers=64), []
    for part in np.split(np.arange(12_000), 2):
        guesses = plant.run(u[part], measured[part])
        sizes.append(len(plant.to_bytes()))
    assert error(guesses, y[6000:]) < 0.06
    assert error(plant.simulate(u, y[:5]), y) < 0.06
    assert sizes[1] < 1.01 * sizes[0]


def test_online_it_follows_a_change_and_a_rest_or_a_spike_costs_nothing():
    def changed(last, before, u):
        return narendra(last, before, 0.7 * u) + 0.2

    plant = fitted(narendra, 5000, lags=(2, 2))
    u, y, measured = record(narendra, 1000, 1)
    before = error(plant.simulate(u, y[:5]), y)
    plant.run(u, np.where(np.arange(1000) == 500, 1e4, measured))
    plant.run(np.full(20_000, 0.5), respond(narendra, np.full(20_000, 0.5)))
    assert error(plant.simulate(u, y[:5]), y) < 1.5 * before

    u, y, measured = record(changed, 20_000, 2)
    before = error(plant.simulate(u[:1000], y[:5]), y[:1000])
    plant.run(u, measured)
    assert error(plant.simulate(u[:1000], y[:5]), y[:1000]) < before / 5


def test_one_step_ahead_it_does_not_pass_on_the_measurement_noise():
    u, y, measured = record(resonance, 1000, 1, noise=0.2)
    guesses = fitted(resonance, noise=0.2).run(u, measured)
    assert np.std((guesses - y)[100:]) < 0.15


def test_threads_change_no_bit():
    u, _, y = record(narendra, 300)
    threads, models = rkaf.get_num_threads(), []
    for count in (1, 3):
        rkaf.set_num_threads(count)
        models.append(rkaf.NARX().fit(u, y).to_bytes())
    rkaf.set_num_threads(threads)
    assert models[0] == models[1]


U, _, Y = record(resonance, 100)


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        (U, Y[:-1], "u has 100 samples, but y has 99"),
        (U[:12], Y[:12], "too short"),
        ([], [], "a record must have"),
        (np.ones(100), Y, "input 0 is constant"),
        (np.c_[U, np.ones(100)], Y, "input 1 is constant"),
        (U, np.where(np.arange(100) == 7, np.nan, Y), "y at row 7.*finite"),
        ([U, U], [Y], "2 record"),
        ([U, U], [Y, Y[:50]], "in record 1, u has 100"),
        ([U, U[:3]], [Y, Y[:3]], "a record must have"),
        (np.c_[U, Y].tolist(), Y, "rows or records"),
        (np.ones((100, 2, 2)), Y, "u must have shape"),
        (np.tile(U, (200, 1)).T, Y, "at most 256"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_lost(u, y, message):
    plant = fitted(narendra)
    with pytest.raises(ValueError, match=message):
        plant.fit(u, y)
    assert plant.to_bytes() == saved(narendra)


def test_bad_questions_are_named():
    plant = fitted(narendra)
    for call, message in (
        (lambda: rkaf.NARX().simulate(U), "not known yet"),
        (lambda: rkaf.NARX((1, 0)), "lags"),
        (lambda: rkaf.NARX((10**15, 1)), "lags"),
        (lambda: plant.simulate(U[:5], Y[:6]), "y0 must have"),
        (lambda: plant.simulate(U, [np.nan]), "y0 at row 0"),
        (lambda: plant.simulate(U, level=90), "level"),
        (lambda: plant.simulate(np.c_[U, U]), "2 features"),
        (lambda: plant.linearize(np.inf), "finite"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_ctrl_c_stops_a_fit_and_keeps_the_model():
    plant, (u, _, y) = fitted(narendra), record(narendra, 100_000)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        plant.fit(u, y)
    assert plant.to_bytes() == saved(narendra)


def test_the_progress_bar_reaches_its_end(capsys):
    rkaf.NARX().fit(U, Y, progress=True)
    assert "100/100" in capsys.readouterr().err


@pytest.mark.parametrize("model", [rkaf.NARX((1, 2), max_centers=16), rkaf.Hammerstein(4)], ids=repr)
def test_a_fleet_of_systems_gives_what_separate_ones_do(model):
    u, _, y = record(narendra, 600)
    fleet = rkaf.Fleet(model)
    guesses = fleet.run(["a", "b"] * 300, u, y)
    alone = rkaf.from_bytes(model.to_bytes())
    assert_array_equal(guesses[1::2], alone.run(u[1::2], y[1::2]))
    assert_array_equal(rkaf.from_bytes(fleet.to_bytes())["b"].simulate(u), alone.simulate(u))


def test_a_fleet_of_complex_plants_respects_phase():
    u = np.random.default_rng(0).normal(size=600).view(complex)
    fleet, alone = rkaf.Fleet(rkaf.NARX((0, 2))), rkaf.NARX((0, 2))
    assert_array_equal(fleet.run([1] * 300, u, amplifier(u)), alone.run(u, amplifier(u)))


def test_the_measured_silverbox():
    data = measured_series("systems/silverbox.npz")
    plant = rkaf.NARX().fit(data["u"][:10_000], data["y"][:10_000])
    assert np.std(plant.simulate(data["test_u"], data["test_y"][:50]) - data["test_y"]) < 0.3e-3


def test_a_faulty_reading_spoils_neither_a_fit_nor_the_predictions_after_it():
    u, y, measured = record(narendra, 1500)
    measured[[300, 1200]] = -9999, 40
    plant = rkaf.NARX((2, 2)).fit(u[:1000], measured[:1000])
    assert error(plant.simulate(u, y[:5]), y) < 0.05
    assert error(plant.run(u[1000:], measured[1000:])[230:], y[1230:]) < 0.05


def test_the_response_to_a_rare_pulse_is_no_faulty_reading():
    u = np.where(np.arange(1000) % 150 == 20, 1.0, 0.0)
    y = 2 * np.roll(u, 1)
    assert error(rkaf.NARX().fit(u, y).simulate(u, y[:9]), y) < 1e-3


def test_a_start_at_rest_is_outgrown():
    u, y, measured = record(narendra, 7000)
    rest = 1e-3 * np.random.default_rng(0).normal(size=(2, 4200))
    plant = rkaf.NARX((2, 2))
    plant.run(np.r_[rest[0], u[:2500]], np.r_[rest[1], measured[:2500]])
    assert error(plant.simulate(u, y[:5]), y) < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_a_single_step_gives_a_linear_model(seed):
    u = (np.arange(1000) > 100) * 1.0
    y = respond(lambda last, _, u: 0.95 * last + 0.05 * u, u) + np.random.default_rng(seed).normal(
        0, 0.01, 1000
    )
    assert rkaf.NARX().fit(u, y).simulate(np.full(300, 0.5))[-1] == pytest.approx(0.5, abs=0.03)


def test_outputs_in_another_order_are_refused():
    y = pd.DataFrame({"p": Y, "q": Y**2})
    plant, swapped = rkaf.from_bytes(rkaf.NARX((1, 1)).fit(U, y).to_bytes()), y[["q", "p"]]
    for call in (
        lambda: plant.simulate(U, swapped[:5]),
        lambda: plant.run(U, swapped),
        lambda: plant.update(0.0, swapped.iloc[0]),
        lambda: plant.fit([U, U], [y, swapped]),
    ):
        with pytest.raises(ValueError, match="in that order"):
            call()


def lagged(u, pole):
    return np.convolve(u, pole ** np.arange(60))[: len(u)]


def test_a_brief_response_is_no_faulty_reading():
    rng = np.random.default_rng(0)
    steps = np.repeat(rng.uniform(-1, 1, 20), 100)
    plant = rkaf.NARX((1, 2), max_centers=0).fit(steps, np.diff(steps, prepend=steps[0]))
    assert_allclose(plant.linearize()[1], [1, -1], atol=0.01)
    u = rng.normal(size=2000)
    assert rkaf.NARX().fit(u, np.maximum(u - 2, 0)).simulate(np.full(5, 3.0))[-1] == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("curve", "size", "fitted", "then"),
    [(np.positive, 0.1, 5000, np.full(600, 3.0)), (np.tanh, 2, 4000, np.zeros(4300))],
    ids=["held far out", "at rest"],
)
def test_a_steady_input_does_not_cost_a_good_model(curve, size, fitted, then):
    rng = np.random.default_rng(0)
    u = np.r_[size * rng.uniform(-1, 1, fitted), then]
    y = lagged(curve(u), 0.7)
    measured = y + 0.003 * rng.normal(size=len(y))
    plant = rkaf.NARX().fit(u[:fitted], measured[:fitted])
    plant.run(u[fitted:], measured[fitted:])
    assert error(plant.simulate(u[:500], y[:32]), y[:500]) < 0.03


def test_pulses_after_a_long_rest_are_learned():
    rng = np.random.default_rng(0)
    u = np.r_[np.zeros(4200), rng.uniform(-2, 2, 1500) * (np.arange(1500) % 50 < 20)]
    y, plant = lagged(np.tanh(u), 0.7), rkaf.NARX()
    plant.run(u[:-300], y[:-300] + 0.01 * rng.normal(size=len(y) - 300))
    assert error(plant.simulate(u[-300:]), y[-300:]) < 0.03


@pytest.mark.parametrize("push", [1, -1])
def test_an_integrator_may_start_anywhere(push):
    u, noise = np.random.default_rng(0).normal(size=(2, 1000))
    plant = rkaf.NARX().fit(u, 0.1 * np.cumsum(u) + 0.02 * noise)
    end = plant.simulate(np.r_[np.zeros(32), np.full(100, push)], np.full(32, 1000.0))[-1]
    assert end == pytest.approx(1000 + 10 * push, abs=0.5)
