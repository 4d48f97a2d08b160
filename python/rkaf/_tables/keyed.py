"""A fleet's work on a long table: all the keys, on all the cores."""

import functools
import json
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _labels, _native
from .._arrays import Array, Floats
from .._parameters import count, real
from .._persist import wrap
from .._progress import optional, progress_bar
from .._time.inference import infer
from .._time.placing import rows_for
from .._time.stamps import Ticks
from .._time.timeline import Timeline
from ..forecaster import Forecaster, carried_forward
from .layout import Layout, Rows, frame_of, in_learned_order
from .rows import INVALID, LATE, LEARNED, RESULTS, STATUSES, take_samples, usable_rows
from .steps import Steps, arrange, take_steps

if TYPE_CHECKING:
    from ..fleet import Fleet, Key

# The keys whose times show the usual step of a table.
WITNESSES = 16


def layout_of(fleet: Fleet) -> Layout | None:
    fields = _labels.parse(fleet._model.labels()).get("table")
    return fields and Layout(**fields)


def inputs_of(fleet: Fleet, table: Any) -> Floats:
    """The features of a table as the fleet's models take them."""
    return np.hstack(layout.inputs(frame_of(table))) if (layout := layout_of(fleet)) else table


def model_of(fleet: Fleet, key: Key) -> Any:
    """A copy of a key's model, which for a new key is the template."""
    return fleet[key] if key in fleet else wrap(fleet._core.template())


def learned_names(model: Any) -> list[str] | None:
    """Those of the inputs that a model has learned from, if they had any."""
    if isinstance(model, Forecaster):
        return model._labels().get("names")
    columns = model._model.columns()
    return list(columns[2]) if columns and columns[2] else None


