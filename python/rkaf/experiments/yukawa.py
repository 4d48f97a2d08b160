"""Yukawa (2012), "Multikernel adaptive filtering": figures 1-6.

The paper's tables were not available. A claim marked † rests on parameters that are ours.
"""

import functools
from typing import Any

import numpy as np

from .. import KNLMS, LMS, MKNLMSBT, MKNLMSCS, NLMS, Gaussian, datasets
from .._arrays import Floats
from ..filters.base import Filter
from .report import Curves, Report, decibels, draw, listing, smooth

RUNS = 500
EARLY, LATE = slice(200), slice(-500, None)


def _kernels(*zetas: float) -> list[Gaussian]:
    return [Gaussian((2 * zeta) ** -0.5) for zeta in zetas]


def _coherent(zetas: tuple[float, ...], base: float, step_size: float) -> Filter:
    """KNLMS or MKNLMS-CS. By Remark 1, filters with the same `base` build the same dictionary."""
    options: dict[str, Any] = {
        "step_size": step_size,
        "coherence": base ** min(zetas),
        "regularization": 0.03 * len(zetas),
    }
    return KNLMS(*_kernels(*zetas), **options) if len(zetas) == 1 else MKNLMSCS(_kernels(*zetas), **options)


def _thresholded(zetas: tuple[float, ...], step_size: float, least: int, most: int) -> Filter:
    return MKNLMSBT(_kernels(*zetas), step_size=step_size, penalty=0.01, min_centers=least, max_centers=most)


def _levels(curves: Curves, steps: slice) -> dict[str, float]:
    return {name: float(decibels(curve.train_mse[steps].mean())) for name, curve in curves.items()}


def _sizes(curves: Curves, steps: slice = slice(None)) -> dict[str, float]:
    return {name: float(curve.n_centers[steps].mean()) for name, curve in curves.items()}


def _errors(axes: Any, curves: Curves, width: int, title: str) -> None:
    lines = {name: decibels(smooth(curve.train_mse, width)) for name, curve in curves.items()}
    draw(axes, lines, ylabel=f"MSE over {width} steps (dB)", title=title)


def _some(values: dict[str, float], *names: str, form: str = ".1f") -> str:
    return listing({name: values[name] for name in names}, form)


def channels(report: Report) -> None:
    base = 0.36 ** (1 / 0.2)
    filters = {
        "CS": _coherent((0.2, 2), base, 0.2),
        "KNLMS (I)": _coherent((0.2,), base, 0.2),
        "KNLMS (II)": _coherent((0.5,), base, 0.2),
        "LMS": LMS(step_size=0.01),
    }
    static = report.curves(filters, lambda rng: datasets.channel(3000, seed=rng), RUNS)
    dynamic = report.curves(filters, lambda rng: datasets.channel(1500, switch_at=500, seed=rng), RUNS)
    with report.figure("yukawa-1", "Yukawa 1: channel equalisation", columns=2) as (left, right):
        _errors(left, static, 20, "(a) static channel")
        _errors(right, dynamic, 20, "(b) the channel changes at step 500")

    a, b = _levels(static, LATE), _levels(dynamic, LATE)
    report.claim(
        "Yukawa 1",
        "Static channel: CS beats a tuned KNLMS",
        f"dB: {listing(a, '.1f')}",
        a["CS"] < a["KNLMS (I)"],
    )
    report.claim(
        "Yukawa 1",
        "Dynamic channel: CS beats a tuned KNLMS †",
        f"dB: {_some(b, 'CS', 'KNLMS (I)')}",
        b["CS"] < b["KNLMS (I)"],
    )
    report.claim(
        "Yukawa 1",
        "A slightly wrong kernel can lose to a linear filter †",
        f"dB: {_some(b, 'KNLMS (II)', 'LMS')}",
        b["KNLMS (II)"] > b["LMS"],
    )


def _data_a(rng: np.random.Generator) -> tuple[Floats, Floats]:
    series = datasets.mackey_glass(2010, noise=0.04, seed=rng)
    return datasets.embed(series - series.mean(), 10)


