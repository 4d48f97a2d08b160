"""Spark's times to the workers and back. pandas would make them local, where an hour can repeat."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from ._time.stamps import DAY, MISSING, Stamps, stamps_of

MICROSECONDS_IN_A_DAY = DAY // 1000


@dataclass(frozen=True)
class Clock:
    """kind: the time column's type.
    zone: the session's, which a timestamp's days and hours follow.
    """

    kind: T.DataType
    zone: str

    @classmethod
    def of(cls, kind: T.DataType, spark: SparkSession) -> Clock:
        if not isinstance(kind, T.TimestampType | T.TimestampNTZType | T.DateType | T.NumericType):
            raise TypeError(
                f"the time column must hold timestamps, dates or numbers, got {kind.simpleString()}"
            )
        return cls(kind, spark.conf.get("spark.sql.session.timeZone") or "UTC")

    def _tick(self, time: Column) -> Column:
        if isinstance(self.kind, T.TimestampType):
            return F.unix_micros(time)
        if isinstance(self.kind, T.TimestampNTZType):
            # Spark's own differences go through the session's zone, which lacks an hour in spring.
            seconds = 3600 * F.hour(time) + 60 * F.minute(time) + F.extract(F.lit("SECOND"), time)
            return F.unix_date(time.cast("date")).cast("long") * MICROSECONDS_IN_A_DAY + (
                seconds * 10**6
            ).cast("long")
        if isinstance(self.kind, T.DateType):
            return F.unix_date(time)
        return time.cast("long" if isinstance(self.kind, T.IntegralType) else "double")

    def columns(self, time: Column) -> list[Column]:
        """The `time` as text that loses nothing, its `tick`, and whether it is `timed`. A tick is never null,
        so that
        whole numbers reach pandas exactly."""
        tick = self._tick(time)
        timed = F.coalesce(F.abs(tick.cast("double")) < float("inf"), F.lit(False))
        text = (tick if isinstance(self.kind, T.TimestampType) else time).cast("string")
        return [
            text.alias("time"),
            F.when(timed, tick).otherwise(F.lit(0)).alias("tick"),
            timed.alias("timed"),
        ]

    def from_text(self, text: Column) -> Column:
        return (
            F.timestamp_micros(text.cast("long"))
            if isinstance(self.kind, T.TimestampType)
            else text.cast(self.kind)
        )

    def text(self, index: Any) -> list[str]:
        """The labels of a timeline, for `from_text`."""
        if isinstance(self.kind, T.TimestampType):
            index = index.as_unit("us").asi8
        return [str(label) for label in index]

    def stamps(self, part: pd.DataFrame) -> Stamps:
        ticks = part["tick"].to_numpy()
        if not isinstance(self.kind, T.NumericType):
            ticks = ticks.astype(np.int64).view("M8[D]" if isinstance(self.kind, T.DateType) else "M8[us]")
        stamps = stamps_of(pd.Index(ticks), "number")
        assert stamps is not None
        zone = self.zone if isinstance(self.kind, T.TimestampType) else None
        return replace(stamps, ticks=np.where(part["timed"], stamps.ticks, MISSING), zone=zone)