def on_all_cores[T, R](work: Callable[[T], R], items: Sequence[T], progress: bool) -> Iterator[R]:
    pool = ThreadPoolExecutor(_native.get_num_threads())
    try:
        with progress_bar(len(items), " keys") if progress else nullcontext(lambda done: None) as report:
            for done, result in enumerate(pool.map(work, items), 1):
                report(done)
                yield result
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class Batch:
    """A table that a fleet is about to learn.

    order: its usable rows, by key and time.
    """

    fleet: Fleet
    frame: Any
    layout: Layout
    rows: Rows
    order: Ticks

    @classmethod
    def read(
        cls, fleet: Fleet, table: Any, key: str, time: str, target: str, features: Sequence[str]
    ) -> Batch:
        frame, names = frame_of(table), [key, time, target, *features]
        if isinstance(features, str) or len(set(names)) < len(names):
            raise ValueError(
                f"key, time, target and a list of features must name distinct columns, got {names}"
            )
        has_gaps = isinstance(fleet.model, Forecaster)
        if not features and not has_gaps:
            raise ValueError("a filter needs features; to forecast the target alone, use Fleet(Forecaster())")
        if known := layout_of(fleet):
            layout = known.renamed(key, time, target, features)
        else:
            learned = learned_names(fleet) or learned_names(model_of(fleet, next(iter(fleet), "")))
            layout = Layout.new(frame, key, time, target, in_learned_order(features, learned))
        rows = layout.read(frame)
        return cls(fleet, frame, layout, rows, usable_rows(rows.codes, rows.stamps, rows.values, has_gaps))

    def groups(self, order: Ticks) -> list[tuple[Key, Ticks]]:
        """Each key with its rows."""
        parts = np.split(order, np.flatnonzero(np.diff(self.rows.codes[order])) + 1) if len(order) else []
        return [(self.rows.keys[self.rows.codes[part[0]]], part) for part in parts]

    def _usual_timeline(self, groups: list[tuple[Key, Ticks]]) -> Timeline | None:
        """The commonest grid among the keys that know theirs."""
        longest = sorted(groups, key=lambda group: -len(group[1]))[:WITNESSES]
        grids = [infer(self.rows.stamps[rows]) for _, rows in longest]
        known = [key for key, _ in groups[:WITNESSES] if key in self.fleet] or self.fleet.keys()[:WITNESSES]
        grids = [
            grid for grid in (*(self.fleet[key]._timeline() for key in known), *grids) if grid and grid.step
        ]
        votes = Counter((grid.unit, grid.step) for grid in grids)
        return max(grids, key=lambda grid: votes[grid.unit, grid.step], default=None)

    def each_series[R](
        self, work: Callable[[Forecaster, Steps], R], progress: bool
    ) -> list[tuple[Key, Ticks, R]]:
        """Lets `work` teach each forecaster its rows. If it fails for one, the fleet stays as it was."""
        groups = self.groups(self.order)
        usual = functools.cache(lambda: self._usual_timeline(groups))

        def teach(group: tuple[Key, Ticks]) -> tuple[Forecaster, R]:
            key, rows = group
            model = model_of(self.fleet, key)
            if self.layout.features and not model.n_samples_seen_:
                model._model.set_labels(json.dumps({"names": self.layout.names}))
            return model, work(model, arrange(model, self.rows.stamps[rows], self.rows.values[rows], usual))

        outcomes = list(on_all_cores(teach, groups, progress))
        for (key, _), (model, _) in zip(groups, outcomes):
            if model.n_samples_seen_:
                self.fleet[key] = model
        self.remember()
        return [(key, rows, result) for (key, rows), (_, result) in zip(groups, outcomes)]

    def remember(self) -> None:
        if len(self.fleet):
            self.fleet._model.set_labels(json.dumps({"table": asdict(self.layout)}))

    def _new_samples(self) -> Ticks:
        """The usable rows from their key's last time on that are no copy of another."""
        rows, order = self.rows, self.order
        codes, ticks = rows.codes[order], rows.stamps.ticks[order]
        times, checksums = self.fleet._model.last_rows(rows.keys)
        last = np.array(times, np.int64)[codes]
        is_new = ticks >= last
        for place in np.flatnonzero(ticks == last):
            is_new[place] = zlib.crc32(rows.values[order[place]].tobytes()) not in checksums[codes[place]]
        tied = np.flatnonzero((np.diff(codes) == 0) & (np.diff(ticks) == 0))
        is_new[tied + 1] &= (rows.values[order[tied]] != rows.values[order[tied + 1]]).any(axis=1)
        return np.asarray(order[is_new])

    def _note_last_rows(self, new: Ticks) -> None:
        codes, ticks = self.rows.codes[new], self.rows.stamps.ticks[new]
        ends = np.flatnonzero(np.diff(codes, append=-1))
        keys = [self.rows.keys[code] for code in codes[ends].tolist()]
        known = zip(ticks[ends].tolist(), *self.fleet._model.last_rows(keys))
        noted = [(time, checksums if time == before else []) for time, before, checksums in known]
        places = np.flatnonzero(ticks == ticks[ends].repeat(np.diff(ends, prepend=-1)))
        for owner, row in zip(np.searchsorted(ends, places).tolist(), self.rows.values[new[places]]):
            noted[owner][1].append(zlib.crc32(row.tobytes()))
        self.fleet._model.set_last_rows(keys, noted)

    def _learn_samples(self, results: Floats, status: Array, level: float | None, progress: bool) -> None:
        fleet, rows, new = self.fleet, self.rows, self._new_samples()
        status[self.order], status[new] = LATE, LEARNED
        values, codes = rows.values[new], rows.codes[new]
        inputs, left = pd.DataFrame(values[:, 1:], columns=self.layout.names, copy=False), new
        if level is None and len(new):
            keys = np.array(rows.keys, "O" if any(type(key) is str for key in rows.keys) else np.int64)
            try:
                results[new, 0], left = (
                    fleet.run(keys[codes], inputs, values[:, 0], progress=progress),
                    new[:0],
                )
            except _native.DivergenceError as error:
                predictions = vars(error)["predictions"]
                results[new, 0], left = predictions.filled(np.nan), new[predictions.mask]

        def teach(group: tuple[Key, Ticks]) -> tuple[Any, Floats, Array]:
            model = model_of(fleet, group[0])
            return model, *take_samples(model, rows.values[group[1]], level)

        groups = self.groups(left)
        for (key, part), (model, found, states) in zip(
            groups, list(on_all_cores(teach, groups, progress and bool(groups)))
        ):
            fleet[key], results[part], status[part] = model, found, states
        self._note_last_rows(new)
        self.remember()

    def learn(self, level: float | None, progress: bool) -> Any:
        names = RESULTS[: 1 if level is None else None]
        if taken := [name for name in (*names, "status") if name in self.frame.columns]:
            raise ValueError(f"the table already has a column {taken[0]!r}; rename it")
        results, status = (
            np.full((len(self.frame), len(names)), np.nan),
            np.full(len(self.frame), INVALID, np.int8),
        )
        if isinstance(self.fleet.model, Forecaster):
            for _, rows, outcome in self.each_series(
                lambda model, steps: take_steps(model, steps, level), progress
            ):
                results[rows], status[rows] = outcome
        else:
            self._learn_samples(results, status, level, progress)
        return self.with_status(status, **dict(zip(names, results.T)))

    def with_status(self, status: Array, **numbers: Floats) -> Any:
        """The table with these columns more."""
        nw, backend = optional("narwhals", "tables"), self.frame.implementation
        columns = [
            nw.new_series(name, values, backend=backend).fill_nan(None) for name, values in numbers.items()
        ]
        words = nw.new_series("status", list(STATUSES), nw.String, backend=backend)[status.astype(np.int64)]
        return self.frame.with_columns(*columns, words).to_native()


