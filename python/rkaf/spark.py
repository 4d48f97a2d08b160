"""One model for each key of a Spark DataFrame, in batch or in Structured Streaming.

This module needs PySpark, and rkaf must be installed on the workers too. Every input row gives one
output row, whose `status` says what became of it:

learned: `prediction` was made before learning from it.
gap: a forecaster's value was null or NaN, and was bridged.
late: its time is before one that its key's model has learned from. It is not learned.
invalid: its key or time is null, or a value is null, not a number or beyond 1e100. It is not learned.
diverged: the model blew up on it and kept its last good state. Later rows are tried.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from . import DivergenceError, Fleet, Forecaster, from_bytes
from ._arrays import Floats
from .fleet import Model, native


def run(
    df: DataFrame, model: Model, *, key: str, time: str, target: str, features: Sequence[str] = ()
) -> DataFrame:
    """Run a copy of `model` for each key, through its rows in the order of `time`.

    The result has the named columns, `prediction` and `status`. A `model` column holds the key's
    final model on its last row, for `to_fleet`. One key's rows must fit in a worker's memory.
    """
    job = _Job.plan(df, model, key, time, target, features)

    def learn(rows: pd.DataFrame) -> pd.DataFrame:
        result, saved, _ = job.learn(rows, job.template, None)
        return result.assign(model=[None] * (len(result) - 1) + [saved])

    rows = job.select(df)
    return job.present(rows.groupBy("key").applyInPandas(learn, job.schema(rows).add("model", "binary")), df)


def run_stream(
    df: DataFrame, model: Model, *, key: str, time: str, target: str, features: Sequence[str] = ()
) -> DataFrame:
    """`run` for a streaming DataFrame, to be written in append mode with a checkpoint.

    Each key's model is in Spark's checkpointed state. Rows are sorted within a micro-batch; one
    that arrives after a later row of its key has been learned is `late`.
    """
    job = _Job.plan(df, model, key, time, target, features)

    def learn(_: object, parts: Iterator[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
        saved, last = state.get if state.exists else (job.template, None)
        result, saved, last = job.learn(pd.concat(parts, ignore_index=True), saved, last)
        if saved is not None:
            state.update((saved, last))
        yield result

    rows = job.select(df)
    state = T.StructType().add("model", "binary").add("last", rows.schema["tick"].dataType)
    grouped = rows.groupBy("key")
    return job.present(
        grouped.applyInPandasWithState(cast(Any, learn), job.schema(rows), state, "append", "NoTimeout"), df
    )


def to_fleet(result: DataFrame, model: Model) -> Fleet:
    """The final models in a result of `run`, as a local fleet whose new keys start from `model`."""
    return _collect(result.select(_named(result.columns[0]), "model").where("model is not null"), model)


def checkpoint_to_fleet(spark: SparkSession, checkpoint: str, model: Model) -> Fleet:
    """The models of `run_stream`, as of the last micro-batch committed to its checkpoint."""
    return _collect(
        spark.read.format("statestore").load(checkpoint).select("key.key", "value.groupState.model"), model
    )


def _collect(pairs: DataFrame, model: Model) -> Fleet:
    fleet = Fleet(model)
    for key, saved in pairs.toLocalIterator():
        fleet[key] = from_bytes(saved)
    return fleet


def _named(name: str) -> Column:
    """The column of exactly this name, dots and all."""
    return F.col(f"`{name.replace('`', '``')}`")


def _clock(kind: T.DataType) -> tuple[Callable[[Column], Column], Callable[[Column], Column]]:
    """A time as a number, and back. pandas would make it local, where an hour can repeat."""
    if isinstance(kind, T.TimestampType):
        return F.unix_micros, F.timestamp_micros
    if isinstance(kind, T.TimestampNTZType):
        epoch = F.expr("timestamp_ntz'1970-01-01 00:00:00'")
        return lambda time: F.timestamp_diff("MICROSECOND", epoch, time), lambda n: F.timestamp_add(
            "MICROSECOND", n, epoch
        )
    if isinstance(kind, T.DateType):
        return F.unix_date, F.date_from_unix_date
    if isinstance(kind, T.NumericType):
        return lambda time: time.cast(
            "long" if isinstance(kind, T.IntegralType) else "double"
        ), lambda n: n.cast(kind)
    raise TypeError(f"the time column must hold timestamps, dates or numbers, got {kind.simpleString()}")


@dataclass(frozen=True)
class _Job:
    """What the workers need. On them the columns are `key`, `tick`, `timed`, and `v0`, `v1`…"""

    template: bytes
    key: str
    time: str
    values: tuple[str, ...]

    @classmethod
    def plan(
        cls, df: DataFrame, model: Model, key: str, time: str, target: str, features: Sequence[str]
    ) -> _Job:
        """Refuse on the driver whatever would fail on every worker."""
        native(model)
        names = [key, time, *features, target]
        if isinstance(features, str) or len({*names, "prediction", "status", "model"}) < len(names) + 3:
            raise ValueError(
                f"the columns must be distinct, and none called prediction, status or model; got {names}"
            )
        if not isinstance(df.select(_named(key)).schema[0].dataType, T.StringType | T.IntegralType):
            raise TypeError("the key column must hold strings or whole numbers")
        _run(from_bytes(model.to_bytes()), np.zeros((1, len(features) + 1)))
        return cls(model.to_bytes(), key, time, (*features, target))

    def select(self, df: DataFrame) -> DataFrame:
        tick = _clock(df.select(_named(self.time)).schema[0].dataType)[0](_named(self.time))
        values = (_named(name).try_cast("double").alias(f"v{i}") for i, name in enumerate(self.values))
        # Without nulls, whole numbers reach pandas exactly.
        return df.select(
            _named(self.key).alias("key"),
            F.coalesce(tick, F.lit(0)).alias("tick"),
            tick.isNotNull().alias("timed"),
            *values,
        )

    def schema(self, rows: DataFrame) -> T.StructType:
        return T.StructType(list(rows.schema.fields)).add("prediction", "double").add("status", "string")

    def present(self, result: DataFrame, df: DataFrame) -> DataFrame:
        time = F.when(
            F.col("timed"), _clock(df.select(_named(self.time)).schema[0].dataType)[1](F.col("tick"))
        )
        values = (F.col(f"v{i}").alias(name) for i, name in enumerate(self.values))
        return result.select(
            F.col("key").alias(self.key),
            time.alias(self.time),
            *values,
            *result.columns[3 + len(self.values) :],
        )

    def learn(
        self, rows: pd.DataFrame, saved: bytes, last: float | None
    ) -> tuple[pd.DataFrame, bytes | None, Any]:
        """One key's rows with their outcomes; and its model and last time, or None if it took no row."""
        model, names = from_bytes(saved), [f"v{i}" for i in range(len(self.values))]
        # Rows of one time are ordered by their values, so that the order of arrival cannot matter.
        rows = rows.sort_values(["tick", *names], ignore_index=True)
        values, ticks = rows[names].to_numpy(float), rows["tick"].to_numpy()
        is_usable = ~(abs(values) > 1e100) if isinstance(model, Forecaster) else abs(values) <= 1e100
        status = np.where(np.isnan(values[:, -1]), "gap", "learned").astype(object)
        status[ticks < (-np.inf if last is None else last)] = "late"
        status[~(is_usable.all(axis=1) & rows["timed"] & rows["key"].notna() & np.isfinite(ticks))] = (
            "invalid"
        )

        taken, predictions = np.isin(status, ["learned", "gap"]), np.full(len(rows), np.nan)
        predictions[taken] = _run_past_divergence(model, values[taken])
        status[taken & np.isnan(predictions)] = "diverged"
        result = rows.assign(prediction=predictions, status=status)
        return (result, model.to_bytes(), ticks[taken].max().item()) if taken.any() else (result, None, None)


def _run(model: Model, values: Floats) -> Any:
    if isinstance(model, Forecaster):
        return model.run(values[:, -1], values[:, :-1])
    return model.run(values[:, :-1], values[:, -1])


def _run_past_divergence(model: Model, values: Floats) -> Floats:
    """The predictions, with NaN for each row on which the model diverged."""
    before = model.to_bytes()
    try:
        return np.asarray(_run(model, values))
    except DivergenceError:
        model._adopt(from_bytes(before)._model)
    predictions = np.full(len(values), np.nan)
    for row in range(len(values)):
        with contextlib.suppress(DivergenceError):
            predictions[row] = _run(model, values[row : row + 1])[0]
    return predictions
