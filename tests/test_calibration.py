"""Filters that are given no kernel."""

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from support import KERNEL_FILTERS, measured_series, score, stream

CALIBRATING = [*KERNEL_FILTERS, rkaf.AutoFilter]


@pytest.mark.parametrize(("name", "lags", "target"), [("santafe.dat", 10, -17), ("mg30.dat", 7, -23)])
def test_measured_series(name, lags, target):
    X, y = rkaf.datasets.embed(measured_series(name), lags)
    assert score(rkaf.QKLMS().run(X, y), y) < target


@pytest.mark.parametrize("whole", [False, True], ids=["real", "whole numbers"])
@pytest.mark.parametrize("cls", CALIBRATING)
def test_units_and_offsets_change_only_the_units_of_the_answer(cls, whole):
    X, y = stream(700)
    X = np.round(4 * X) if whole else X
    X[500:] += 30
    other = cls().run(X * [1e-9, -7, 3e12] + [0, 273.15, -1e13], -1e-6 * y + 1e-4)
    assert_allclose((other[1:] - 1e-4) / -1e-6, cls().run(X, y)[1:], atol=1e-5)


def constant_column(X, y):
    X[:600, 1] = 0.25
    y[:600] = np.sin(3 * X[:600].sum(1) / 3**0.5)


def rescaled(rows, scale, offset=0.0):
    def disturb(X, y):
        X[rows], y[rows] = scale * X[rows] + offset, scale * y[rows] + offset

    return disturb


def outlier(row):
    def disturb(X, y):
        X[row, 0], y[row + 1] = 1e12, -1e12

    return disturb


DISTURBANCES = {
    "constant column": constant_column,
    "idle start": rescaled(slice(1000), 0, 5),
    "nearly idle start": rescaled(slice(1000), 1e-7),
    **{f"scale times {scale}": rescaled(slice(900, None), scale) for scale in (1e-4, 0.25, 3, 1e4)},
    **{f"level plus {offset}": rescaled(slice(900, None), 1, offset) for offset in (2, 1e4)},
    **{f"outlier at {row}": outlier(row) for row in (0, 30, 250)},
}


@pytest.mark.parametrize("disturb", DISTURBANCES.values(), ids=DISTURBANCES)
@pytest.mark.parametrize("cls", CALIBRATING)
def test_it_recovers(cls, disturb):
    X, y = stream(4400)
    undisturbed = score(cls().run(X[1400:], y[1400:]), y[1400:])
    disturb(X, y)
    assert score(cls().run(X, y)[1400:], y[1400:]) < undisturbed + 2 < -10


def test_it_is_useful_within_tens_of_samples():
    X, y = stream(60, 1)
    assert score(rkaf.QKLMS().run(100 * X, 50 + y), 50 + y) < -7


@pytest.mark.parametrize("lull", [0, 1e-4])
def test_a_lull_costs_nothing_that_was_learned(lull):
    X, y = stream(8000, 4)
    rescaled(slice(5000, 7800), lull)(X, y)
    errors = (rkaf.KRLS().run(X, y) - y) ** 2
    assert errors[7820:7900].mean() < 2 * errors[4000:5000].mean()


def test_spikes_that_recur_are_learned():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=6000), rng.random(6000) < 0.02]
    y = np.sin(X[:, 0]) + 50 * X[:, 1]
    assert score(rkaf.QKLMS().run(X, y), y) < -15


@pytest.mark.parametrize("cls", KERNEL_FILTERS)
def test_far_from_the_data_it_gives_the_targets_level(cls):
    X, y = stream()
    assert cls().fit(X, 1000 + y).predict_one([1e6, 0, 0]) == pytest.approx(1000, abs=0.2)


