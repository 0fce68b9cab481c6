"""The command line."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import jaxss
from jaxss._problem.question import MODES


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="jaxss")
    solve = parser.add_subparsers(required=True).add_parser("solve")
    solve.add_argument("values", nargs="*")
    solve.add_argument("--file", type=Path)
    solve.add_argument("--target", required=True)
    solve.add_argument("--mode", choices=MODES, default="exact")
    options = parser.parse_args(arguments)
    try:
        values = options.file.read_text().split() if options.file else options.values
        solution = jaxss.solve(values, options.target, mode=options.mode)
    except (OSError, ValueError) as error:
        print(f"jaxss: {error}", file=sys.stderr)
        return 2
    chosen = " + ".join(values[index] for index in solution.indices)
    print(f"{chosen} = {solution.total}" if solution.found else "No subset matches.")
    return 0 if solution.found else 1
