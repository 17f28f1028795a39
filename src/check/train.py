"""The training run of `overspill doctor --full`: deterministic, and about 1 GiB on the card.

Prints one line of JSON: a digest of the losses and weights, the settled step time, and the peak.
"""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
import statistics
import sys

SKIPPED = 77
WIDTH, LAYERS, TOKENS, STEPS, TIMED_STEPS = 1024, 6, 2048, 24, 6

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # cuBLAS is not deterministic without it


def main() -> None:
    import torch

    if not torch.cuda.is_available():
        print("this PyTorch cannot use the card", file=sys.stderr)
        sys.exit(SKIPPED)
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    nn = torch.nn
    blocks = nn.ModuleList(
        nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        for _ in range(LAYERS)
    ).cuda()
    optimizer = torch.optim.AdamW(blocks.parameters(), lr=1e-4)
    batch = torch.randn(TOKENS, WIDTH).cuda()

    losses, milliseconds = [], []
    for _ in range(STEPS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        hidden = batch
        for block in blocks:
            hidden = hidden + block(hidden)
        loss = hidden.square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        end.record()
        losses.append(loss.item())
        end.synchronize()
        milliseconds.append(start.elapsed_time(end))

    digest = hashlib.sha256(repr(losses).encode())
    for weight in blocks.parameters():
        copy = weight.detach().cpu()
        digest.update(ctypes.string_at(copy.data_ptr(), copy.numel() * copy.element_size()))
    found = {
        "torch": torch.__version__,
        "digest": digest.hexdigest()[:16],
        "learned": 0 < losses[-1] < losses[0],
        "step_ms": statistics.median(milliseconds[-TIMED_STEPS:]),
        "peak_bytes": torch.cuda.max_memory_reserved(),
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
