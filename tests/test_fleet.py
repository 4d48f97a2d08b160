"""A fleet against separate models."""

import copy

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_array_equal
from support import stream

QKLMS = rkaf.QKLMS(rkaf.Gaussian(0.5))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("model", "n"),
    [(QKLMS, 150_000), (rkaf.KRLST(max_centers=10), 25_000), (rkaf.AutoFilter(), 1500)],
    ids=repr,
)
def test_results_are_those_of_separate_models(model, n, threads):
    (X, y), keys = stream(n, 2), np.random.default_rng(0).zipf(1.5, n) % 200
    before = rkaf.get_num_threads()
    rkaf.set_num_threads(threads)
    fleet = rkaf.Fleet(model)
    guesses = fleet.run(keys, X, y)
    rkaf.set_num_threads(before)
    assert list(fleet) == np.unique(keys).tolist()
    for key in fleet:
        alone = copy.copy(model)
        assert_array_equal(guesses[keys == key], alone.run(X[keys == key], y[keys == key]))
        assert fleet[key].to_bytes() == alone.to_bytes()


@pytest.mark.parametrize("exog", [None, stream(600, 1)[0]], ids=["plain", "exog"])
def test_forecasters(exog):
    keys, y = np.tile(["a", "b", "c"], 200), np.sin(np.arange(600.0))
    y[[10, 400]] = np.nan
    fleet, alone = rkaf.Fleet(rkaf.Forecaster()), rkaf.Forecaster()
    assert_array_equal(
        fleet.run(keys, exog, y)[1::3], alone.run(y[1::3], None if exog is None else exog[1::3])
    )
    ahead = {"exog": None if exog is None else exog[:5]}
    assert_array_equal(
        rkaf.from_bytes(fleet.to_bytes())["b"].forecast(5, **ahead), alone.forecast(5, **ahead)
    )


@pytest.mark.parametrize(
    "form", [list, np.array, pd.Series, pd.Categorical, lambda keys: np.repeat(keys, 2)[::2]]
)
@pytest.mark.parametrize("keys", [[5, -1, 5, 2**62], ["é", "", "é", "1"]])
def test_forms_of_keys(keys, form):
    fleet = rkaf.Fleet(QKLMS)
    assert fleet.run(form(keys), np.zeros((4, 1)), [2, 2, 2, 2]).tolist() == [0, 0, 1, 0]
    assert set(fleet) == set(keys)


@pytest.mark.parametrize(
    "keys", [[1, None], [1, 1.5], [1, True], [1, 2**63], np.array([1, np.nan]), [1], np.ones((2, 1), int)]
)
def test_bad_keys_teach_nothing(keys):
    fleet = rkaf.Fleet(QKLMS)
    with pytest.raises((TypeError, ValueError), match="key"):
        fleet.run(keys, np.zeros((2, 1)), [1, 2])
    assert len(fleet) == 0


def test_a_model_can_be_read_replaced_and_dropped():
    X, y = stream()
    fleet, frame = rkaf.Fleet(QKLMS), pd.DataFrame(X, columns=list("abc"))
    fleet.run([1, "1"] * 150, frame, y)
    assert (fleet[1].n_samples_seen_, fleet["1"].feature_names_in_.tolist()) == (150, list("abc"))
    fleet[1] = replacement = rkaf.RLS().fit(X, y)
    del fleet["1"]
    assert_array_equal(fleet.run([1, "1"], X[:2], y[:2]), [replacement.update(X[0], y[0]), 0])
    assert (2 in fleet, None in fleet) == (False, False)
    with pytest.raises(KeyError):
        fleet[2]
    for misfit in (rkaf.RLS().fit(X[:, :2], y), rkaf.RLS().fit(frame[list("cba")], y), rkaf.Forecaster()):
        with pytest.raises(ValueError, match=r"columns|not a mixture"):
            fleet[1] = misfit
    with pytest.raises(ValueError, match="same order"):
        fleet.run([1] * 300, frame[list("cba")], y)


def test_complex_outputs():
    X, y = stream(100, 4)
    Z, Y, model = X.view(complex), np.c_[y, 1j * y], rkaf.QKLMS(rkaf.Gaussian([1.0, 2.0]))
    fleet = rkaf.Fleet(model)
    assert_array_equal(fleet.run([0] * 100, Z, Y), copy.copy(model).run(Z, Y))
    assert_array_equal(fleet[0].predict(Z), model.fit(Z, Y).predict(Z))


def test_a_diverging_key_is_named_and_spoils_no_other():
    (X, y), keys = stream(3000), np.tile(["calm", "wild", "quiet"], 1000)
    X[keys == "wild"] *= 100
    fleet = rkaf.Fleet(rkaf.LMS(step_size=0.01))
    with pytest.raises(rkaf.DivergenceError, match="'wild'") as caught:
        fleet.run(keys, X, y)
    assert caught.value.keys == ["wild"]
    assert_array_equal(caught.value.predictions[::3], rkaf.LMS(step_size=0.01).run(X[::3], y[::3]))
    assert caught.value.predictions.count() == 2000 + fleet["wild"].n_samples_seen_


@pytest.mark.parametrize("model", [QKLMS, rkaf.QKLMS(), rkaf.NLMS()], ids=repr)
def test_batches_with_one_row_to_a_key_while_keys_come_and_go(model):
    """There are more keys than a shard looks up at once."""
    rng, fleet, n = np.random.default_rng(0), rkaf.Fleet(model), 25_000
    alone = {key: copy.copy(model) for key in range(0, n, 499)}
    for X, y in zip(*(np.split(column, 4) for column in stream(4 * n, 2))):
        keys = rng.permutation(n)[: n - 1000]
        guesses = fleet.run(keys, X[keys], y[keys])
        for row in np.flatnonzero(keys % 499 == 0):
            assert guesses[row] == alone[keys[row]].update(X[keys[row]], y[keys[row]])
        for key in keys[:3000].tolist():
            del fleet[key]
            if key in alone:
                alone[key].reset()


@pytest.mark.parametrize("kind", [int, str])
def test_each_row_is_predicted_by_the_model_of_its_key(kind):
    (X, y), keys = stream(40_000, 2), (np.random.default_rng(0).zipf(1.5, 40_000) % 300).astype(kind)
    Y, template = np.c_[y, -y], copy.copy(QKLMS)
    fleet = rkaf.Fleet(template.fit(X[:9], Y[:9]))
    fleet.run(keys[:2000], X[:2000], Y[:2000])
    guesses = fleet.predict(keys, X)
    for key in np.unique(keys).tolist():
        model = fleet[key] if key in fleet else template
        assert_array_equal(guesses[keys == key], model.predict(X[keys == key]))


def test_predict_names_the_row_at_fault():
    (X, y), keys = stream(40_000, 2), np.arange(40_000) % 7
    fleet = rkaf.Fleet(QKLMS)
    fleet.run(keys, X, y)
    X[30_000, 1] = np.nan
    with pytest.raises(ValueError, match="row 30000, column 1"):
        fleet.predict(keys, X)
    with pytest.raises(TypeError, match="at row 1, a key must be"):
        fleet.predict([1, True], X[:2])
    fleet = rkaf.Fleet(rkaf.KLMS(rkaf.Polynomial(9)))
    fleet.run([1, 2], [[1.0], [1.0]], [1, 1])
    with pytest.raises(rkaf.DivergenceError, match="at row 2"):
        fleet.predict([1, 2, 1], [[1.0], [1.0], [1e50]])
