"""Where the experiments put their figures and their claims."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Floats
from .._progress import optional
from ..curves import LearningCurve, learning_curve
from ..filters.base import Filter

MakeData = Callable[[np.random.Generator], Sequence[ArrayLike]]
Curves = dict[str, LearningCurve]


class Claim(NamedTuple):
    figure: str
    text: str
    measured: str
    verdict: str


@dataclass
class Report:
    folder: Path
    scale: float = 1.0
    claims: list[Claim] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._figure = optional("matplotlib.figure", "plot").Figure
        self.folder.mkdir(parents=True, exist_ok=True)

    def runs(self, in_paper: int) -> int:
        return max(1, round(self.scale * in_paper))

    def curves(self, filters: Mapping[str, Filter], make_data: MakeData, runs: int) -> Curves:
        """Each filter's learning curve, on the same streams."""
        return {name: learning_curve(f, make_data, runs=self.runs(runs)) for name, f in filters.items()}

    def claim(self, figure: str, text: str, measured: str, *parts: object) -> None:
        """Record a claim, whose verdict is whether all, some or none of its `parts` hold."""
        self.claims.append(
            Claim(figure, text, measured, "yes" if all(parts) else "in part" if any(parts) else "no")
        )

    @contextmanager
    def figure(self, name: str, title: str, rows: int = 1, columns: int = 1) -> Iterator[list[Any]]:
        """Give the axes of a figure, and save it afterwards."""
        figure = self._figure(figsize=(1.2 + 5.2 * columns, 0.7 + 3.4 * rows), layout="constrained")
        figure.suptitle(title)
        panels = list(figure.subplots(rows, columns, squeeze=False).flat)
        yield panels
        for axes in panels:
            axes.grid(alpha=0.3)
            if len(axes.lines) > 1:
                axes.legend(fontsize="small")
        figure.savefig(self.folder / f"{name}.png", dpi=90)

    def table(self) -> str:
        rows = [("Figure", "Claim", "Measured", "Verdict"), ("---",) * 4, *sorted(self.claims, key=_order)]
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _order(claim: Claim) -> tuple[str, int]:
    author, number = claim.figure.split()
    return author, int(number.split("-")[0])


def draw(axes: Any, lines: Mapping[str, ArrayLike], x: ArrayLike | None = None, **settings: object) -> None:
    """Named lines against time, or with markers against `x`."""
    for name, values in lines.items():
        axes.plot(*([values] if x is None else [x, values, "o-"]), label=name, linewidth=1.2, markersize=3)
    axes.set(**{"xlabel": "step", **settings})


def decibels(mse: ArrayLike) -> Array:
    return np.asarray(10 * np.log10(np.asarray(mse)))


def smooth(values: Floats, width: int) -> Floats:
    """The mean over the last `width` steps, or over as many as there have been."""
    sums = np.cumsum(values)
    return np.asarray(
        (sums - np.pad(sums, (width, 0))[:-width]) / np.minimum(np.arange(len(values)) + 1, width)
    )


def listing(values: Mapping[Any, Any], form: str) -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())
