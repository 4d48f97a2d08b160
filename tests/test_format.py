"""The saved format: its schema, what its fields mean, and files from other releases."""

import json
import pickle
import re

import numpy as np
import pytest
import rkaf
from documents import SAVED, pack, places, present_schema, table, unpack, without_working_state
from histories import HISTORIES
from numpy.testing import assert_allclose, assert_array_equal
from subjects import SUBJECTS
from support import ROOT, loss, score, stream

histories = pytest.mark.parametrize("history", HISTORIES, ids=lambda history: history.__name__)


def edited(model, **changes):
    """The model's file, with every field of these names changed."""
    document = unpack(model.to_bytes())
    found = [(holder, key) for _, holder, key in places(document) if key in changes]
    assert {key for _, key in found} == changes.keys()
    for holder, key in found:
        holder[key] = changes[key](holder[key]) if callable(changes[key]) else changes[key]
    return pack(document)


def test_the_schema_is_that_of_the_snapshot():
    """`python tests/documents.py` writes it anew. docs/format.md says what else a change needs."""
    assert present_schema() == (SAVED / "schema.txt").read_text(encoding="utf-8")


def test_every_stable_field_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "format.md").read_text(encoding="utf-8")))
    stable = re.findall(r"^stable (?!parameters)\S+\.(\w+)", present_schema(), re.MULTILINE)
    assert len(stable) > 100
    assert set(stable) - documented == set()


def test_a_file_can_be_used_without_rkaf():
    X, y = stream(700, 2)
    f = rkaf.QKLMS().fit(50 + 3 * X, y)
    calibration = unpack(f.to_bytes())[1]["learned"]["calibration"]
    assert_array_equal(table(calibration["current"]["history"]["rows"]["inputs"], 2), 50 + 3 * X[-256:])
    scales, filter = calibration["current"]["scales"], calibration["current"]["filter"]
    levels, deviations, gains = (table(scales[name])[:, 0] for name in ("levels", "deviations", "gains"))
    offsets = ((50 + 3 * X - levels[:2]) * gains[:2])[:, None] - table(filter["dictionary"]["centers"], 2)
    values = np.exp(-0.5 * (offsets**2).sum(2) / filter["settings"]["kernels"][0]["sigma"] ** 2)
    ours = levels[2] + deviations[2] * values @ table(filter["dictionary"]["coefficients"])[:, 0]
    assert_allclose(ours, f.predict(50 + 3 * X), atol=1e-8)


def test_more_numbers_than_one_binary_takes():
    X, y = stream(30, 40_000)
    f = rkaf.KLMS(rkaf.Gaussian(100.0)).fit(X, y)
    assert len(unpack(f.to_bytes())[1]["learned"]["filter"]["dictionary"]["centers"]) == 2
    assert_array_equal(rkaf.from_bytes(f.to_bytes()).centers_, X)


@histories
def test_a_model_with_a_past_opens_in_every_version(history):
    """`python tests/subjects.py` writes the fixtures that are missing. Old ones never change."""
    model, go_on = history()
    copy = rkaf.from_bytes(model.to_bytes())
    assert_array_equal(go_on(copy), go_on(model))
    assert copy.to_bytes() == model.to_bytes()
    for version in ("v1", "v2"):
        path = SAVED / version / f"{history.__name__}.rkaf"
        loaded = rkaf.load(path)
        given = {name: value for name, value in model.get_params().items() if isinstance(value, int | float)}
        assert type(loaded) is type(model)
        assert given.items() <= loaded.get_params().items()
        ours, theirs = go_on(loaded), np.load(path.with_suffix(".npy"))
        if hasattr(go_on, "future"):
            count = 3 * len(go_on.future)
            (mean, lower, upper), (old_mean, old_lower, old_upper) = np.reshape(
                [ours[:count], theirs[:count]], (2, 3, -1)
            )
            assert loss(mean, old_mean, go_on.future) < 1
            assert np.mean((lower < go_on.future) & (go_on.future < upper)) > 0.7
            assert np.mean(upper - lower) < 1.25 * np.mean(old_upper - old_lower)
            if not hasattr(go_on, "targets"):
                assert_allclose(mean, old_mean, rtol=0, atol=1e-6)
            ours, theirs = ours[count:], theirs[count:]
        if hasattr(go_on, "targets"):
            count = len(go_on.targets)
            assert loss(ours[-count:], theirs[-count:], go_on.targets) < 1
            ours, theirs = ours[:-count], theirs[:-count]
        assert_allclose(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["qklms_with_an_earlier_filter", "autofilter_with_an_earlier_ensemble"])
def test_an_old_file_still_knows_its_earlier_regime(name):
    X = np.array(list(np.ndindex(4, 4)), dtype=float)
    assert rkaf.load(SAVED / "v1" / f"{name}.rkaf").score(X, np.sin(X.prod(1))) > 0.7


def test_the_old_files_have_the_states_that_their_names_claim():
    def found(name, key):
        document = unpack((SAVED / "v1" / f"{name}.rkaf").read_bytes())
        return [holder[key] for _, holder, there in places(document) if there == key]

    for name in ("qklms_with_an_earlier_filter", "autofilter_with_an_earlier_ensemble"):
        assert any(found(name, "shelf"))
        assert any(found(name, "oldest"))
    assert all(found("kap_with_a_turned_ring", "oldest") + found("qkapa_in_a_bounded_tree", "levels"))
    assert found("forecaster_with_a_wrapped_history", "history")[0]["oldest"]


