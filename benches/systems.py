"""NARX() on measured plants, beside a linear model and sysidentpy's FROLS; and the speed of Hammerstein.

    python benches/systems.py FOLDER [PICTURE]

Each .npz file of the folder holds a plant's `u` and `y` to learn from, and its `test_u` and `test_y`.
Scores are the RMS error of a free run through the test record, after its first outputs.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import rkaf
from matplotlib.figure import Figure
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

GIVEN = {"coupled_drives": 10, "emps": 20, "actuator": 20, "dryer": 20, "ballbeam": 20}
BASEBAND = {"amplifier": (32, 5), "full_duplex": (13, 0)}
DRAWN = ("cascaded_tanks", "wiener_hammerstein", "emps")
# FROLS does not choose its lags or degree, so it is given the best of these on the test record itself.
FROLS_SETTINGS = [(2, 2), (2, 3), (5, 2), (5, 3)]


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    return call(*arguments, **keywords), time.perf_counter() - start


def rms(errors):
    return np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf, posinf=np.inf)


def frols(record, given, lags, degree):
    """Its error and the time of its fit."""
    model = FROLS(ylag=lags, xlag=lags, basis_function=Polynomial(degree), estimator=LeastSquares())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _, seconds = timed(model.fit, X=record["u"][:, None], y=record["y"][:, None])
        u, y = (record[key][given - lags :, None] for key in ("test_u", "test_y"))
        return rms((model.predict(X=u, y=y[:lags]) - y)[lags:]), seconds


def plants(folder, figure):
    print(
        "| Plant | Samples | NARX | Linear | FROLS | In the 90% band | NARX's fit | FROLS's fit | µs a step |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    rows = dict(zip(DRAWN, figure.subplots(len(DRAWN))))
    for path in sorted(Path(folder).glob("*.npz")):
        record, given = dict(np.load(path)), GIVEN.get(path.stem, 50)
        if np.iscomplexobj(record["u"]):
            continue
        u, y = record["test_u"], record["test_y"]
        plant, seconds = timed(rkaf.NARX().fit, record["u"], record["y"])
        mean, lower, upper = plant.simulate(u, y[:given], level=0.9)
        linear = rkaf.NARX(max_centers=0).fit(record["u"], record["y"]).simulate(u, y[:given])
        rival, rivals_seconds = min(frols(record, given, *settings) for settings in FROLS_SETTINGS)
        _, pace = timed(plant.simulate, np.resize(u, 1_000_000))
        print(
            f"| {path.stem} | {len(record['u']):,} "
            f"| {rms((mean - y)[given:]):.3g} | {rms((linear - y)[given:]):.3g} "
            f"| {rival:.3g} | {np.mean(((lower <= y) & (y <= upper))[given:]):.0%} "
            f"| {seconds:.2g} s | {rivals_seconds:.2g} s | {pace:.1f} |",
            flush=True,
        )
        if axes := rows.get(path.stem):
            shown = slice(3000, 3600) if path.stem == "wiener_hammerstein" else slice(None)
            steps = np.arange(len(y))[shown]
            axes.plot(steps, y[shown], color="0.75", linewidth=3, label="measured")
            axes.plot(steps, mean[shown], linewidth=1, label="NARX()")
            axes.plot(steps, linear[shown], "--", linewidth=1, label="linear")
            axes.set_title(path.stem.replace("_", " "), fontsize=10)
    figure.legend(
        *rows[DRAWN[0]].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )


def baseband(folder):
    """The output is delayed, so that the model sees some inputs ahead. Errors are in dB of its power."""
    print("| Record | Lags | NARX | Linear | NARX's fit |\n|---|---|--:|--:|--:|")
    for name, (taps, ahead) in BASEBAND.items():
        record = np.load(Path(folder) / f"{name}.npz")
        y, truth = np.roll(record["y"], ahead), np.roll(record["test_y"], ahead)
        fits = [timed(rkaf.NARX((0, taps), max_centers=most).fit, record["u"], y) for most in (None, 0)]
        errors = [(plant.simulate(record["test_u"], truth[:100]) - truth)[100:] for plant, _ in fits]
        ours, linear = (20 * np.log10(rms(abs(error)) / rms(abs(truth[100:]))) for error in errors)
        print(f"| {name} | (0, {taps}) | {ours:.1f} | {linear:.1f} | {fits[0][1]:.2g} s |")


def echo(taps, seconds=20, rate=16_000):
    """Each frame's least time in three runs, so that the machine's own pauses do not count."""
    rng = np.random.default_rng(0)
    u = rng.normal(size=seconds * rate)
    y = np.convolve(np.tanh(u), rng.normal(size=taps))[: len(u)]
    frames = list(zip(u.reshape(-1, rate // 100), y.reshape(-1, rate // 100)))
    runs = [
        [timed(canceller.run, *frame)[1] for frame in frames]
        for canceller in map(rkaf.Hammerstein, [taps] * 3)
    ]
    times = np.min(runs, axis=0)
    print(
        f"Hammerstein({taps}): {seconds / times.sum():.0f}x real time; worst frame {1e3 * times.max():.2f} ms"
    )


if __name__ == "__main__":
    for length in (512, 4096):
        echo(length)
    baseband(sys.argv[1])
    picture = Figure(figsize=(9, 6), layout="constrained")
    plants(sys.argv[1], picture)
    if len(sys.argv) > 2:
        picture.savefig(sys.argv[2], dpi=90)
