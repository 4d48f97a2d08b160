"""What several benchmarks share."""

import os
import subprocess
import sys
import time


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def command(*arguments):
    """Runs the command line, and drops its output."""
    subprocess.run(
        [sys.executable, "-m", "rkaf", *arguments, "--output", os.devnull], check=True, capture_output=True
    )