def test_a_pickle_of_the_first_release_opens():
    fleet = pickle.loads((SAVED / "v1" / "fleet_of_dated_forecasters.pickle").read_bytes())
    assert fleet.to_bytes() == rkaf.load(SAVED / "v1" / "fleet_of_dated_forecasters.rkaf").to_bytes()


@pytest.mark.parametrize("subject", SUBJECTS, ids=lambda subject: subject.name)
def test_working_state_can_be_rebuilt(subject):
    """A filter that was given its kernel carries on to rounding, and any other about as well."""
    model, data = subject.make(), subject.data(900)
    subject.run(model, data[:603])
    rebuilt = rkaf.from_bytes(without_working_state(model.to_bytes()))
    assert repr(rebuilt) == repr(model)
    ours, theirs = subject.run(rebuilt, data[603:]), subject.run(model, data[603:])
    if subject.is_self_tuning:
        assert score(ours, data[603:, -1]) < score(theirs, data[603:, -1]) + 0.5
    else:
        assert_allclose(ours, theirs, rtol=0, atol=1e-7)


@histories
def test_a_past_survives_without_working_state(history):
    _, go_on = history()
    data = (SAVED / "v2" / f"{history.__name__}.rkaf").read_bytes()
    ours, theirs = go_on(rkaf.from_bytes(without_working_state(data))), go_on(rkaf.from_bytes(data))
    assert np.median(abs(ours - theirs)) < 0.05 * theirs.std()


def test_working_state_of_another_revision_is_not_trusted():
    f = rkaf.AutoFilter().fit(*stream(200))
    rebuilt = rkaf.from_bytes(without_working_state(f.to_bytes())).to_bytes()
    assert rkaf.from_bytes(edited(f, revision=1000, checked=1)).to_bytes() == rebuilt
    assert rkaf.from_bytes(edited(f, checked=1)).to_bytes() != rebuilt


def test_a_file_keeps_tuning_constants_that_this_release_lacks():
    X, y = stream(400)
    f = rkaf.AutoFilter().fit(X[:300], y[:300])
    data = edited(f, forgetting=lambda value: value and 0.5)
    assert data != f.to_bytes()
    assert rkaf.from_bytes(data).to_bytes() == data
    others = rkaf.from_bytes(edited(f, globals=lambda members: members[:-1]))
    assert score(others.run(X[300:], y[300:]), y[300:]) < score(f.run(X[300:], y[300:]), y[300:]) + 0.5


def test_a_file_keeps_defaults_that_this_release_lacks():
    X, y = stream(2000)
    document = unpack(rkaf.QKLMS().fit(X[:300], y[:300]).to_bytes())
    settings = document[1]["learned"]["calibration"]["current"]["filter"]["settings"]
    assert (settings["max_centers"], settings["parameters"]["quantization"]) == (1000, 0.5)
    settings["max_centers"], settings["parameters"]["quantization"] = 250, 0.01
    loaded = rkaf.from_bytes(pack(document))
    loaded.run(X[300:], y[300:])
    assert (repr(loaded), loaded.n_centers_) == (repr(rkaf.QKLMS()), 250)


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        (rkaf.QKLMS(max_centers=9), {"weight": np.inf}, "weight must be"),
        (rkaf.QKLMS(max_centers=9), {"usual_wait": 0.0}, "usual_wait must be"),
        (rkaf.QKLMS(max_centers=9), {"max_centers": 8}, "more centres"),
        (rkaf.QKLMS(), {"deviations": np.full(4, -1.0).tobytes()}, "deviations must be"),
        (rkaf.QKLMS(), {"step_size": -1.0}, "step_size must be"),
        (rkaf.KRLST(), {"power": np.full(1, -1.0).tobytes()}, "power must be"),
        (rkaf.NLMS(), {"weights": np.full(3, np.nan).tobytes()}, "weights must be"),
        (rkaf.NLMS(), {"weights": bytes(16)}, "weights must be 3 numbers"),
    ],
)
def test_an_impossible_value_is_named(model, changes, message):
    with pytest.raises(ValueError, match=f"corrupt: .*{message}"):
        rkaf.from_bytes(edited(model.fit(*stream(50)), **changes))


def test_a_filter_must_follow_the_settings_that_its_model_shows():
    document = unpack(rkaf.QKLMS(rkaf.Gaussian(1.0)).fit(*stream(50)).to_bytes())
    document[1]["settings"]["parameters"]["step_size"] = 0.1
    with pytest.raises(ValueError, match="does not follow"):
        rkaf.from_bytes(pack(document))


@pytest.mark.parametrize("field", ["unit", "step", "day", "name", "unknown"])
def test_an_impossible_timeline_is_refused(field):
    def spoil(series):
        timeline = json.loads(series)["timeline"]
        return json.dumps({"timeline": timeline | {field: -1}})

    forecaster = rkaf.load(SAVED / "v2" / "fleet_of_dated_forecasters.rkaf")["north"]
    with pytest.raises(ValueError, match="corrupt"):
        rkaf.from_bytes(edited(forecaster, series=spoil))
