"""What the example jobs share: their options and their loop. Nothing here knows of overspill."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator

import torch

GIB = 1 << 30


def options(description: str | None, steps: int = 4) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--steps", type=int, default=steps, help="training steps (%(default)s)")
    parser.add_argument("--small", action="store_true", help="a reduced model, for a 1 GiB card")
    return parser


@contextlib.contextmanager
def on_gpu(dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """Builds models straight on the GPU, so that random weights never take system RAM."""
    previous = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        with torch.device("cuda"):
            yield
    finally:
        torch.set_default_dtype(previous)


def train(step: Callable[[int], torch.Tensor], steps: int) -> None:
    """Calls step(0), step(1)... and prints the loss, GPU time and memory of each."""
    for number in range(steps):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        loss = step(number).item()
        end.record()
        end.synchronize()
        print(
            f"step {number}: loss {loss:.6g}, {start.elapsed_time(end):.1f} ms, "
            f"{torch.cuda.memory_reserved() / GIB:.2f} GiB reserved",
            flush=True,
        )
    print(f"finished: peak {torch.cuda.max_memory_allocated() / GIB:.2f} GiB allocated")
