"""One model for each key of a Spark DataFrame, in batch or in Structured Streaming.

This module needs PySpark, and rkaf must be installed on the workers too. Every input row gives one
output row, whose `status` says what became of it:

learned: `prediction` was made before learning from it.
gap: a forecaster's value was null or NaN, and was bridged.
late: its key's model has passed its time. It is not learned.
invalid: its key or time is null or NaN, its time is off a forecaster's steps, or a value is null, not a
    number or beyond 1e100. It is not learned.
diverged: the model blew up on it and kept its last good state. Later rows are tried.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, cast

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from . import Fleet, Forecaster, from_bytes
from ._spark_clock import Clock
from ._tables import keyed, rows
from ._tables import steps as stepping
from ._tables.layout import Rows, in_learned_order
from .fleet import Model, native
from .forecaster import LEVEL


def run(
    df: DataFrame, model: Model, *, key: str, time: str, target: str, features: Sequence[str] = ()
) -> DataFrame:
    """Run a copy of `model` for each key, through its rows in the order of `time`.

    The result has the named columns, `prediction` and `status`. A `model` column holds the key's
    final model on its last row, for `to_fleet`. One key's rows must fit in a worker's memory.
    """
    job = _Job.plan(df, model, key, time, target, features)

    def learn(part: pd.DataFrame) -> pd.DataFrame:
        result, saved, _ = job.learn(part, job.template, None)
        return result.assign(model=[None] * (len(result) - 1) + [saved])

    selected = job.select(df)
    return job.present(
        selected.groupBy("key").applyInPandas(learn, job.schema(selected).add("model", "binary"))
    )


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

    selected = job.select(df)
    state = T.StructType().add("model", "binary").add("last", selected.schema["tick"].dataType)
    grouped = selected.groupBy("key")
    return job.present(
        grouped.applyInPandasWithState(cast(Any, learn), job.schema(selected), state, "append", "NoTimeout")
    )


def forecast(
    result: DataFrame,
    steps: int = 1,
    level: float | Sequence[float] = LEVEL,
    *,
    exog: DataFrame | None = None,
) -> DataFrame:
    """`Fleet.forecast` by the forecasters in a result of `run`.

    exog: the features of those steps, by key and time.
    """
    levels, (key, time, *features, _, _, _, _) = keyed.checked_levels(level), result.schema.fields
    if (exog is None) == bool(features):
        raise ValueError(
            f"exog must have the future values of the features, which are {[f.name for f in features]}"
        )
    clock, names = Clock.of(time.dataType, result.sparkSession), [f"v{i}" for i in range(len(features))]
    ends = [f"{end}_{100 * value:g}" for value in levels for end in ("lower", "upper")]
    schema = T.StructType([T.StructField("key", key.dataType), T.StructField("time", T.StringType())])
    for name in ("mean", *ends):
        schema.add(name, "double")

    def ahead(saved: pd.DataFrame, future: pd.DataFrame | None) -> pd.DataFrame:
        if not len(saved):
            return pd.DataFrame(columns=schema.names)
        inputs = None
        if future is not None:
            values = np.c_[np.zeros(len(future)), future[names].to_numpy(float)]
            inputs = Rows([], np.zeros(len(future), np.int64), clock.stamps(future), values)
        if not isinstance(model := from_bytes(saved["model"].iloc[0]), Forecaster):
            raise TypeError(f"forecast needs a result of forecasters, got {model!r}")
        columns = keyed.forecast_table(model, steps, levels, inputs)
        return pd.DataFrame({"key": saved["key"].iloc[0], "time": clock.text(columns.pop("")), **columns})

    models = _models(result).groupBy("key")
    if exog is None:
        table = models.applyInPandas(lambda saved: ahead(saved, None), schema)
    else:
        job = _Job(b"", key.name, time.name, tuple(feature.name for feature in features), clock)
        table = models.cogroup(job.select(exog).groupBy("key")).applyInPandas(
            lambda saved, future: ahead(saved, future), schema
        )
    return table.select(
        F.col("key").alias(key.name),
        clock.from_text(F.col("time")).alias(time.name),
        *map(_named, ["mean", *ends]),
    )


def _models(result: DataFrame) -> DataFrame:
    """By place, since Spark would take a key called Model for the same name."""
    named = result.toDF("key", *(f"c{i}" for i in range(len(result.columns) - 2)), "model")
    return named.select("key", "model").where("model is not null")


def to_fleet(result: DataFrame, model: Model) -> Fleet:
    """The final models in a result of `run`, as a local fleet whose new keys start from `model`."""
    return _collect(_models(result), model)


def checkpoint_to_fleet(spark: SparkSession, checkpoint: str, model: Model) -> Fleet:
    """The models of `run_stream`, as of the last micro-batch committed to its checkpoint."""
    # Other stateful steps, such as dropDuplicates, have operators of their own.
    operators = (
        spark.read.format("state-metadata").load(checkpoint).where("operatorName = 'applyInPandasWithState'")
    )
    if len(found := operators.select("operatorId").distinct().collect()) != 1:
        raise ValueError(f"the checkpoint must be of a query with one run_stream, and has {len(found)}")
    state = spark.read.format("statestore").option("operatorId", found[0][0]).load(checkpoint)
    return _collect(state.select("key.key", "value.groupState.model"), model)


def _collect(pairs: DataFrame, model: Model) -> Fleet:
    fleet = Fleet(model)
    for key, saved in pairs.toLocalIterator():
        fleet[key] = from_bytes(saved)
    return fleet


def _named(name: str) -> Column:
    """The column of exactly this name, dots and all."""
    return F.col(f"`{name.replace('`', '``')}`")


@dataclass(frozen=True)
class _Job:
    """What the workers need. On them the columns are `key`, those of the clock, and `v0`, `v1`…

    values: the features in the model's order, and then the target.
    """

    template: bytes
    key: str
    time: str
    values: tuple[str, ...]
    clock: Clock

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
        key_type, time_type = (field.dataType for field in df.select(_named(key), _named(time)).schema)
        if not isinstance(key_type, T.StringType | T.IntegralType):
            raise TypeError("the key column must hold strings or whole numbers")
        features, trial = in_learned_order(features, keyed.learned_names(model)), from_bytes(model.to_bytes())
        inputs = np.zeros((1, len(features)))
        trial.run(*([0.0], inputs) if isinstance(trial, Forecaster) else (inputs, [0.0]))
        # Without this, Arrow holds at most 2 GB of models in a batch.
        df.sparkSession.conf.set("spark.sql.execution.arrow.useLargeVarTypes", "true")
        return cls(model.to_bytes(), key, time, (*features, target), Clock.of(time_type, df.sparkSession))

    def select(self, df: DataFrame) -> DataFrame:
        values = (_named(name).try_cast("double").alias(f"v{i}") for i, name in enumerate(self.values))
        return df.select(_named(self.key).alias("key"), *self.clock.columns(_named(self.time)), *values)

    def schema(self, selected: DataFrame) -> T.StructType:
        """pandas has no NaN that is not null, so every column may be null."""
        fields = [T.StructField(field.name, field.dataType) for field in selected.schema]
        return T.StructType(fields).add("prediction", "double").add("status", "string")

    def present(self, result: DataFrame) -> DataFrame:
        values = (F.col(f"v{i}").alias(name) for i, name in enumerate(self.values))
        time = self.clock.from_text(F.col("time")).alias(self.time)
        return result.select(
            F.col("key").alias(self.key), time, *values, *result.columns[result.columns.index("prediction") :]
        )

    def learn(
        self, part: pd.DataFrame, saved: bytes, last: float | None
    ) -> tuple[pd.DataFrame, bytes | None, Any]:
        """One key's rows with their outcomes; and its model and last time, or None if it took no row."""
        model, names = from_bytes(saved), [f"v{i}" for i in range(len(self.values))]
        # A float cannot tell all decimals apart. Rows of one time go by their values, whatever their order of
        # arrival.
        exact = part["time"].fillna("0").map(Decimal) if isinstance(self.clock.kind, T.DecimalType) else 0
        part = (
            part.assign(exact=exact)
            .sort_values(["tick", "exact", *names], ignore_index=True)
            .drop(columns="exact")
        )
        values, ticks = np.roll(part[names].to_numpy(float), 1, axis=1), part["tick"].to_numpy()
        is_forecaster = isinstance(model, Forecaster)
        is_usable = rows.is_usable(values, is_forecaster) & (part["timed"] & part["key"].notna()).to_numpy()
        status, predictions = np.where(is_usable, rows.LATE, rows.INVALID), np.full(len(part), np.nan)
        new = np.flatnonzero(is_usable if is_forecaster or last is None else is_usable & (ticks >= last))
        if len(new) and is_forecaster:
            results, status[new] = stepping.take_steps(
                model, stepping.arrange(model, self.clock.stamps(part)[new], values[new]), None
            )
        elif len(new):
            results, status[new] = rows.take_samples(model, values[new], None)
        result = part.assign(prediction=predictions, status=np.array(rows.STATUSES)[status])
        if not len(new):
            return result, None, None
        result.loc[new, "prediction"] = results[:, 0]
        return result, model.to_bytes(), ticks[new].max().item()
