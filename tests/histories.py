"""Models with a past that a short stream does not give: wrapped rings, earlier filters, trees, labels.

Each function gives a model, and a function that carries its stream on and returns what came of it.
For a self-tuning model, that ends in its predictions of the function's `targets`. For a forecaster it
begins with a forecast of the function's `future`.
"""

import numpy as np
import pandas as pd
import rkaf
from support import stream


def predicting(targets, go_on):
    go_on.targets = np.asarray(targets)
    return go_on


def forecasting(future, go_on):
    go_on.future = np.asarray(future)
    return go_on


def resumable(model, X, y, cut):
    model.run(X[:cut], y[:cut])
    return model, lambda model: np.r_[model.predict(X[cut:]), model.run(X[cut:], y[cut:])]


def kap_with_a_turned_ring():
    return resumable(rkaf.KAP(rkaf.Laplacian(0.8), memory=7, max_centers=20), *stream(120), 94)


def qkapa_in_a_bounded_tree():
    X, y = stream(1700, 2)
    return resumable(rkaf.QKAPA(rkaf.Gaussian(0.01), memory=7, max_centers=700), X, y, 1500)


def named_columns_and_several_outputs():
    X, y = stream(150)
    X, y = pd.DataFrame(X, columns=["a", "b", "größe"]), np.c_[y, y**2]
    model, go_on = resumable(rkaf.QKRLS(rkaf.Gaussian([0.4, 0.9, 0.6]), max_centers=25), X, y, 120)
    return model, lambda model: np.r_[go_on(model).ravel(), model.feature_names_in_ == X.columns]


def away_and_back(model, n):
    """The stream moves to another level for `n` rows, and is saved just before it returns."""
    rng = np.random.default_rng(3)
    X = rng.integers(0, 4, (2 * n + 200, 2)).astype(float)
    y = np.sin(X.prod(1)) + 0.05 * rng.normal(size=len(X))
    X[n : 2 * n] += 100
    y[n : 2 * n] = 50 - 9 * y[n : 2 * n]
    model.run(X[: 2 * n], y[: 2 * n])
    return model, predicting(y[2 * n :], lambda model: model.run(X[2 * n :], y[2 * n :]))


def qklms_with_an_earlier_filter():
    return away_and_back(rkaf.QKLMS(), 700)


def krlst_with_an_earlier_filter():
    return away_and_back(rkaf.KRLST(max_centers=12), 700)


def autofilter_with_an_earlier_ensemble():
    return away_and_back(rkaf.AutoFilter(), 1300)


def dated(n, seed=0):
    """An hourly series with gaps and a spike, and its one exogenous input."""
    rng = np.random.default_rng(seed)
    index = pd.date_range("2024-01-01", periods=n, freq="h", tz="Europe/Paris")
    exog = pd.DataFrame({"heat": rng.normal(size=n)}, index)
    series = 5 * np.sin(np.arange(n) * np.pi / 12) + exog.heat + 0.3 * rng.normal(size=n)
    series.iloc[[n - 70, n - 69, n - 31]], series.iloc[n - 50] = np.nan, 14
    return series, exog


def outlook(forecaster, exog):
    """A forecast with its dates, and the anomalies so far."""
    forecast = forecaster.forecast(len(exog), exog=exog)
    return np.r_[np.ravel(forecast), forecast.mean.index == exog.index, forecaster.anomalies_.hour]


def forecaster_with_a_wrapped_history():
    series, exog = dated(8330)
    model = rkaf.Forecaster(rkaf.KRLST(max_centers=15)).fit(series[:-30], exog[:-30])

    def go_on(model):
        return np.r_[outlook(model, exog[-30:]), model.run(series[-30:], exog[-30:])]

    return model, forecasting(series[-30:], predicting(series[-30:], go_on))


def fleet_of_dated_forecasters():
    (series, exog), fleet = dated(400), rkaf.Fleet(rkaf.Forecaster(rkaf.RLS(), lags=24))
    fleet["north"] = rkaf.Forecaster(rkaf.RLS(), lags=24).fit(series[:-30], exog[:-30])
    fleet.run([7] * 370, exog[:-30], series[:-30])

    def go_on(fleet):
        ahead = outlook(fleet["north"], exog[-30:])
        return np.r_[ahead, fleet.run([7, "north", "new"] * 10, exog[-30:], series[-30:])]

    return fleet, forecasting(series[-30:], go_on)


def complex_fleet_with_a_width_for_each_feature():
    X, y = stream(90, 4)
    X, y, keys = X.view(complex), y * (1 + 2j), [1, 2] * 30 + [1, 2, 3] * 10
    fleet = rkaf.Fleet(rkaf.QKLMS(rkaf.Gaussian([0.5, 0.9])))
    fleet.run(keys[:60], X[:60], y[:60])
    return fleet, lambda fleet: np.r_[fleet[1].predict(X[60:]), fleet.run(keys[60:], X[60:], y[60:])]


HISTORIES = [
    kap_with_a_turned_ring,
    qkapa_in_a_bounded_tree,
    named_columns_and_several_outputs,
    qklms_with_an_earlier_filter,
    krlst_with_an_earlier_filter,
    autofilter_with_an_earlier_ensemble,
    forecaster_with_a_wrapped_history,
    fleet_of_dated_forecasters,
    complex_fleet_with_a_width_for_each_feature,
]
