"""Decides whether a step can be cut into slices without changing anything that the job can see."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..placed import size_of

OLDEST, NEWEST = (2, 0), (2, 16)  # The releases of PyTorch whose Adam has been checked.


class StandAside(Exception):
    """Its text completes "the optimizer's state was not streamed: "."""


class Entry(NamedTuple):
    """A parameter that this step updates."""

    parameter: Tensor
    group: dict[str, Any]

    @property
    def moments(self) -> tuple[str, ...]:
        names = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")
        return names if self.group["amsgrad"] else names[:2]


def check_optimizer(optimizer: Any) -> None:
    version = tuple(int(part) for part in torch.__version__.split(".")[:2])
    if not OLDEST <= version <= NEWEST:
        raise StandAside(f"overspill does not know PyTorch {torch.__version__}")
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW):
        raise StandAside(f"{type(optimizer).__name__} is a subclass of Adam or AdamW")
    # A graph keeps the addresses of the state, which could then never move.
    if any(group["capturable"] for group in optimizer.param_groups):
        raise StandAside("the optimizer is set up for graph capture")
    if any(group["differentiable"] for group in [optimizer.defaults, *optimizer.param_groups]):
        raise StandAside("the optimizer is differentiable")
    if torch.is_inference_mode_enabled():
        raise StandAside("the step runs under inference_mode")


def is_dense(tensor: Tensor) -> bool:
    """Whether its elements fill one stretch of memory, as they do with channels_last too."""
    if tensor.is_contiguous():
        return True
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return bool(tensor.permute(order).is_contiguous())


def check_tensor(tensor: Any, parameter: Tensor) -> None:
    if type(tensor) not in (Tensor, torch.nn.Parameter):
        raise StandAside(f"the optimizer holds a {type(tensor).__name__}, not a plain tensor")
    if tensor.layout != torch.strided:
        raise StandAside("a parameter or its gradient is sparse")
    if not tensor.is_cuda or not tensor.is_floating_point():
        raise StandAside(f"the optimizer holds a tensor of {tensor.dtype} on {tensor.device}")
    if tensor is parameter:
        alike = is_dense(tensor)
    else:
        in_order = tensor.is_contiguous() and parameter.is_contiguous()
        alike = (in_order or tensor.stride() == parameter.stride()) and (
            (tensor.shape, tensor.dtype, tensor.device)
            == (parameter.shape, parameter.dtype, parameter.device)
        )
    if not alike:
        raise StandAside("a parameter has gaps, or differs in layout from its gradient or state")


def check_tensors(optimizer: Any, entries: list[Entry]) -> None:
    extents = []
    for entry in entries:
        parameter, state = entry.parameter, optimizer.state.get(entry.parameter)
        moments = [state.get(name) for name in entry.moments] if state else []
        for tensor in (parameter, parameter.grad, *moments):
            check_tensor(tensor, parameter)
            if tensor.numel():
                extents.append((tensor.data_ptr(), size_of(tensor)))
    # Slices are updated in an order of our own, which shows if two of them share memory.
    extents.sort()
    if any(start + size > later for (start, size), (later, _) in zip(extents, extents[1:])):
        raise StandAside("two of the optimizer's tensors share memory")
