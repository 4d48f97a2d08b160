"""Forecaster() beside AR(60), seasonal naive and statsforecast's AutoETS and AutoARIMA.

    python benches/forecasting.py [--rivals] [NAME=FILE ...]

All forecast 20 steps from rolling origins in the second half of each series. The score is the mean
squared error over the variance, in dB. The rivals are fitted on the first half, are told the period,
and are then run on each longer history. They take some minutes, so they need --rivals.
"""

import sys
import time
import warnings

import numpy as np
import rkaf
from river.datasets import AirlinePassengers
from statsmodels.datasets import co2, elnino, sunspots

STEPS = 20


def series():
    """Each with its period, if it has one."""
    rng, t = np.random.default_rng(3), np.arange(4000)
    daily = np.sin(2 * np.pi * t / 24) ** 3 * 3 + 2 * (t // 24 % 7 > 4)
    yield "Mackey-Glass", rkaf.datasets.mackey_glass(4000), 1
    yield "Lorenz, noisy", rkaf.datasets.lorenz(20_000, noise=0.02)[::5], 1
    yield "CO2, weekly", co2.load_pandas().data.co2.ffill().to_numpy(), 52
    yield "El Niño, monthly", elnino.load_pandas().data.to_numpy()[:, 1:].ravel(), 12
    yield "Airline passengers", np.array([y for _, y in AirlinePassengers()], float), 12
    yield "Sunspots", sunspots.load_pandas().data.SUNACTIVITY.to_numpy(), 11
    yield "Days and weeks", daily + 0.002 * t + 0.4 * rng.normal(size=4000), 24
    yield "Period 365", 3 * np.sin(2 * np.pi * t[:2200] / 365) + rng.normal(size=2200), 365
    yield "Random walk", np.cumsum(rng.normal(size=3000)), 1
    yield "Noise", rng.normal(size=3000), 1
    for name, _, path in (argument.partition("=") for argument in sys.argv[1:] if "=" in argument):
        yield name, np.loadtxt(path), 1


def ours(y, origins):
    forecaster, done = rkaf.Forecaster(), 0
    for origin in origins:
        forecaster.run(y[done:origin])
        done = origin
        yield forecaster.forecast(STEPS)


def autoregression(y, origins, _):
    lags = min(60, origins[0] // 4)
    X, targets = rkaf.datasets.embed(y[: origins[0]], lags)
    *weights, bias = np.linalg.lstsq(np.c_[X, np.ones(len(X))], targets, rcond=None)[0]
    for origin in origins:
        path = list(y[origin - lags : origin])
        for _ in range(STEPS):
            path.append(np.dot(weights, path[-lags:]) + bias)
        yield path[lags:]


def seasonal_naive(y, origins, period):
    return (np.resize(y[origin - period : origin], STEPS) for origin in origins)


def statsforecast(name):
    def forecast(y, origins, period):
        from statsforecast import models

        # Fitting takes hours with longer periods.
        model = getattr(models, name)(
            season_length=period if period <= (52 if name == "AutoETS" else 24) else 1
        )
        model.fit(y[: origins[0]])
        return (model.forward(y[:origin], STEPS)["mean"] for origin in origins)

    return forecast


def score(paths, truth, y):
    return f"{10 * np.log10(np.mean((np.array(list(paths)) - truth) ** 2) / y[len(y) // 2 :].var()):.1f}"


warnings.simplefilter("ignore")
rivals = {"AR(60)": autoregression, "Seasonal naive": seasonal_naive}
rivals |= {name: statsforecast(name) for name in ("AutoETS", "AutoARIMA") if "--rivals" in sys.argv}
print("| Series | rkaf |", " | ".join(rivals), "| Covered at 1 | Covered at 20 | µs a step |")
print("| --- |", "--: | " * (4 + len(rivals)))
for name, y, period in series():
    origins = np.unique(np.linspace(len(y) // 2, len(y) - STEPS, 400).astype(int))
    truth = np.array([y[origin : origin + STEPS] for origin in origins])
    start = time.perf_counter()
    mean, lower, upper = np.swapaxes(list(ours(y, origins)), 0, 1)
    micros, covered = (
        1e6 * (time.perf_counter() - start) / len(y),
        np.mean((lower <= truth) & (truth <= upper), axis=0),
    )
    scores = [
        score(mean, truth, y),
        *(score(rival(y, origins, period), truth, y) for rival in rivals.values()),
    ]
    print(
        f"| {name} |",
        " | ".join(scores),
        f"| {covered[0]:.0%} | {covered[-1]:.0%} | {micros:.0f} |",
        flush=True,
    )
