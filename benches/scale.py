"""Latency, memory and threads at scale. Linux only.

    python benches/scale.py [soak]

`soak` instead feeds bounded filters 100 million samples each, which takes some minutes.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import rkaf
from timing import seconds

rng = np.random.default_rng(0)


def memory(field="VmRSS"):
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return 1024 * int(line.split()[1])


def plane(n, side):
    X = rng.uniform(0, side, (n, 2))
    return X, np.sin(X[:, 0])


def growing_tree():
    """KLMS at 50,000 centres to a unit of area, with some 150 of them within the kernel's reach."""
    steady = {}
    for centers in (1_000_000, 50_000):
        side, f = (centers / 50_000) ** 0.5, rkaf.KLMS(rkaf.Gaussian(0.0036))
        (X, y), times, clock = plane(centers, side), np.ones(centers), time.perf_counter_ns
        before = memory()
        for i, (x, target) in enumerate(zip(X, y)):
            start = clock()
            f.update(x, target)
            times[i] = clock() - start
        if centers == 1_000_000:
            print(f"a million centres: {(memory() - before) / centers:.0f} bytes each, for a raw 24")
            print(
                "update while growing to them: median {:.0f}, 99.9% {:.0f}, worst {:.0f} ns".format(
                    *np.percentile(times, [50, 99.9, 100])
                )
            )
        steady[centers] = min(seconds(f.run, *plane(2000, side)) for _ in range(3)) / 2000 * 1e9
    print(f"run at a million centres {steady[1_000_000]:.0f} ns, at 50,000 {steady[50_000]:.0f} ns")


def long_run():
    X, y = rkaf.datasets.embed(np.sin(0.1 * np.arange(10_000_010)), 10)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = memory()
    rkaf.QKLMS(rkaf.Gaussian(1.0)).run(X, y)
    print(
        f"10 million samples: {(memory('VmHWM') - before) / 1e6:.0f} MB more at the peak, for an output of 80"
    )


def threads_beside_a_busy_core():
    X, y = rng.uniform(-1, 1, (20_000, 8)), rng.normal(size=20_000)
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:2])
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        times = {1: [], 2: []}
        for threads in [1, 2] * 20:
            rkaf.set_num_threads(threads)
            times[threads].append(seconds(rkaf.QKLMS(rkaf.Gaussian(0.7), quantization=0.7).run, X, y))
        hog.kill()
    os.sched_setaffinity(0, cores)
    print(
        "with one of two cores busy, two threads take "
        f"{np.mean(times[2]) / np.mean(times[1]):.2f} times as long as one"
    )


def interrupts():
    X, y = rkaf.datasets.embed(rng.normal(size=2_000_000), 20)
    for f in (rkaf.KLMS(rkaf.Gaussian(3.0)), rkaf.KRLST(max_centers=2000), rkaf.AutoFilter()):
        threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
        start = time.perf_counter()
        try:
            f.run(X, y)
        except KeyboardInterrupt:
            print(f"Ctrl-C stops {type(f).__name__} in {time.perf_counter() - start - 2:.3f} s")


def soak():
    """A stream that drifts, and changes its scale with each million samples."""
    for f in (
        rkaf.QKLMS(),
        rkaf.QKLMS(rkaf.Gaussian(0.02), max_centers=2000),
        rkaf.MKNLMSBT(max_centers=50),
        rkaf.KRLST(max_centers=20),
    ):
        print(f)
        for million in range(100):
            X = (1 + 9 * (million % 2)) * rng.normal(size=(1_000_000, 2)) + million
            taken = seconds(f.run, X, np.sin(X[:, 0]))
            if million in (3, 51, 99):
                print(
                    f"  {million + 1:3} million: {1e3 * taken:.0f} ns a sample, "
                    f"{memory() / 1e6:.0f} MB, {f.n_centers_} centres",
                    flush=True,
                )


if __name__ == "__main__":
    for part in (
        [soak]
        if sys.argv[1:] == ["soak"]
        else [growing_tree, long_run, threads_beside_a_busy_core, interrupts]
    ):
        part()
