"""The experiments that need PyTorch: operators.py NAME [WORD...]"""

from __future__ import annotations

import collections
import ctypes
import importlib.util
import os
import sys
import time
from typing import Callable

import torch
from torch import nn

MIB = 1 << 20


def training() -> Callable[[int], float]:
    """A step that uses cuBLAS, cuDNN and attention, on sequences of a given length."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    convolution, encoder = nn.Conv1d(512, 512, 3).cuda(), nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW([*convolution.parameters(), *encoder.parameters()])

    def step(length: int) -> float:
        batch = torch.ones(8, 512, length).cuda()
        with torch.autocast("cuda"):
            loss = encoder(convolution(batch).transpose(1, 2)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def triton_work() -> Callable[[], object]:
    if not importlib.util.find_spec("triton"):
        print("left out: Triton is not installed")
        return lambda: None
    from tests.card.triton_kernel import add_one

    numbers = torch.zeros(1024, dtype=torch.int32, device="cuda")
    return lambda: add_one[(1,)](numbers, BLOCK=1024)


def nccl_work() -> Callable[[], object]:
    if not torch.distributed.is_nccl_available() or torch.cuda.device_count() < 2:
        print("left out: NCCL needs two cards")
        return lambda: None
    parts = [torch.ones(MIB, device=f"cuda:{card}") for card in range(2)]
    return lambda: torch.cuda.nccl.all_reduce(parts)


def seen(*extras: str) -> None:
    """Is all work public? CUPTI's records, beside launch_counter.c's count."""
    counters = (ctypes.c_ulong * 6).in_dll(ctypes.CDLL(None), "launch_counters")
    step = training()
    work: list[Callable[[], object]] = [
        lambda: step(256),
        *(globals()[f"{extra}_work"]() for extra in extras),
    ]
    for part in work:
        part()
    print(f"before profiling: {counters[0]} launches intercepted")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        before = list(counters)
        for part in work:
            part()
        torch.cuda.synchronize()
        ours = [now - then for now, then in zip(counters, before)]
    recorded = collections.Counter(
        event.name[:6] if event.name[:6] in ("Memcpy", "Memset") else "kernel"
        for event in profile.events()
        if event.device_type == torch.autograd.DeviceType.CUDA
    )
    for kind, count in zip(("kernel", "Memcpy", "Memset"), ours):
        print(f"{kind}: {count} intercepted, {recorded[kind]} recorded by CUPTI")
    print(
        "parameters from cuFuncGetParamInfo {}, cuKernelGetParamInfo {}, neither {}".format(
            *ours[3:]
        )
    )


def refusals() -> None:
    """A limit of PyTorch's own refuses it, as a full card would."""
    step = training()
    lengths = [128 + 32 * index for index in range(8)]
    total = torch.cuda.get_device_properties(0).total_memory
    for benchmark in (False, True):
        torch.backends.cudnn.benchmark = benchmark
        torch.cuda.set_per_process_memory_fraction(1.0)
        for refused in (False, True):
            if refused:
                limit = torch.cuda.max_memory_reserved() - 10 * MIB
                torch.cuda.set_per_process_memory_fraction(limit / total)
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            torch.cuda.reset_accumulated_memory_stats()
            start = time.monotonic()
            # Lengths that are new each time, because cuDNN remembers its choice for each.
            for length in lengths:
                step(length - 2 * benchmark - refused)
            print(
                f"cudnn.benchmark {benchmark!s:5}, {'refused' if refused else 'never refused':13}: "
                f"{torch.cuda.max_memory_allocated() // MIB} MiB used, "
                f"{torch.cuda.max_memory_reserved() // MIB} MiB reserved, "
                f"{torch.cuda.memory_stats()['num_alloc_retries']} retries, "
                f"{time.monotonic() - start:.2f} s"
            )


def scatter() -> None:
    """Operators that use atomics, against the CPU. Run with nearly everything spilled."""
    torch.manual_seed(0)
    index = torch.randint(0, MIB, [4 * MIB])
    halves = [torch.bfloat16] if torch.cuda.is_bf16_supported() else []
    for kind in (torch.int32, torch.float32, torch.float16, *halves):
        ones = torch.ones(len(index), dtype=kind, device="cuda")
        sums = torch.zeros(MIB, dtype=kind, device="cuda").scatter_add(0, index.cuda(), ones)
        wrong = (sums.cpu().long() != torch.bincount(index, minlength=MIB)).sum()
        print(f"scatter_add in {kind}: {wrong} wrong")

    def gradient(query: torch.Tensor) -> torch.Tensor:
        query.requires_grad_()
        nn.functional.scaled_dot_product_attention(query, query, query).sum().backward()
        return query.grad.float().cpu()

    query = torch.randn(4, 8, 512, 64)
    difference = (gradient(query.cuda().half()) - gradient(query)).abs().max()
    print(f"attention backward in float16: at most {difference:.4f} from the CPU's float32")


def all_reduce() -> None:
    """One of two ranks, whose hot data changes while collectives are in flight."""
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    torch.distributed.init_process_group("nccl")
    sides = [torch.ones(64 * MIB, device="cuda") for _ in range(2)]
    slowest, wrong = 0.0, 0
    for index in range(120):
        start = time.monotonic()
        hot = sides[(index // 40 + 1) % 2]
        pending = torch.distributed.all_reduce(hot[:MIB].fill_(1), async_op=True)
        hot[MIB:].sum().item()
        pending.wait()
        wrong += hot[:MIB].sum().item() != 2 * MIB
        slowest = max(slowest, time.monotonic() - start)
    print(f"rank {rank}: {wrong} wrong sums, slowest step {slowest:.2f} s")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
