"""Every kind of model behind one interface, for the contract suite. Data is a table of rows.

Run as a script, this writes the saved fixtures that are missing.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import rkaf
from histories import HISTORIES
from support import FILTERS, KERNEL_FILTERS, ROOT, build, stream


@dataclass
class Subject:
    """A filter, whose rows are three inputs and a target."""

    name: str
    make: Callable
    may_diverge: bool = False

    @property
    def is_self_tuning(self):
        kinds = ("AutoFilter", "Forecaster", "Forecaster-exog", "NARX", "Hammerstein", "Fleet-NARX")
        return self.name in kinds or self.name.endswith("calibrated")

    def data(self, n):
        return np.column_stack(stream(n))

    def run(self, model, data):
        return model.run(data[:, :-1], data[:, -1])

    def update(self, model, data):
        return [model.update(data[0, :-1], data[0, -1])]

    def checked_columns(self, bad):
        return [0, -1]

    def with_another_future(self, data, cut):
        changed = data.copy()
        changed[cut, -1] += 5
        changed[cut + 1 :] = 3 * changed[:cut:-1] + 1
        return changed


class QuantizerSubject(Subject):
    def run(self, model, data):
        return model.quantize(data[:, :-1])

    update = run

    def checked_columns(self, bad):
        return [0]


class ForecasterSubject(Subject):
    """Its rows are an exogenous input and the value."""

    def data(self, n):
        X, y = stream(n, 1)
        return np.c_[X, y + np.sin(np.arange(n))]

    def run(self, model, data):
        return model.run(data[:, -1], data[:, :-1] if "exog" in self.name else None)

    def update(self, model, data):
        return [model.update(data[0, -1], data[0, :-1] if "exog" in self.name else None)]

    def checked_columns(self, bad):
        return [] if np.isnan(bad) else [0, -1] if "exog" in self.name else [-1]


class FleetSubject(Subject):
    """Its keys follow the last input, and are numbers and strings."""

    def run(self, model, data):
        return model.run([7 if x > 0 else "low" for x in data[:, -2]], data[:, :-1], data[:, -1])

    update = run


class SystemSubject(Subject):
    """Its rows are a plant's input and output."""

    def data(self, n):
        u, y = stream(n + 1, 1)
        return np.c_[u, np.convolve(y, 0.6 ** np.arange(9))[: n + 1]][1:]


def explicit(cls):
    return build(cls, rkaf.Gaussian(0.5), **({"max_centers": 40} if cls in KERNEL_FILTERS else {}))


SUBJECTS = [
    *(Subject(cls.__name__, lambda cls=cls: explicit(cls), cls.__name__ != "AutoFilter") for cls in FILTERS),
    *(Subject(f"{cls.__name__}-calibrated", lambda cls=cls: cls(max_centers=30)) for cls in KERNEL_FILTERS),
    Subject("QKLMS-tree", lambda: rkaf.QKLMS(rkaf.Gaussian(0.01))),
    ForecasterSubject("Forecaster", rkaf.Forecaster),
    ForecasterSubject("Forecaster-exog", lambda: rkaf.Forecaster(rkaf.KRLST(max_centers=15))),
    ForecasterSubject("Forecaster-lags", lambda: rkaf.Forecaster(explicit(rkaf.QKLMS), lags=3), True),
    FleetSubject("Fleet", lambda: rkaf.Fleet(explicit(rkaf.QKLMS))),
    SystemSubject("NARX", rkaf.NARX),
    SystemSubject("Hammerstein", lambda: rkaf.Hammerstein(9)),
    FleetSubject("Fleet-NARX", lambda: rkaf.Fleet(rkaf.NARX((1, 1), max_centers=8))),
    QuantizerSubject("Quantizer", lambda: rkaf.Quantizer(0.3)),
]

if __name__ == "__main__":
    version = int.from_bytes(rkaf.QKLMS().to_bytes()[8:12], "little")
    (folder := ROOT / "tests" / "saved" / f"v{version}").mkdir(parents=True, exist_ok=True)
    for subject in SUBJECTS:
        if not (path := folder / f"{subject.name}.rkaf").exists():
            model, data = subject.make(), subject.data(620 if "tree" in subject.name else 120)
            subject.run(model, data[:-20])
            model.save(path)
            np.save(path.with_suffix(".npy"), np.c_[data[-20:], subject.run(model, data[-20:])])
    for history in HISTORIES:
        if not (path := folder / f"{history.__name__}.rkaf").exists():
            model, go_on = history()
            model.save(path)
            np.save(path.with_suffix(".npy"), go_on(model))
