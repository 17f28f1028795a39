"""The PyTorch layer: what makes a job that has spilled fast, where the library cannot.

The library sees addresses, but not what a kernel will write, so it cannot overlap transfers with
compute. This package can, for the parts of PyTorch that it knows. It is only ever an optimisation:
wherever it stands aside, the library still carries the job. docs/streaming.md describes it.

    library      the calls into liboverspill.so
    placed       CUDA tensors in the tier of our choice
    optimizer    streams Adam's and AdamW's state
    activations  parks what autograd saves in RAM, under --policy overlap
"""

from __future__ import annotations

import os


def install() -> None:
    """Called once, when torch has been imported."""
    from . import library, optimizer

    if library.is_loaded():
        optimizer.install()
        if os.environ.get("OVERSPILL_POLICY") == "overlap":
            from . import activations

            activations.install()
