"""Chen, Zhao, Zhu and Principe (2012), "Quantized kernel least mean square algorithm": figures 1-12."""

import functools
import math

import numpy as np

from .. import KLMS, NCKLMS, QKLMS, QKLMSGU, SCKLMS, Gaussian, datasets, theory
from .._arrays import Array, Floats
from ..filters.kernel import KernelFilter
from .report import Curves, Report, draw, listing

STATIC_TARGET_NORM = math.sqrt(0.08 * (1 + math.exp(-2)))
LORENZ_SIGMA = 0.707


def excess_errors(f: KernelFilter, runs: int) -> tuple[Floats, float]:
    """On the static function: the mean squared error against the true function at each of 500
    steps, and the mean final size."""
    squares, size = np.zeros(500), 0
    for X, y, truth in _static_runs(runs):
        squares += (f.reset().run(X, y) - truth) ** 2
        size += f.n_centers_
    return squares / runs, size / runs


@functools.lru_cache(maxsize=1)
def _static_runs(runs: int) -> list[tuple[Floats, Floats, Floats]]:
    streams = (datasets.static_function(500, noise=0.2, seed=seed) for seed in range(runs))
    return [(X, y, datasets.static_target(X)) for X, y in streams]


def static_emse(report: Report) -> None:
    gammas = [0.1, 0.2, 0.3, 0.5, 0.8, 1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 3, 4, 6, 10]
    runs = report.runs(2000)
    klms, _ = excess_errors(KLMS(Gaussian(1), step_size=0.6), runs)
    results = {g: excess_errors(QKLMS(Gaussian(1), step_size=0.6, quantization=g), runs) for g in gammas}
    emse = np.array([errors[-100:].mean() for errors, _ in results.values()])
    sizes = {gamma: size for gamma, (_, size) in results.items()}
    lower, upper = np.transpose([theory.emse_bounds(0.6, 0.04, g, STATIC_TARGET_NORM) for g in gammas])
    level, predicted, best = klms[-100:].mean(), theory.steady_state_emse(0.6, 0.04), gammas[emse.argmin()]

    with report.figure("chen-01", "Chen 1: steady-state EMSE", columns=2) as (whole, detail):
        draw(whole, {"QKLMS": emse, "upper bound": upper, "lower bound": lower}, gammas, xscale="log")
        whole.set(xlabel="quantization factor γ", ylabel="EMSE")
        draw(
            detail,
            {"QKLMS": emse[:-3]},
            gammas[:-3],
            xlabel="quantization factor γ",
            xscale="log",
            title="detail",
        )
        detail.axhline(predicted, color="gray", linestyle="--", label="KLMS, theory")
    with report.figure("chen-02", "Chen 2: convergence on the static function") as (axes,):
        draw(axes, {"KLMS": klms, "QKLMS, γ = 2": results[2][0]}, ylabel="EMSE")
    with report.figure("chen-03", "Chen 3: final size on the static function") as (axes,):
        draw(
            axes,
            {"QKLMS": list(sizes.values())},
            gammas,
            xlabel="quantization factor γ",
            ylabel="centres",
            xscale="log",
        )

    inside = (lower <= emse) & (emse <= upper)
    report.claim(
        "Chen 1",
        "The EMSE of KLMS is 0.0171 (within 2%)",
        f"{level:.5f}; theory {predicted:.5f}",
        abs(level / 0.0171 - 1) < 0.02,
    )
    report.claim(
        "Chen 1",
        "The EMSE lies within the bounds of eq. 36",
        f"at {inside.sum()} of {len(gammas)} values of γ",
        *inside,
    )
    report.claim(
        "Chen 2",
        "The EMSE is least near γ = 2, and below that of KLMS",
        f"{emse.min():.5f} at γ = {best}",
        1.5 <= best <= 2.5,
        emse.min() < level,
    )
    shown = {f"γ = {gamma}:": sizes[gamma] for gamma in (0.1, 1, 2, 10)}
    report.claim(
        "Chen 3",
        "The size falls to 1 as γ grows",
        listing(shown, ".1f"),
        np.all(np.diff(list(sizes.values())) <= 0),
        sizes[10] < 1.05,
    )


def _held_out(curves: Curves) -> dict[str, Array]:
    return {name: np.asarray(curve.test_mse) for name, curve in curves.items()}


def _final(curves: Curves, steps: int) -> tuple[dict[str, float], dict[str, float]]:
    """The held-out error over the last steps, and the last size."""
    errors = {name: float(mse[-steps:].mean()) for name, mse in _held_out(curves).items()}
    return errors, {name: float(curve.n_centers[-1]) for name, curve in curves.items()}


def _compare(
    report: Report, curves: Curves, numbers: tuple[int, int], task: str, steps: int
) -> tuple[dict[str, float], dict[str, float], str]:
    """Draw the figures of error and size, and return the final values, also as text."""
    with report.figure(f"chen-{numbers[0]:02}", f"Chen {numbers[0]}: held-out error, {task}") as (axes,):
        draw(axes, _held_out(curves), ylabel="held-out MSE", yscale="log")
    with report.figure(f"chen-{numbers[1]:02}", f"Chen {numbers[1]}: size, {task}") as (axes,):
        sparse = {name: curve.n_centers for name, curve in curves.items() if name not in ("KLMS", "QKLMS-GU")}
        draw(axes, sparse, ylabel="centres")
    errors, sizes = _final(curves, steps)
    return (
        errors,
        sizes,
        "MSE / centres: " + ", ".join(f"{n} {errors[n]:.2g} / {sizes[n]:.0f}" for n in curves),
    )