def test_what_was_chosen_can_be_read_in_the_users_units():
    X, y = stream(1000)
    X, y = X * [1, 100, 1e4] + 7, 5 * y + 40
    f = rkaf.QKLMS().fit(X, y)
    assert_allclose(f.intercept_ + f.kernel_(X, f.centers_) @ f.coef_, f.predict(X), atol=1e-7)
    assert_allclose(f.centers_[0], X[0], rtol=1e-8)
    assert_allclose(np.divide(f.kernel_.sigma, f.kernel_.sigma[0]), [1, 100, 1e4], rtol=0.2)
    g = rkaf.MKNLMSCS().fit(X, y)
    assert len(g.kernels_) == g.coef_.shape[1]
    assert_allclose(g.intercept_ + g.contributions(X).sum(1), g.predict(X))


@pytest.mark.parametrize("cls", KERNEL_FILTERS)
def test_it_is_bounded(cls):
    assert cls().fit(*stream(2500, 12)).n_centers_ <= 1000


def test_chunks_do_not_move_recalibration():
    X, y = stream(3000)
    rescaled(slice(700, 1500), 1e-3)(X, y)
    rescaled(slice(2200, None), 1, 40)(X, y)
    whole, single = rkaf.QKLMS(), rkaf.QKLMS()
    assert_allclose(whole.run(X, y), [single.update(*sample) for sample in zip(X, y)], atol=1e-11)
    assert_array_equal(whole.centers_, single.centers_)


@pytest.mark.parametrize("rows", [50, 700, 3000])
@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.KNLMS, rkaf.KRLS, rkaf.KRLST, rkaf.AutoFilter])
def test_a_switch_that_holds_still_counts(cls, rows):
    X = np.c_[np.random.default_rng(0).normal(size=6000), np.arange(6000) // rows % 2]
    f = cls().fit(X, np.sin(X[:, 0]) + 3 * X[:, 1])
    assert_allclose(f.predict([[0, 0], [0, 1]]), [0, 3], atol=0.3)


@pytest.mark.parametrize("repeats", [10, 100])
@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.KNLMS, rkaf.KRLS, rkaf.KRLST, rkaf.AutoFilter])
def test_inputs_that_are_measured_again_and_again(cls, repeats):
    X, y = (part.repeat(repeats, 0) for part in stream(60, 1, noise=0))
    y += 0.01 * np.random.default_rng(1).normal(size=len(y))
    assert cls().fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("n", [2000, 20_000])
@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.QKAPA, rkaf.KRLS, rkaf.QKRLS, rkaf.KRLST, rkaf.AutoFilter])
def test_a_sorted_sweep_is_known_at_its_end(cls, n):
    X = np.linspace(-5, 5, n)[:, None]
    assert cls().fit(X, np.sin(X[:, 0])).score(X[::10], np.sin(X[::10, 0])) > 0.9


@pytest.mark.parametrize("cls", [rkaf.KRLS, rkaf.AutoFilter])
def test_a_table_sorted_by_its_target_is_known_at_its_end(cls):
    X, y = stream(4000, 2)
    order = np.argsort(y)
    assert cls().fit(X[order], y[order]).score(X, y) > 0.85


@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.KRLS, rkaf.KRLST, rkaf.AutoFilter])
def test_a_lull_or_a_sentinel_at_the_end_spoils_nothing(cls):
    X, y = stream(3000, 2)
    f = cls().fit(X[:1999], y[:1999]).partial_fit(X[:1], [-9999.0])
    assert f.score(X, y) > 0.95
    assert f.partial_fit(1e-4 * X, 1e-4 * y).score(X, y) > 0.9


def test_new_scales_carry_the_function_over():
    X, _ = stream(6001)
    X[:6000, 2] = 0
    y = np.sin(3 * X[:, 0]) * X[:, 1]
    f = rkaf.KRLS().fit(X[:6000], y[:6000])
    assert f.kernel_.sigma[2] == 1e100
    corner = X[:6000, 0] > 0.6
    f.run(X[6000:], y[6000:])
    f.run(X[:6000][corner], y[:6000][corner])
    assert f.kernel_.sigma[2] < 1e3
    assert f.score(X[:6000], y[:6000]) > 0.99


