"""Redraw the figures of Chen et al. (2012) and Yukawa (2012), and judge their claims."""

import argparse
import sys
from pathlib import Path

import numpy as np

from .._arrays import Floats
from . import common, forecast


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, default=Path("figures"), metavar="FOLDER", help="default: figures"
    )
    parser.add_argument("--laser", metavar="FILE", help="the Santa Fe laser series, for Yukawa's figure 6")
    parser.add_argument("--scale", type=float, default=1.0, help="the fraction of the papers' runs to make")


def read_laser(path: str) -> Floats:
    forecast.add_arguments(parser := argparse.ArgumentParser())
    options = parser.parse_args(["--", path])
    session, rows = common.module("series").read(options)
    series: Floats = rows.sort_values(session.names["time"])[session.names["target"]].to_numpy()
    if len(series) < 5040 or np.isnan(series).any():
        raise ValueError(
            f"the laser series must have at least 5040 values and no gaps, got {len(series)} rows"
        )
    return series


def run(options: argparse.Namespace) -> None:
    from ..experiments import reproduce

    if not 0 < options.scale <= 100:
        raise ValueError(f"--scale must be in (0, 100], got {options.scale}")
    laser = read_laser(options.laser) if options.laser else None
    print(reproduce(options.output, laser, options.scale).table(), end="")
    print(f"† rests on parameters that are ours. The figures are in {options.output}.", file=sys.stderr)
    if laser is None:
        print("Yukawa's figure 6 was left out: it needs --laser FILE.", file=sys.stderr)
