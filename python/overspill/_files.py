"""Finds the native command and library that were installed with this package."""

import sys
from pathlib import Path

COMMAND = "bin/overspill"
LIBRARY = "libexec/overspill/liboverspill.so"


def prefix() -> Path:
    """The nearest folder above this package that holds both.

    That is the venv, ~/.local, pip's --target folder or /usr. An editable install leaves the
    package in the checkout, and the native files in the environment.
    """
    package = Path(__file__).absolute().parent
    # site-packages lies at most three levels down, as in PREFIX/lib/python3.12/site-packages.
    for folder in [*list(package.parents)[:4], Path(sys.prefix)]:
        if (folder / COMMAND).is_file() and (folder / LIBRARY).is_file():
            return folder
    raise FileNotFoundError(
        f"{COMMAND} and {LIBRARY} were not installed with {package}; install overspill again"
    )