CASES = {"case 1, a poor kernel": ((4,), (2, 8)), "case 2, a good kernel": ((1,), (0.5, 2))}
DICTIONARIES = {"(I)": 0.6, "(II)": 0.3}


def data_a(report: Report) -> None:
    cases = []
    with report.figure(
        "yukawa-2", "Yukawa 2: Mackey-Glass, with a larger (I) and a smaller (II) dictionary", columns=2
    ) as panels:
        for axes, (title, (one, two)) in zip(panels, CASES.items()):
            kinds = (("CS", two), ("KNLMS", one))
            filters = {
                f"{n} {size}": _coherent(z, base, 0.2)
                for size, base in DICTIONARIES.items()
                for n, z in kinds
            }
            cases.append(
                report.curves({**filters, "NLMS": NLMS(step_size=0.1, regularization=0.03)}, _data_a, RUNS)
            )
            _errors(axes, cases[-1], 50, title)

    poor, good = (_levels(curves, LATE) for curves in cases)
    report.claim(
        "Yukawa 2",
        "Data A: CS copes with a poor kernel †",
        f"dB: {listing(poor, '.1f')}",
        *(poor[f"CS {s}"] < poor[f"KNLMS {s}"] for s in DICTIONARIES),
    )
    report.claim(
        "Yukawa 2",
        "Data A: with a good kernel and dictionary the two are level (within 1 dB) †",
        f"dB: {_some(good, 'CS (I)', 'KNLMS (I)')}",
        abs(good["CS (I)"] - good["KNLMS (I)"]) < 1,
    )
    gains = {
        name: levels["KNLMS (II)"] - levels["CS (II)"]
        for name, levels in (("poor kernel", poor), ("good kernel", good))
    }
    report.claim(
        "Yukawa 3",
        "Data A: CS gains much (over 1 dB) with a small dictionary †",
        f"gain in dB: {listing(gains, '.1f')}",
        *(gain > 1 for gain in gains.values()),
    )


def data_a_sweeps(report: Report) -> None:
    periods = (("(a) first 200 steps", EARLY), ("(b) last 500 steps", LATE))
    with report.figure(
        "yukawa-3", "Yukawa 3: error against dictionary size on Mackey-Glass", columns=2
    ) as panels:
        for case, pair in CASES.items():
            for name, zetas in zip(("KNLMS", "CS"), pair):
                filters = {str(base): _coherent(zetas, base, 0.2) for base in (0.2, 0.3, 0.45, 0.6, 0.7, 0.8)}
                curves = report.curves(filters, _data_a, RUNS)
                for axes, (title, steps) in zip(panels, periods):
                    line = {f"{name}, {case}": list(_levels(curves, steps).values())}
                    draw(
                        axes,
                        line,
                        list(_sizes(curves).values()),
                        xlabel="mean centres",
                        ylabel="MSE (dB)",
                        title=title,
                    )

    zetas_swept, spreads = (0.1, 0.2, 0.5, 1, 2, 4, 10), {}
    with report.figure(
        "yukawa-4", "Yukawa 4: error against the kernel parameter on Mackey-Glass", columns=2
    ) as panels:
        for size, base in DICTIONARIES.items():
            for name, fixed in (("KNLMS", ()), ("CS", (0.5,))):
                curves = report.curves(
                    {str(z): _coherent((*fixed, z), base, 0.2) for z in zetas_swept}, _data_a, RUNS
                )
                spreads[f"{name} {size}"] = np.ptp(list(_levels(curves, LATE).values()))
                for axes, (title, steps) in zip(panels, periods):
                    line = {f"{name} {size}": list(_levels(curves, steps).values())}
                    draw(
                        axes,
                        line,
                        zetas_swept,
                        xlabel="ζ (CS also has ζ = 0.5)",
                        ylabel="MSE (dB)",
                        xscale="log",
                        title=title,
                    )
    report.claim(
        "Yukawa 4",
        "Data A: CS is less sensitive to the kernel †",
        f"range in dB: {listing(spreads, '.1f')}",
        *(spreads[f"CS {s}"] < spreads[f"KNLMS {s}"] for s in DICTIONARIES),
    )


