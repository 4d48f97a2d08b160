"""scikit-learn and River."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import river.checks
import rkaf
import sklearn
from river import datasets, dummy, evaluate, metrics, preprocessing, stats
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import FILTERS, score, stream

EXCEPTIONS = {
    "check_do_not_raise_errors_in_init_or_set_params": "a bad parameter is refused where it is given",
    "check_complex_data": "complex data is supported",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "f",
    [*(cls() for cls in FILTERS), rkaf.QKLMS(rkaf.Gaussian(2.0)), rkaf.MKNLMSCS([rkaf.Gaussian(2.0)])],
    ids=repr,
)
def test_scikit_learns_checks(f):
    if isinstance(f, rkaf.LMS):
        f.step_size = 1e-5  # some checks use inputs near 100, on which the default rightly diverges
    check_estimator(f, expected_failed_checks=EXCEPTIONS)


def test_grid_search_over_the_width_in_a_pipeline():
    X, y = stream(600)
    pipeline = make_pipeline(StandardScaler(), rkaf.QKLMS(rkaf.Gaussian(9.0)))
    search = GridSearchCV(pipeline, {"qklms__kernel__sigma": [0.01, 1.0, 100.0]}, n_jobs=2).fit(50 * X, y)
    assert search.best_estimator_[-1].kernel == rkaf.Gaussian(1.0)
    assert search.score(50 * X, y) > 0.9
    assert clone(search.best_estimator_[-1]).n_samples_seen_ == 0


def test_set_params_that_outdates_the_state_waits_for_fit():
    X, y = stream()
    f = rkaf.QKLMS(rkaf.Gaussian(1.0)).fit(X, y).set_params(kernel__sigma=0.5)
    for call in (lambda: f.predict(X), lambda: f.update(X[0], 1.0), lambda: f.run(X, y), f.to_bytes):
        with pytest.raises(ValueError, match="fit or reset"):
            call()
    assert f.set_params(kernel__sigma=1.0).n_samples_seen_ == 300
    assert (
        f.set_params(kernel__sigma=0.5).fit(X, y).to_bytes()
        == rkaf.QKLMS(rkaf.Gaussian(0.5)).fit(X, y).to_bytes()
    )


@pytest.mark.parametrize("f", [None, rkaf.KRLST(), rkaf.NLMS()], ids=repr)
def test_rivers_checks(f):
    river.checks.check_estimator(rkaf.river.Regressor(f))


def test_a_river_pipeline_in_progressive_validation():
    def error(regressor):
        model = preprocessing.StandardScaler() | regressor
        return evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE()).get()

    assert error(rkaf.river.Regressor(rkaf.QKLMS())) < error(dummy.StatisticRegressor(stats.Mean()))


def test_river_features_are_matched_by_name():
    (X, y), model, guesses = stream(), rkaf.river.Regressor(), []
    for row, (x, target) in enumerate(zip(X, y)):
        sample = dict(list(zip("abc", x))[:: 1 if row % 2 else -1])
        guesses.append(model.predict_one(sample))
        model.learn_one(sample, target)
    assert score(np.array(guesses), y) == pytest.approx(score(rkaf.QKLMS().run(X, y), y))

    trained = rkaf.QKLMS().fit(pd.DataFrame(X, columns=list("zyx")), y)
    assert rkaf.river.Regressor(trained).predict_one({"x": 0.3, "y": 0.2, "z": 0.1}) == trained.predict_one(
        [0.1, 0.2, 0.3]
    )
    fixed = rkaf.river.Regressor(trained)
    with pytest.warns(UserWarning, match="leaves out"):
        fixed.learn_one({"x": 0, "new": 1}, 0)
    assert fixed.ignored_features_ == {"new"}


def test_river_features_may_be_absent_missing_or_late():
    kernel = rkaf.KRLS(rkaf.Gaussian(1.0))
    model = rkaf.river.Regressor(kernel)
    samples = [{}, {"a": 1}, {"b": 2}, {"a": 0.5, "b": None}, {"c": 1, "b": np.nan}, {"d": 1, "e": 1}]
    for y, x in enumerate(samples):
        model.predict_one(x)
        model.learn_one(x, y)
    rows = [
        [0, 0, 0, 0, 0],
        [1, 0, 0, 0, 0],
        [0, 2, 0, 0, 0],
        [0.5, 2, 0, 0, 0],
        [0, 2, 1, 0, 0],
        [0, 0, 0, 1, 1],
    ]
    expected = kernel.fit(rows, range(6)).predict_one([0.3, 0, 0.4, 0, 0])
    assert model.predict_one({"c": 0.4, "a": 0.3}) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.uint8, np.float16, np.complex128])
def test_river_features_may_be_numpy_scalars(kind):
    rows, f = np.array([[200, 250], [250, 100], [100, 200]], kind), rkaf.KLMS(rkaf.Gaussian(100.0))
    model = rkaf.river.Regressor(f)
    for y, (a, b) in enumerate(rows):
        model.learn_one({"a": a, "b": b}, kind(y))
    expected = f.fit(rows, np.arange(3).astype(kind)).predict_one(rows[0])
    assert model.predict_one(dict(zip("ab", rows[0]))) == pytest.approx(expected)


def test_river_keeps_no_value_that_its_caller_can_change():
    plain, reused, buffer = rkaf.river.Regressor(), rkaf.river.Regressor(), np.zeros(())
    for y in range(20):
        buffer[()] = y / 5
        plain.learn_one({"a": y / 5}, y)
        reused.learn_one({"a": buffer}, y)
    for model in (plain, reused):
        model.learn_one({"a": 1.0, "late": 0.0}, 5)
    assert reused.predict_one({"a": 2.0}) == plain.predict_one({"a": 2.0})


def test_river_with_several_targets():
    river.checks.check_estimator(rkaf.river.MultiTargetRegressor())
    model = rkaf.river.MultiTargetRegressor(rkaf.RLS())
    for a in range(30):
        model.learn_one({"a": a}, {"up": a, "down": -2 * a})
    assert model.predict_one({"a": 4}) == pytest.approx({"up": 4, "down": -8}, abs=0.01)


def test_weights_and_metadata_routing():
    (X, y), weights = stream(300), np.arange(300.0)
    f = rkaf.QKLMS().fit(X, y)
    assert f.score(X, y, weights) == pytest.approx(r2_score(y, f.predict(X), sample_weight=weights))
    with sklearn.config_context(enable_metadata_routing=True):
        weighted = rkaf.QKLMS(rkaf.Gaussian(9.0)).set_score_request(sample_weight=True)
        search = GridSearchCV(weighted, {"kernel__sigma": [0.01, 0.5]}).fit(X, y, sample_weight=weights)
        assert search.best_params_ == {"kernel__sigma": 0.5}
        assert make_pipeline(rkaf.QKLMS()).fit(X, y).score(X, y) == f.score(X, y)


def test_features_are_selected_for_several_outputs():
    X = np.random.default_rng(0).normal(size=(200, 3))
    selector = SelectFromModel(rkaf.RLS()).fit(X, X[:, 2:] * [2, 1, 0])
    assert selector.get_support().tolist() == [False, False, True]


def test_an_arrow_table_has_names():
    f = rkaf.QKLMS().fit(pa.table({"x": np.arange(9.0)}), np.arange(9))
    assert f.feature_names_in_.tolist() == ["x"]
    assert f.predict(pa.table({"x": [2.0]})) == f.predict([[2.0]])
