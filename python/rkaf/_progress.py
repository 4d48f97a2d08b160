"""The optional progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


def optional(module: str, extra: str) -> Any:
    """Import a module that only an extra of rkaf brings."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {error.name or module}; in a clone of rkaf, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def progress_bar(total: int, unit: str = " samples") -> Iterator[Callable[[int], object]]:
    """Show a bar, and give the function that moves it to a number of units done."""
    with optional("tqdm.auto", "plot").tqdm(total=total, unit=unit, unit_scale=total > 9999) as bar:
        yield lambda done: bar.update(done - bar.n)


def with_progress(call: Callable[..., Any], shown: bool, total: int, *arguments: object) -> Any:
    """Make a native call whose last argument hears of its progress."""
    if not shown:
        return call(*arguments, None)
    with progress_bar(total) as report:
        return call(*arguments, report)


@contextmanager
def fraction_bar(shown: bool) -> Iterator[Callable[[int], object] | None]:
    """The same for a job that reports millionths of itself."""
    if not shown:
        yield None
        return
    with progress_bar(100, "%") as report:
        yield lambda done: report(done // 10_000)
