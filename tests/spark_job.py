"""A Spark session for the tests; and, as a script, a streaming query that can be killed.

python spark_job.py FOLDER BATCH     dies by SIGKILL, with its JVM, in that micro-batch
"""

import os
import signal
import sys
from pathlib import Path

import rkaf
from pyspark.sql import SparkSession

MODEL = rkaf.QKLMS(max_centers=30)
COLUMNS = {"key": "sensor", "time": "at", "features": ["a", "b"], "target": "y"}
SCHEMA = "sensor string, at long, a double, b double, y double"


def session():
    """Two Python workers, on loopback, with Arrow batches far smaller than one key's rows."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
        "spark.sql.session.timeZone": "Europe/Paris",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def stream(spark, folder, fatal_batch=None):
    """Learn from the files in `folder/in`, one to a micro-batch."""

    def write(batch, number):
        batch.write.mode("overwrite").parquet(str(folder / "out" / f"batch={number}"))
        # The models have learned and their state is written, but the batch is not yet committed.
        if number == fatal_batch:
            os.killpg(0, signal.SIGKILL)

    rows = spark.readStream.schema(SCHEMA).option("maxFilesPerTrigger", 1).parquet(str(folder / "in"))
    writer = rkaf.spark.run_stream(rows, MODEL, **COLUMNS).writeStream.foreachBatch(write)
    writer.trigger(availableNow=True).start(checkpointLocation=str(folder / "checkpoint")).awaitTermination()


if __name__ == "__main__":
    os.setsid()  # so that the kill reaches this process and its JVM alone
    stream(session(), Path(sys.argv[1]), int(sys.argv[2]))
