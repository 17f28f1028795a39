"""Charges the simulated clock with what each PyTorch operator would read, write and compute.

    with simcost.Costs():
        train()

or, for a script as it is:  python -m simcost train.py ARGUMENTS...

The charges go straight to the simulated driver, so overspill never sees them. Matrix products,
copies and memsets are left out: the cuBLAS stand-in and the driver charge those themselves.
"""

from __future__ import annotations

import ctypes
import math
import runpy
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

TILE = 128  # A tiled kernel reads one operand again for each 128 rows of the other.
WARP = 32
PRODUCTS = {"mm", "addmm", "_addmm_activation", "bmm", "baddbmm", "mv", "addmv", "dot"}
LOOKUPS = {"embedding", "index_select", "gather", "index"}
LOSSES = {"nll_loss_forward": 0, "nll_loss_backward": 1}  # Which argument holds the scores.

Touch = tuple[torch.Tensor, float]  # A tensor, and how often it crosses the link if spilled.


class Range(ctypes.Structure):
    _fields_ = [
        ("address", ctypes.c_uint64),
        ("bytes", ctypes.c_uint64),
        ("reread", ctypes.c_double),
    ]


driver = ctypes.CDLL("libcuda.so.1")
driver.simgpu_calls.restype = ctypes.c_uint64
driver.simgpu_rereads_broadcasts.restype = ctypes.c_bool
driver.simgpu_clock_ns.restype = ctypes.c_uint64
driver.simgpu_enqueue_cost.argtypes = [
    ctypes.c_void_p,
    ctypes.POINTER(Range),
    ctypes.c_size_t,
    ctypes.c_double,
    ctypes.c_double,
]


def calls(pattern: str) -> int:
    """How many calls with such a name have reached the driver, as in calls("cuMemFree")."""
    return int(driver.simgpu_calls(pattern.encode()))


def seconds() -> float:
    """Waits for the GPU and reads the simulated clock."""
    torch.cuda.synchronize()
    return int(driver.simgpu_clock_ns()) / 1e9


def tensors_in(values: Iterable[Any]) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, (list, tuple)):
            yield from tensors_in(value)
        elif isinstance(value, torch.Tensor) and value.is_cuda and value.numel():
            yield value


def range_of(tensor: torch.Tensor, reread: float) -> Range:
    """A tensor with gaps is charged for its own bytes, as if they all lay at its start."""
    if tensor.is_contiguous():
        return Range(tensor.data_ptr(), tensor.nbytes, reread)
    span = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
    return Range(tensor.data_ptr(), min(span, tensor.numel()) * tensor.element_size(), reread)


def tiles(rows: int) -> int:
    return math.ceil(rows / TILE)


def convolution(
    x: torch.Tensor, weight: torch.Tensor, y: torch.Tensor
) -> tuple[list[Touch], float]:
    """As a matrix product of the weight with the patches of x."""
    pixels = y.numel() // y.shape[1]
    return [(x, tiles(y.shape[1])), (weight, tiles(pixels))], 2.0 * pixels * weight.numel()


def rereads_and_flops(name: str, args: Sequence[Any], result: Any) -> tuple[list[Touch], float]:
    """The operands that an operator reads more than once, and its arithmetic if that matters."""
    if name == "convolution":
        return convolution(args[0], args[1], result)
    if name == "convolution_backward":
        dy, x, weight = args[:3]
        wants_dx, wants_dweight, _ = args[-1]
        (x_again, weight_again), flops = convolution(x, weight, dy)
        touches = [(dy, (wants_dx + wants_dweight) * tiles(x.shape[1]))]
        touches += [weight_again] * wants_dx + [x_again] * wants_dweight
        return touches, flops * (wants_dx + wants_dweight)
    if name.startswith("_scaled_dot_product"):
        backward = name.endswith("backward")
        query, key, value = args[backward : backward + 3]
        flops = 4.0 * query.numel() * key.shape[-2]
        if backward:
            return [(args[0], tiles(key.shape[-2])), (query, tiles(key.shape[-2]))], 2.5 * flops
        return [(key, tiles(query.shape[-2])), (value, tiles(query.shape[-2]))], flops
    return [], 0.0


def broadcast(operand: torch.Tensor, result: torch.Tensor) -> Touch:
    """Host memory is not cached, so an operand crosses again for each element that uses it."""
    distinct = math.prod(size for size, step in zip(operand.shape, operand.stride()) if step)
    varies_along_rows = operand.dim() and operand.shape[-1] > 1 and operand.stride(-1)
    # Neighbouring threads that want the same element fetch it together.
    return operand, result.numel() / distinct / (1 if varies_along_rows else WARP)


def broadcasts(func: Any, args: Sequence[Any], result: Any) -> list[Touch]:
    if func is torch.ops.aten.native_layer_norm.default:
        args, result = args[2:4], result[0]
    elif torch.Tag.pointwise not in func.tags or not isinstance(result, torch.Tensor):
        return []
    touches = [
        broadcast(each, result)
        for each in tensors_in(args)
        if each.numel() < result.numel() or not each.is_contiguous()
    ]
    return [touch for touch in touches if touch[1] > 1 and driver.simgpu_rereads_broadcasts()]


def cost(func: Any, args: Sequence[Any], kwargs: Any, result: Any) -> tuple[list[Range], float]:
    name = func.overloadpacket.__name__
    again, flops = rereads_and_flops(name, args, result)
    again += broadcasts(func, args, result)
    ranges = [range_of(*touch) for touch in again]
    inputs = [*args, *kwargs.values()]
    outputs = [result]
    if name.endswith("_like") or name.startswith("new_") or name in ("fill_", "zero_", "copy_"):
        inputs = inputs[1:]  # The first gives only a shape, or is only written.
    elif name in LOOKUPS and args[0].is_cuda and result.numel():
        table = range_of(inputs.pop(0), 1)
        ranges.append(Range(table.address, min(table.bytes, result.nbytes), 1))
    elif name in LOSSES:
        inputs.pop(LOSSES[name])  # One element of each row is read.
    elif name.startswith("_foreach") and result is None:
        outputs = [args[0]]
    elif name.startswith("_fused_adam") and result is None:
        outputs = [args[0], args[2], args[3]]
    counted = {id(tensor) for tensor, _ in again}
    ranges += [range_of(each, 1) for each in tensors_in(inputs) if id(each) not in counted]
    return ranges + [range_of(each, 1) for each in tensors_in(outputs)], flops


class Costs(TorchDispatchMode):  # type: ignore[misc]
    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.is_view or func.overloadpacket.__name__ in PRODUCTS:
            return func(*args, **kwargs)
        launches = calls("cuLaunch*")
        result = func(*args, **kwargs)
        first = next(tensors_in([result, args]), None)
        if first is not None and calls("cuLaunch*") != launches:
            ranges, flops = cost(func, args, kwargs, result)
            split = (flops, 0) if first.element_size() < 4 else (0, flops)
            stream = torch._C._cuda_getCurrentRawStream(first.device.index)
            array = (Range * len(ranges))(*ranges)
            if error := driver.simgpu_enqueue_cost(stream, array, len(ranges), *split):
                raise RuntimeError(f"the simulator refused the cost of {func}: error {error}")
        return result


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: python -m simcost SCRIPT [ARGUMENTS...]")
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    with Costs():
        runpy.run_path(sys.argv[0], run_name="__main__")