def checked_levels(level: Any) -> list[float]:
    levels = [real("level", value) for value in (level if np.ndim(level) == 1 else [level])]
    if not levels or not all(0 < value < 1 for value in levels):
        raise ValueError(f"level must be in (0, 1), or a list of such; got {level}")
    return levels


def forecast_table(model: Forecaster, steps: int, levels: list[float], future: Rows | None) -> dict[str, Any]:
    """One key's times, forecasts and intervals. The `future` rows are its own, with their inputs."""
    timeline, seen = model._timeline() or Timeline("number", step=1), model.n_samples_seen_
    inputs = np.zeros((steps, 0))
    if future is not None:
        inputs = carried_forward(future.values[rows_for(timeline, seen, steps, future.stamps), 1:])
    columns = {"": timeline.labels(seen + np.arange(steps))}
    for level in levels:
        mean, lower, upper = model._core.forecast(inputs, level)
        columns |= {"mean": mean, f"lower_{100 * level:g}": lower, f"upper_{100 * level:g}": upper}
    return columns


def forecast(fleet: Fleet, steps: int, level: Any, exog: Any, progress: bool) -> Any:
    if not isinstance(fleet.model, Forecaster) or not len(fleet):
        raise ValueError("forecast needs a fleet of forecasters that has learned")
    if not 1 <= count("steps", steps) <= _native.MAX_STEPS:
        raise ValueError(f"steps must be from 1 to {_native.MAX_STEPS}, got {steps}")
    keys, levels = fleet.keys(), checked_levels(level)
    layout = layout_of(fleet) or Layout("key", "time", "", learned_names(fleet[keys[0]]) or [])
    if (exog is None) == bool(layout.features):
        raise ValueError(
            f"exog must be a table of the future values of the features, which are {layout.features}"
        )
    futures: dict[Key, Rows] = {}
    if exog is not None:
        rows = replace(layout).read(frame_of(exog), has_target=False)
        places = pd.Series(rows.codes).groupby(rows.codes).indices
        for key, code in zip(keys, pd.Index(rows.keys).get_indexer(keys)):
            part = places[code] if code >= 0 else []
            futures[key] = Rows([key], rows.codes[part], rows.stamps[part], rows.values[part])

    def work(key: Key) -> dict[str, Any]:
        model = fleet[key]
        timeline = model._timeline()
        if len(keys) > 1 and ((timeline and not timeline.step) or (futures and not len(futures[key].codes))):
            return {}
        try:
            columns = forecast_table(model, steps, levels, futures.get(key))
        except ValueError as error:
            raise ValueError(f"for the key {key!r}, {error}") from None
        # The copy may have made a fit, which is worth keeping.
        fleet[key] = model
        return columns

    found = dict(zip(keys, list(on_all_cores(work, keys, progress))))
    keys, left = ([key for key, part in found.items() if bool(part) == wanted] for wanted in (True, False))
    if left:
        problem = (
            f"{len(left)} key(s) have only one time, or no row in exog: {', '.join(map(repr, left[:20]))}"
        )
        if not keys:
            raise ValueError(problem)
        warnings.warn(f"{problem}. They are not forecast", stacklevel=3)
    first, *others = parts = [found[key] for key in keys]
    if taken := {layout.key, layout.time} & set(first) - {""}:
        raise ValueError(f"the forecast has a column {taken.pop()!r} of its own; rename the table's")
    table = {
        layout.key: pd.Index(keys).repeat(steps),
        layout.time: first[""].append([part[""] for part in others]),
    }
    table |= {name: np.concatenate([part[name] for part in parts]) for name in first if name}
    return layout.native(pd.DataFrame(table))