def _static_data(rng: np.random.Generator) -> tuple[Floats, ...]:
    return (
        *datasets.static_function(1000, noise=0.1, seed=rng),
        *datasets.static_function(200, noise=0, seed=rng),
    )


def static_comparison(report: Report) -> None:
    kernel = Gaussian(1)
    filters = {
        "QKLMS": QKLMS(kernel, step_size=0.1, quantization=0.8),
        "NC-KLMS": NCKLMS(kernel, step_size=0.1, distance_threshold=0.07, error_threshold=0.005),
        "SC-KLMS": SCKLMS(
            kernel, step_size=0.1, regularization=0.1, abnormal_threshold=100, redundant_threshold=-0.7
        ),
    }
    _, sizes, text = _compare(
        report, report.curves(filters, _static_data, 100), (4, 5), "static function", 100
    )
    report.claim(
        "Chen 4-5",
        "Static function: QKLMS is smallest at about equal error",
        text,
        *(sizes["QKLMS"] < sizes[n] for n in ("NC-KLMS", "SC-KLMS")),
    )


@functools.cache
def _lorenz() -> Floats:
    return datasets.lorenz(60_000)


def _lorenz_data(rng: np.random.Generator) -> tuple[Floats, ...]:
    X, y = datasets.embed(_lorenz()[rng.integers(60_000 - 4205) :][:4205], 5)
    return X[:4000], y[:4000], X[4000:], y[4000:]


def _lorenz_qklms(gamma: float) -> QKLMS:
    return QKLMS(Gaussian(LORENZ_SIGMA), step_size=0.1, quantization=gamma * LORENZ_SIGMA)


def lorenz_sweep(report: Report) -> None:
    with report.figure("chen-06", "Chen 6: a segment of the Lorenz series") as (axes,):
        draw(axes, {"x": _lorenz()[10_000:14_000]}, ylabel="standardised value")
    gammas = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2]
    filters = {
        "KLMS": KLMS(Gaussian(LORENZ_SIGMA), step_size=0.1),
        **{str(g): _lorenz_qklms(g) for g in gammas},
    }
    errors, sizes = _final(report.curves(filters, _lorenz_data, 100), 1000)
    for number, values, label in ((7, errors, "held-out MSE"), (8, sizes, "centres")):
        with report.figure(f"chen-{number:02}", f"Chen {number}: final {label} on the Lorenz series") as (
            axes,
        ):
            draw(
                axes,
                {"QKLMS": [values[str(g)] for g in gammas]},
                gammas,
                xlabel="quantization factor γ",
                ylabel=label,
            )
            axes.axhline(values["KLMS"], color="gray", linestyle="--", label="KLMS")

    excess = {f"γ = {g}:": errors[str(g)] / errors["KLMS"] - 1 for g in gammas[1:5]}
    report.claim(
        "Chen 7",
        "Lorenz: the error is near that of KLMS (within 10%) for γ < 0.5",
        listing(excess, "+.0%"),
        *(e < 0.1 for e in excess.values()),
    )
    shown = {f"γ = {g}:": sizes[str(g)] for g in (0.1, 0.2, 0.5, 1, 2)}
    report.claim(
        "Chen 8",
        "Lorenz: the size is far below 4000 (under a third)",
        listing(shown, ".0f"),
        *(s < 4000 / 3 for s in shown.values()),
    )


def _lorenz_rivals(
    gamma: float, distance: float, regularization: float, redundant: float
) -> dict[str, KernelFilter]:
    kernel = Gaussian(LORENZ_SIGMA)
    return {
        "QKLMS": _lorenz_qklms(gamma),
        "NC-KLMS": NCKLMS(kernel, step_size=0.1, distance_threshold=distance, error_threshold=0.001),
        "SC-KLMS": SCKLMS(
            kernel,
            step_size=0.1,
            regularization=regularization,
            abnormal_threshold=300,
            redundant_threshold=redundant,
        ),
    }


def lorenz_comparison(report: Report) -> None:
    rivals, kernel = ("NC-KLMS", "SC-KLMS"), Gaussian(LORENZ_SIGMA)
    curves = report.curves(_lorenz_rivals(1.0, 0.1, 0.005, -0.5), _lorenz_data, 100)
    _, sizes, text = _compare(report, curves, (9, 10), "Lorenz at equal error", 1000)
    report.claim(
        "Chen 9-10",
        "Lorenz: QKLMS is smallest at about equal error",
        text,
        *(sizes["QKLMS"] < sizes[n] for n in rivals),
    )

    filters = _lorenz_rivals(0.2, 0.142, 0.01, 0.0)
    filters["QKLMS-GU"] = QKLMSGU(
        kernel, step_size=0.1, quantization=0.2 * LORENZ_SIGMA, global_step_size=0.002
    )
    filters["KLMS"] = KLMS(kernel, step_size=0.1)
    errors, _, text = _compare(
        report, report.curves(filters, _lorenz_data, 100), (12, 11), "Lorenz at equal size", 1000
    )
    report.claim(
        "Chen 11-12",
        "Lorenz: QKLMS is best at about equal size",
        text,
        *(errors["QKLMS"] < errors[n] for n in rivals),
    )
    pair = {name: errors[name] for name in ("QKLMS", "QKLMS-GU")}
    report.claim(
        "Chen 12",
        "QKLMS beats the global update †",
        listing(pair, ".3f"),
        errors["QKLMS"] < errors["QKLMS-GU"],
    )


EXPERIMENTS = [static_emse, static_comparison, lorenz_sweep, lorenz_comparison]
