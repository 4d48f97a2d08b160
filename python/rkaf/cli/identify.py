"""Identify a plant from a record of its inputs and outputs.

The end of the record is held out and simulated in a free run, beside a linear model. Their errors go to
standard error, and --output writes the simulation. --save fits the whole record, and saves that model.
"""

import argparse
import sys
from typing import Any

import numpy as np

from .. import NARX
from .._progress import optional
from ..forecaster import LEVEL
from . import common
from .common import tell

# A simulation begins with up to this many measured outputs, and at most this share of its stretch.
GIVEN, GIVEN_SHARE = 40, 0.25
# A stretch between two gaps is used if it has this many rows, or this share of all.
STRETCH, STRETCH_SHARE = 64, 0.1
# A step in time this many times the usual one is a gap.
GAP = 1.5
PLOTTED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", required=True, nargs="+", metavar="COLUMN", help="names or numbers")
    parser.add_argument("--target", required=True, nargs="+", metavar="COLUMN", help="the plant's outputs")
    parser.add_argument("--lags", type=int, nargs=2, metavar=("OUTPUTS", "INPUTS"), help="default: chosen")
    parser.add_argument("--holdout", type=float, default=0.25, metavar="SHARE", help="default: 0.25")
    parser.add_argument("--plot", metavar="IMAGE", help="draw the simulations here")
    common.add_arguments(parser, may_resume=False)


def run(options: argparse.Namespace) -> None:
    if not 0 < options.holdout < 1:
        raise ValueError(f"--holdout must be between 0 and 1, got {options.holdout}")
    table = common.read_table(options)
    inputs, outputs = ([table.find(name) for name in names] for names in (options.input, options.target))
    if len({*inputs, *outputs}) < len(inputs) + len(outputs):
        raise ValueError("a column is named twice among --input and --target")
    stretches = read_stretches(table, inputs + outputs)
    for name in inputs:
        if len({value for stretch in stretches for value in (stretch[name].min(), stretch[name].max())}) == 1:
            raise ValueError(f"the input {name!r} is constant, so the record cannot show its effect")

    def fit(records: list[Any], **settings: int) -> NARX:
        plant = NARX(options.lags and tuple(options.lags), **settings)
        u, y = [record[inputs] for record in records], [record[outputs].squeeze(axis=1) for record in records]
        return plant.fit(u, y, progress=options.progress and not settings)

    training, held_out = split(stretches, options.holdout)
    plant, linear = fit(training), fit(training, max_centers=0)
    pandas = optional("pandas", "cli")
    result = pandas.concat([simulate(plant, linear, stretch, inputs, outputs) for stretch in held_out])
    tell(f"Fitted {sum(map(len, training))} rows with lags {plant.lags_}, and simulated {len(result)}.")
    errors = {
        model: {name: result[f"{column}_{i}"] - result[f"measured_{i}"] for i, name in enumerate(outputs, 1)}
        for model, column in (("rkaf", "simulated"), ("linear", "linear"))
    }
    common.tell_errors("Free-run RMSE", errors)
    if options.output:
        result.to_csv(
            sys.stdout if options.output == "-" else options.output, index_label="line", lineterminator="\n"
        )
    if options.save:
        fit(stretches).save(options.save)
    if options.plot:
        plot(result.iloc[:PLOTTED], outputs, options.plot)


def read_stretches(table: Any, names: list[str]) -> list[Any]:
    """The runs of whole, evenly spaced rows. Each is a record, since lags cannot reach over a gap."""
    rows = table.frame[[]].assign()
    for name in names:
        rows[name] = table.numbers(name)
    follows_gap = False
    if time := table.time_column(names, numbers_too=False):
        times = table.times(time)
        rows = common.in_time_order(rows, times)
        steps = times[rows.index].diff()
        for line in steps.index[steps == 0 * steps.median()][:1]:
            raise ValueError(f"line {line} repeats a time; --time none takes the rows as they come")
        follows_gap = steps > GAP * steps.median()
    is_whole = rows.notna().all(axis=1)
    runs = [run for _, run in rows[is_whole].groupby((~is_whole | follows_gap).cumsum()[is_whole])]
    stretches = [run for run in runs if len(run) >= min(STRETCH, STRETCH_SHARE * len(rows))]
    if not stretches:
        raise ValueError(f"there are no {STRETCH} rows running with a number in each of {names}")
    unused = rows.index.difference(np.concatenate([stretch.index for stretch in stretches]))
    if len(unused):
        tell(
            f"Passing over {len(unused)} rows that are empty or between gaps, the first at line {unused[0]}."
        )
    if len(stretches) > 1:
        tell(f"Gaps cut the file into {len(stretches)} records.")
    return stretches


def split(stretches: list[Any], holdout: float) -> tuple[list[Any], list[Any]]:
    """The stretches before and after the cut, which moves to a gap rather than leave a stub beside it."""
    left = round((1 - holdout) * sum(map(len, stretches)))
    training, held_out = [], []
    for number, stretch in enumerate(stretches):
        cut = min(max(left, 0), len(stretch))
        if number > 0 and cut < STRETCH:
            cut = 0
        elif number < len(stretches) - 1 and len(stretch) - cut < STRETCH:
            cut = len(stretch)
        left -= len(stretch)
        training += [stretch.iloc[:cut]] if cut else []
        held_out += [stretch.iloc[cut:]] if len(stretch) - cut > 1 else []
    if not training or not held_out:
        raise ValueError(f"--holdout {holdout} leaves no rows to {'simulate' if training else 'fit'}")
    return training, held_out


def simulate(plant: NARX, linear: NARX, stretch: Any, inputs: list[str], outputs: list[str]) -> Any:
    """A table of the free run through one stretch, with columns numbered by output."""
    given = max(1, min(GIVEN, int(GIVEN_SHARE * len(stretch))))
    u, y = stretch[inputs], stretch[outputs].to_numpy()
    mean, lower, upper = plant.simulate(u, y[:given], level=LEVEL)
    kinds = {
        "measured": y,
        "simulated": mean,
        "lower": lower,
        "upper": upper,
        "linear": linear.simulate(u, y[:given]),
    }
    columns = {
        f"{kind}_{i + 1}": values.reshape(y.shape)[:, i]
        for i in range(len(outputs))
        for kind, values in kinds.items()
    }
    return stretch[[]].assign(**columns).iloc[given:]


def plot(result: Any, outputs: list[str], path: str) -> None:
    figure = optional("matplotlib.figure", "cli").Figure(
        figsize=(9, 1 + 2.4 * len(outputs)), layout="constrained"
    )
    rows = figure.subplots(len(outputs), sharex=True, squeeze=False)[:, 0]
    result = result.reset_index(drop=True)
    for i, (axes, name) in enumerate(zip(rows, outputs), 1):
        axes.plot(result[f"measured_{i}"], color="0.25", linewidth=1, label="measured")
        axes.plot(result[f"simulated_{i}"], linewidth=1, label="rkaf")
        axes.fill_between(
            result.index, result[f"lower_{i}"], result[f"upper_{i}"], alpha=0.25, label=f"{LEVEL:.0%} band"
        )
        axes.plot(result[f"linear_{i}"], "--", color="C1", linewidth=1, label="linear")
        axes.set_title(name, parse_math=False)
        axes.grid(alpha=0.3)
    rows[-1].set_xlabel("steps of a free run on held-out rows")
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)
