"""PyTorch's cache of VRAM. What names no card acts on the current one."""

from __future__ import annotations

from typing import Any

import torch

from ..optimizer.budget import MIB

LEAST_STRETCH = 32 * MIB  # About what PyTorch would take at a time anyway.


def statistics(index: int | None = None) -> Any:
    """As torch.cuda.memory_stats, which takes several times as long to flatten them."""
    return torch._C._cuda_memoryStats(torch.cuda.current_device() if index is None else index)


def allocated(index: int) -> int:
    return int(statistics(index)["allocated_bytes"]["all"]["current"])


def reserved(pool: str = "all") -> int:
    return int(statistics()["reserved_bytes"][pool]["current"])


def renew(size: int) -> None:
    """Replaces the unused blocks, which may have spilled, so that about `size` bytes are reserved.

    PyTorch's own allocator never joins two of its segments. Parcels of all sizes come and go, so
    it would soon hold many that are too small for the next. One long segment leaves far fewer gaps.
    """
    small = reserved("small_pool")  # Small tensors have segments of their own, and will again.
    torch.cuda.empty_cache()
    stretch = size - small - reserved("large_pool")
    splits = torch.cuda.get_allocator_backend() == "native" and statistics()["max_split_size"] < 0
    if splits and stretch >= LEAST_STRETCH:
        torch.empty(stretch, dtype=torch.uint8, device="cuda")