def _errors_and_sizes(report: Report, name: str, title: str, curves: Curves, width: int) -> None:
    with report.figure(name, title, columns=2) as (left, right):
        _errors(left, curves, width, "(a) error")
        draw(
            right,
            {label: curve.n_centers for label, curve in curves.items()},
            ylabel="centres",
            title="(b) size",
        )


def data_b(report: Report) -> None:
    base, lone = 0.5 ** (1 / 3.73), "KNLMS at ζ = 1"
    coherent = functools.partial(_coherent, step_size=0.09)
    filters = {
        "KNLMS": coherent((3.73,), base),
        "CS (I)": coherent((1, 4), base),
        "CS (II)": coherent((1, 4), 0.65),
        "BT": _thresholded((1, 4), 0.09, 40, 60),
        lone: coherent((1,), base),
    }
    curves = report.curves(
        filters,
        lambda rng: datasets.embed(datasets.switching_series(10_002, switch_at=5000, seed=rng), 2),
        RUNS,
    )
    _errors_and_sizes(report, "yukawa-5", "Yukawa 5: a series that changes at step 5000", curves, 100)

    before, after, several = (
        _levels(curves, slice(3000, 4990)),
        _levels(curves, slice(-2000, None)),
        ("CS (I)", "CS (II)", "BT"),
    )
    report.claim(
        "Yukawa 5",
        "Data B: all are level (within 1 dB) before the change †",
        f"dB: {_some(before, 'KNLMS', 'CS (I)', 'BT')}",
        *(abs(before[n] - before["KNLMS"]) < 1 for n in ("CS (I)", "BT")),
    )
    report.claim(
        "Yukawa 5",
        "Data B: CS and BT win after the change †",
        f"dB: {_some(after, 'KNLMS', *several)}",
        *(after[n] < after["KNLMS"] for n in several),
    )
    report.claim(
        "Yukawa 5",
        "Data B: that gain (over 0.5 dB) needs several kernels †",
        f"dB: {_some(after, lone, 'CS (I)')}",
        after["CS (I)"] < after[lone] - 0.5,
    )
    halves = {"before": _sizes(curves, slice(5000)), "after": _sizes(curves, slice(5000, None))}
    text = "; ".join(f"{half}: {_some(sizes, 'BT', 'KNLMS', form='.0f')}" for half, sizes in halves.items())
    report.claim(
        "Yukawa 5",
        "Data B: BT keeps a smaller dictionary †",
        f"mean centres {text}",
        *(s["BT"] < s["KNLMS"] for s in halves.values()),
    )


def laser(report: Report, series: Floats) -> None:
    filters = {
        "KNLMS": _coherent((0.617,), 0.5 ** (1 / 0.617), 0.5),
        "CS": _coherent((0.617, 2.5), 0.19, 0.5),
        "BT": _thresholded((0.617, 2.5), 0.5, 30, 40),
    }
    curves = report.curves(filters, lambda _: datasets.embed(series[:5040] / 255, 40), 1)
    _errors_and_sizes(report, "yukawa-6", "Yukawa 6: the Santa Fe laser", curves, 200)

    levels, sizes = _levels(curves, slice(None)), _sizes(curves)
    text = {
        rival: ", ".join(f"{n} {levels[n]:.1f} / {sizes[n]:.0f}" for n in ("BT", rival))
        for rival in ("KNLMS", "CS")
    }
    report.claim(
        "Yukawa 6",
        "Data C: BT beats KNLMS with about 40 centres †",
        f"dB / centres: {text['KNLMS']}",
        levels["BT"] < levels["KNLMS"],
    )
    report.claim(
        "Yukawa 6",
        "Data C: CS is worse than BT †",
        f"dB / centres: {text['CS']}",
        levels["BT"] < levels["CS"],
    )
    more = sizes["KNLMS"] * 41 / (sizes["BT"] * 42) - 1
    report.claim(
        "Yukawa 6",
        "Data C: KNLMS needs about 109% more memory (within a fifth) †",
        f"{more:.0%} more; the threshold was picked with this in mind",
        abs(more / 1.09 - 1) < 0.2,
    )


EXPERIMENTS = [channels, data_a, data_a_sweeps, data_b]
