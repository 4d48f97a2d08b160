"""scikit-learn and River."""

import numpy as np
import pandas as pd
import pytest
import river.checks
import rkaf
from river import datasets, dummy, evaluate, metrics, preprocessing, stats
from sklearn.base import clone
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


@pytest.mark.filterwarnings("ignore:features that the first sample lacked")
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
    with pytest.warns(UserWarning, match="left out"):
        model.learn_one({"a": 0, "new": 1}, 0)
    assert model.ignored_features_ == {"new"}

    trained = rkaf.QKLMS().fit(pd.DataFrame(X, columns=list("zyx")), y)
    assert rkaf.river.Regressor(trained).predict_one({"x": 0.3, "y": 0.2, "z": 0.1}) == trained.predict_one(
        [0.1, 0.2, 0.3]
    )
