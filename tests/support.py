"""What several test files use."""

import dataclasses
import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import rkaf
from rkaf.filters.base import Filter

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = [getattr(rkaf, name) for name in rkaf.__all__]
FILTERS = [item for item in PUBLIC if inspect.isclass(item) and issubclass(item, Filter)]


def fields(cls):
    return {field.name for field in dataclasses.fields(cls)}


KERNEL_FILTERS = [cls for cls in FILTERS if fields(cls) & {"kernel", "kernels"}]


def build(cls, kernel, **options):
    """A filter of any class on this kernel; multikernel filters get a second one."""
    if "kernels" in fields(cls):
        return cls([kernel, rkaf.Laplacian(1.5)], **options)
    return cls(kernel, **options) if "kernel" in fields(cls) else cls(**options)


def stream(n=300, features=3, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, features))
    return X, np.sin(3 * X.sum(1) / features**0.5) + noise * rng.normal(size=n)


def score(guesses, y):
    """The error over the second half, in dB against the variance."""
    half = len(y) // 2
    return 10 * np.log10(np.mean(np.abs(guesses - y)[half:] ** 2) / y[half:].var())


def loss(ours, theirs, y):
    """How much more error our predictions have, in dB."""
    return 10 * np.log10(np.mean((ours - y) ** 2) / np.mean((theirs - y) ** 2))


def measured_series(name):
    """A series or a record from the folder of public data, if there is one."""
    path = Path(os.environ.get("RKAF_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"set RKAF_DATA to a folder that holds {name}")
    return dict(np.load(path)) if path.suffix == ".npz" else np.loadtxt(path)


def python(code, **environment):
    """Run code in a fresh interpreter, and return what it printed."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
