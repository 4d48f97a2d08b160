"""The `rkaf` command."""

import argparse
import csv
import io
import sys
from collections.abc import Sequence

from .. import __version__
from . import backtest, forecast, identify, learn, reproduce


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="rkaf", description="Kernel adaptive filters.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (forecast, backtest, identify, learn, reproduce):
        name, summary = module.__name__.rpartition(".")[2], (module.__doc__ or "").splitlines()[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        options.run(options)
    except (
        ValueError,
        TypeError,
        OSError,
        EOFError,
        ImportError,
        MemoryError,
        ArithmeticError,
        csv.Error,
    ) as error:
        print("rkaf:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
