"""CUDA tensors that stay in the tier of our choice.

Their memory comes from the library, not from PyTorch's allocator, so this works in the same way
with each of its allocators. Otherwise they are like any other: a kernel can use them in place.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence

import torch
from torch import Tensor

from . import library

ALIGNMENT = 512  # As PyTorch's own, so that it picks the same kernels.


def size_of(tensor: Tensor) -> int:
    return int(tensor.numel() * tensor.element_size())


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def release(address: int, owner: int) -> None:
    if os.getpid() == owner:  # A forked child, such as a data loader's, may not call CUDA.
        library.release(address)


class Block:
    """One allocation of the library's. It lasts as long as any tensor in it."""

    def __init__(self, address: int) -> None:
        weakref.finalize(self, release, address, os.getpid()).atexit = False


class Stretch:
    """The part of a block that one storage uses. PyTorch keeps it alive for that long."""

    def __init__(self, block: Block, address: int, size: int) -> None:
        self.block = block
        self.__cuda_array_interface__ = {
            "version": 2,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, False),
        }


stretches_in_ram: weakref.WeakValueDictionary[int, Stretch] = weakref.WeakValueDictionary()


def is_in_ram(tensor: Tensor) -> bool:
    """Whether we put it there. What the library spilled may come back at any moment."""
    return tensor.data_ptr() in stretches_in_ram


def allocate(sizes: Sequence[int], in_ram: bool) -> list[Tensor] | None:
    """Tensors of so many bytes each, in one block of the current card. None if there is no room."""
    address = library.place(sum(map(aligned, sizes)), in_ram)
    if not address:
        return None
    block, tensors = Block(address), []
    for size in sizes:
        stretch = Stretch(block, address, size)
        if in_ram:
            stretches_in_ram[address] = stretch
        tensors.append(torch.as_tensor(stretch, device="cuda"))
        assert tensors[-1].data_ptr() == address, "PyTorch made a copy"
        address += aligned(size)
    return tensors


def shaped_like(model: Tensor, memory: Tensor, offset: int = 0) -> Tensor:
    """A tensor with a dense model's type and layout, `offset` bytes into a tensor of bytes."""
    start = (memory.storage_offset() + offset) // model.element_size()
    return model.new_empty(0).set_(memory.untyped_storage(), start, model.shape, model.stride())
