"""The experiments of both papers: their figures, and a verdict on each claim."""

from collections.abc import Callable
from pathlib import Path

from .._arrays import Floats
from .._progress import progress_bar
from . import chen, yukawa
from .report import Report


def reproduce(folder: Path, laser: Floats | None = None, scale: float = 1.0) -> Report:
    """Draw the figures into `folder`, and write the table of claims there as `claims.md`.

    laser: the Santa Fe laser series, without which Yukawa's figure 6 is left out.
    scale: the fraction of the papers' numbers of runs to make.
    """
    report = Report(folder, scale)
    experiments: list[Callable[[Report], None]] = [*chen.EXPERIMENTS, *yukawa.EXPERIMENTS]
    if laser is not None:
        experiments.insert(len(chen.EXPERIMENTS), lambda report: yukawa.laser(report, laser))
    with progress_bar(len(experiments), " experiments") as advance:
        for done, experiment in enumerate(experiments, 1):
            experiment(report)
            advance(done)
    (folder / "claims.md").write_text(report.table(), encoding="utf-8")
    return report