@pytest.mark.parametrize("cls", [rkaf.KRLS, rkaf.KRLST])
def test_least_squares_finds_its_regularisation(cls):
    X, y = stream(4000, 2, noise=1e-4)
    f, given = cls(), {"ald_threshold" if cls is rkaf.KRLS else "regularization": 0.01}
    assert score(f.run(X, y), y) < -50
    assert all(f.parameters_[name] < 1e-3 for name in given)
    assert given.items() <= cls(**given).fit(X, y).parameters_.items()
    assert given.items() <= cls(rkaf.Gaussian(1.0)).fit(X, y).parameters_.items()


@pytest.mark.parametrize("unit", [1e-9, 20, 1e12])
@pytest.mark.parametrize("cls", [rkaf.LMS, rkaf.NLMS])
def test_linear_defaults_are_safe_in_any_units_and_through_pauses(cls, unit):
    X, noise = (
        np.random.default_rng(0).normal(size=(9000, 8)),
        0.01 * np.random.default_rng(1).normal(size=9000),
    )
    X[3000:6000] *= 1e-3
    y = X @ np.arange(8) / 12 + noise
    guesses = cls().run(unit * X, 7 * y)
    assert_allclose(guesses, 7 * cls().run(X, y), atol=1e-9)
    assert abs(guesses / 7 - y)[1000:].max() < 0.1


@pytest.mark.parametrize("loud", [slice(2000), slice(1)], ids=["a stretch", "a glitch"])
@pytest.mark.parametrize("cls", [rkaf.LMS, rkaf.NLMS])
def test_linear_defaults_go_on_adapting_after_loud_inputs(cls, loud):
    X = np.random.default_rng(0).normal(size=(3000, 4))
    X[loud] *= 1000
    y = X @ [1, -1, 0.5, 2] * np.where(np.arange(3000) < 2000, 1, -1)
    assert abs(cls().run(X, y) - y)[2500:].max() < 0.01


@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.KRLST, rkaf.AutoFilter])
def test_a_sentinel_target_that_recurs_is_not_learned_but_an_off_state_is(cls):
    (X, y), chances = stream(3000, 2), np.random.default_rng(1).random(3000)
    assert cls().fit(X, np.where(chances < 0.01, -9999, y)).score(X, y) > 0.95
    X, y = np.c_[X, chances < 0.15], np.where(chances < 0.15, 0, 100 + y)
    assert cls().fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_a_table_sorted_by_one_of_its_features_is_known_at_its_end(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[np.linspace(0, 10, 3000), rng.normal(size=3000)]
    y = np.sin(2 * X[:, 0]) + 0.3 * X[:, 1] + 0.05 * rng.normal(size=3000)
    for cls, least in ((rkaf.KRLS, 0.95), (rkaf.KRLST, 0.95), (rkaf.QKLMS, 0.5)):
        assert cls().fit(X, y).score(X, y) > least


def test_a_cycle_does_not_bring_back_what_has_drifted():
    rng, time = np.random.default_rng(0), np.arange(12_000)
    X = np.c_[np.sin(time * np.pi / 200), np.cos(time * np.pi / 200), rng.normal(size=len(time))]
    y = np.sin(2 * X[:, 2] + time / 1500)
    assert np.mean((rkaf.QKLMS().run(X, y) - y)[6000:] ** 2) < 0.06 * y.var()


@pytest.mark.parametrize("seed", range(4))
def test_sentinels_stay_out_beside_another_outlier(seed):
    X, y = stream(30_000, 1, seed)
    spoiled = np.where(np.random.default_rng(seed).uniform(size=len(y)) < 0.025, -9999, y)
    spoiled[5000] = 20_000
    assert np.mean((rkaf.QKLMS().run(X, spoiled) - y)[1000:] ** 2) < 0.05
