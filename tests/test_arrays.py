"""Arrays as users really hold them."""

import numpy as np
import pandas as pd
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from support import FILTERS, build, stream


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(float).reshape(array.shape)
    copy[...] = array
    return copy


def in_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = array
    return records["value"]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "list": np.ndarray.tolist,
    "list of integers": lambda a: a.astype(int).tolist(),
    "tuple": lambda a: tuple(a.tolist()),
    "int8": lambda a: a.astype("i1"),
    "float32": lambda a: a.astype("f4"),
    "long double": lambda a: a.astype(np.longdouble),
    "objects": lambda a: a.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "misaligned": misaligned,
    "odd strides": in_records,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "read-only": read_only,
    "nothing masked": lambda a: np.ma.array(a, mask=False),
}


def qklms():
    return rkaf.QKLMS(rkaf.Gaussian(3.0))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_result_of_clean_float64(form):
    X, y = (np.round(10 * array) for array in stream(1100))
    f, clean = qklms(), qklms()
    assert_array_equal(f.run(form(X), form(y)), clean.run(X, y))
    assert_array_equal(f.predict(form(X)), clean.predict(X))
    assert f.predict_one(form(X[0])) == clean.predict_one(X[0])
    assert f.update(form(X)[1], form(y)[1]) == clean.update(X[1], y[1])


@pytest.mark.parametrize(
    ("X", "y", "error", "message"),
    [
        ([1, 2, 3], [1], ValueError, "Reshape"),
        (np.ones((2, 3, 1)), [1, 2], ValueError, "shape"),
        (np.ones((2, 4)), [1, 2], ValueError, "4 features.*expecting 3"),
        (np.ones((2, 3)), [1, 2, 3], ValueError, "2 rows.*3"),
        (np.ones((2, 3)), np.ones((2, 2)), ValueError, "y has 2 columns"),
        (np.ones((1, 3)), 1, ValueError, "y must"),
        (np.ones((1, 3)), None, ValueError, "y is None"),
        ([[1, 2, 3], [1]], [1, 2], ValueError, "X must be a regular"),
        ([["1", "2", "3"]], [1], TypeError, "X must hold numbers"),
        (np.array([[1, "2", 3]], object), [1], TypeError, "text"),
        ([[1, None, 3]], [1], ValueError, "row 0, column 1"),
        (np.ones((1, 3), "M8[s]"), [1], TypeError, "datetime"),
        ([[1j, 2, 3]], [1], ValueError, "X is complex"),
        ([[1, 2, 3]], np.array([np.complex64(1j)], object), ValueError, "y is complex"),
        (np.ma.masked_equal([[1, 2, 3], [4, 5, 6]], 5), [1, 2], ValueError, "masked value at index 1"),
    ],
)
def test_bad_batches(X, y, error, message):
    f = qklms().fit(*stream())
    before = f.to_bytes()
    with pytest.raises(error, match=message):
        f.run(X, y)
    assert f.to_bytes() == before


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2], 1),
        ([[1, 2, 3]], 1),
        ([1, 2, 3], [1, 2]),
        ([1, 2, 3], 1j),
        (np.ma.masked_equal([1.0, 2, 3], 2), 1),
        ([1, 2, 3], np.ma.masked),
    ],
)
def test_bad_samples(x, y):
    f = qklms().fit(*stream())
    with pytest.raises(ValueError, match=r"^[xy] "):
        f.update(x, y)
    assert f.n_samples_seen_ == 300


def test_a_refused_fit_keeps_the_old_state():
    f = qklms().fit(*stream())
    for X, y in (([[np.nan]], [1]), (np.ones((0, 1)), [])):
        with pytest.raises(ValueError, match="X "):
            f.fit(X, y)
    assert f.n_samples_seen_ == 300
    assert f.fit([[1]], [1]).n_features_in_ == 1


