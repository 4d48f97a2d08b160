"""What every model promises. The suite finds the public classes by itself."""

import copy
import inspect
import pickle

import numpy as np
import pytest
import rkaf
from numpy.testing import assert_allclose, assert_array_equal
from subjects import SUBJECTS, Subject
from support import PUBLIC, ROOT, fields, loss


@pytest.fixture(params=SUBJECTS, ids=lambda subject: subject.name)
def subject(request) -> Subject:
    return request.param


def test_every_public_model_is_a_subject():
    models = {item for item in PUBLIC if inspect.isclass(item) and hasattr(item, "reset")}
    assert models == {type(subject.make()) for subject in SUBJECTS}


def test_it_is_causal(subject):
    data = subject.data(400)
    guesses = subject.run(subject.make(), data)
    for cut in (0, 1, 7, 100, 255, 350):
        changed = subject.run(subject.make(), subject.with_another_future(data, cut))
        assert_array_equal(changed[: cut + 1], guesses[: cut + 1])
        assert not np.array_equal(changed, guesses)


@pytest.mark.parametrize("size", [1, 3, 37, 256])
def test_chunks_change_only_rounding(subject, size):
    data, whole, chunked = subject.data(700), subject.make(), subject.make()
    learn = subject.update if size == 1 else subject.run
    parts = [learn(chunked, data[start : start + size]) for start in range(0, 700, size)]
    assert_allclose(np.concatenate(parts), subject.run(whole, data), rtol=0, atol=1e-11)
    assert_array_equal(getattr(chunked, "centers_", 0), getattr(whole, "centers_", 0))


def through_a_file(model, folder):
    model.save(folder / "model.rkaf")
    return rkaf.load(folder / "model.rkaf")


@pytest.mark.parametrize("seen", [0, 1, 20, 500])
def test_copies_carry_on_bit_for_bit(subject, seen, tmp_path):
    data, model = subject.data(800), subject.make()
    subject.run(model, data[:seen])
    copies = [
        through_a_file(model, tmp_path),
        rkaf.from_bytes(bytearray(model.to_bytes())),
        pickle.loads(pickle.dumps(model)),
        pickle.loads(pickle.dumps(model, protocol=0)),
        copy.copy(model),
        copy.deepcopy(model),
    ]
    expected = subject.run(model, data[seen:])
    for other in copies:
        assert repr(other) == repr(model)
        assert_array_equal(subject.run(other, data[seen:]), expected)
        assert other.to_bytes() == model.to_bytes()


def test_the_saved_fixture_opens_and_carries_on(subject):
    """`python tests/subjects.py` writes the fixtures that are missing. Old ones never change."""
    versions = sorted((ROOT / "tests" / "saved").glob(f"v*/{subject.name}.rkaf"))
    assert versions
    for path in versions:
        model, recorded = rkaf.load(path), np.load(path.with_suffix(".npy"))
        assert type(model) is type(subject.make())
        ours, theirs, targets = subject.run(model, recorded[:, :-1]), recorded[:, -1], recorded[:, -2]
        if subject.is_self_tuning:
            assert loss(ours, theirs, targets) < 1
        else:
            assert_allclose(ours, theirs, rtol=0, atol=1e-7)


def test_reset_equals_a_new_model(subject):
    model = subject.make()
    subject.run(model, subject.data(300))
    assert model.reset() is model
    assert model.to_bytes() == subject.make().to_bytes()


@pytest.mark.parametrize("seen", [0, 50])
@pytest.mark.parametrize("bad", [np.inf, -np.inf, np.nan, 1e300])
def test_a_bad_value_is_named_and_nothing_is_learned(subject, bad, seen):
    model = subject.make()
    subject.run(model, subject.data(seen))
    before = model.to_bytes()
    for column in subject.checked_columns(bad):
        data = subject.data(40)
        data[17, column] = bad
        with pytest.raises(ValueError, match=r"row 17.*finite"):
            subject.run(model, data)
        with pytest.raises(ValueError, match="finite"):
            subject.update(model, data[17:18])
        assert model.to_bytes() == before


def test_an_empty_batch_changes_nothing(subject):
    model = subject.make()
    for _ in range(2):
        before = model.to_bytes()
        assert subject.run(model, subject.data(0)).shape == (0,)
        assert model.to_bytes() == before
        subject.run(model, subject.data(10))


@pytest.mark.parametrize("scale", [1e-320, 1e-300, 1e-160, 1e-30, 1e30, 1e99])
def test_extreme_values_give_finite_results_or_divergence(subject, scale):
    model = subject.make()
    for factor in (scale, 1, scale):
        try:
            assert np.isfinite(subject.run(model, factor * subject.data(300))).all()
        except rkaf.DivergenceError:
            assert subject.may_diverge
        assert np.isfinite(getattr(model, "coef_", 0)).all()
        assert rkaf.from_bytes(model.to_bytes()).to_bytes() == model.to_bytes()


def test_a_bad_parameter_is_named(subject):
    model = subject.make()
    for name in fields(type(model)):
        for bad in ("text", np.nan, -1e999, True):
            with pytest.raises((ValueError, TypeError), match=name):
                type(model)(**model.get_params(deep=False) | {name: bad})
            with pytest.raises((ValueError, TypeError), match=name):
                setattr(model, name, bad)
    assert repr(model) == repr(subject.make())
    with pytest.raises(AttributeError, match="stepsize"):
        model.stepsize = 0.1


@pytest.mark.parametrize("seen", [0, 100])
def test_an_assignment_takes_effect_or_raises(subject, seen):
    for name, value in subject.make().get_params(deep=False).items():
        model = subject.make()
        subject.run(model, subject.data(seen))
        if isinstance(value, float | int):
            changed = value - 1 if isinstance(value, int) else 0.9 * value + 1e-3
        elif isinstance(value, rkaf.Gaussian):
            changed = rkaf.Laplacian(2.0)
        else:
            continue
        try:
            setattr(model, name, changed)
        except ValueError as error:
            assert seen > 0
            assert "reset" in str(error)  # noqa: PT017
            changed = value
        assert getattr(model, name) == getattr(rkaf.from_bytes(model.to_bytes()), name) == changed
