"""Runs the named benchmarks, or all of them. Exits with 1 if a target was missed."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path


def main() -> int:
    modules = {
        found.name: importlib.import_module(f"bench.{found.name}")
        for found in pkgutil.iter_modules([str(Path(__file__).parent)])
        if found.name != "__main__"
    }
    benchmarks = {name: module for name, module in modules.items() if hasattr(module, "main")}
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    names = parser.parse_args().names or list(benchmarks)
    for name in names:
        if name not in benchmarks:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(benchmarks)}")

    missed = [name for name in names if not benchmarks[name].main()]
    print(f"Missed a target: {', '.join(missed)}." if missed else "No target was missed.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