@pytest.mark.parametrize("cls", FILTERS)
def test_an_empty_filter_predicts_zero_and_predicting_changes_nothing(cls):
    (X, y), f = stream(), cls()
    assert f.predict_one([1, 2]) == 0
    assert_array_equal(f.predict(X), np.zeros(300))
    f.run(X[:200], y[:200])
    for x, target in zip(X[200:], y[200:]):
        before = f.to_bytes()
        guesses = f.predict_one(x), f.predict(np.tile(x, (9, 1)))[8]
        assert f.to_bytes() == before
        # Only its prediction for the next sample uses the last target.
        guesses = guesses[0] if cls is rkaf.AutoFilter else guesses
        assert_allclose(guesses, f.update(x, target), atol=1e-9)


def test_what_is_read_is_a_copy():
    f = qklms().fit(*stream())
    before = f.to_bytes()
    f.centers_[...] = f.coef_[...] = 0
    assert f.to_bytes() == before


def test_repr():
    assert repr(qklms()) == "QKLMS(Gaussian(sigma=3.0), step_size=0.5)"


@pytest.mark.parametrize("cls", [rkaf.QKLMS, rkaf.MKNLMSCS, rkaf.RLS, rkaf.KRLS, rkaf.SWKRLS])
def test_outputs_learn_as_they_would_alone(cls):
    X, y = stream()
    Y, f = np.c_[y, X[:, 0] ** 2, -y], build(cls, rkaf.Gaussian(0.5))
    assert_allclose(
        f.run(X, Y).T, [build(cls, rkaf.Gaussian(0.5)).run(X, column) for column in Y.T], atol=1e-10
    )
    assert f.coef_.shape[-1] == f.update(X[0], Y[0]).size == f.predict_one(X[0]).size == 3
    assert f.fit(X, y[:, None]).predict(X).shape == (300, 1)


@pytest.mark.parametrize(
    "f", [rkaf.QKLMS(), rkaf.KRLST(), rkaf.QKLMS(rkaf.Gaussian([1.0, 1.0, 1.5]), step_size=0.3)], ids=repr
)
def test_qpsk_is_equalised_through_complex_taps(f):
    rng = np.random.default_rng(0)
    symbols = np.exp(1j * np.pi * (0.25 + 0.5 * rng.integers(4, size=6000)))
    z = np.convolve(symbols, [0.3 - 0.2j, 0.6 + 0.8j, -0.25j])[:6000]
    received = z + 0.1j * z * abs(z) ** 2 + 0.03 * rng.normal(size=12_000).view(complex)
    X, sent = np.lib.stride_tricks.sliding_window_view(received, 3), symbols[:-2]
    guesses = f.run(X, sent)
    assert np.mean(abs(np.angle(guesses / sent)[3000:]) > np.pi / 4) < 0.002
    loaded = rkaf.from_bytes(f.to_bytes())
    assert loaded.centers_.shape[1] == 3
    assert np.iscomplex(loaded.centers_).any()
    assert np.iscomplex(loaded.update(X[0], sent[0]))
    assert np.iscomplex(loaded.predict_one([1.0, 0.0, 1.0]))


def test_column_names_are_kept_and_enforced():
    X, y = stream()
    frame = pd.DataFrame(X, columns=["a", "b", "é"])
    f = rkaf.from_bytes(qklms().fit(frame, pd.Series(y)).to_bytes())
    assert f.feature_names_in_.tolist() == ["a", "b", "é"]
    assert_array_equal(f.predict(frame), f.predict(X))
    for call in (f.predict, lambda table: f.run(table, y), lambda table: f.update(table.iloc[0], 1.0)):
        with pytest.raises(ValueError, match="same order"):
            call(frame[["b", "a", "é"]])


def test_numbered_columns_are_not_misread_either():
    frame = pd.DataFrame(stream()[0])
    f = qklms().fit(frame, frame[0])
    with pytest.raises(ValueError, match="same order"):
        f.predict(frame[[2, 1, 0]])
