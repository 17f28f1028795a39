"""For simexec: does something that it cannot compute, and prints whatever comes of it."""

import contextlib
import sys

import torch

x = torch.ones(2, 6, device="cuda")
with contextlib.suppress(BaseException):
    if sys.argv[1] == "no_cpu_version":
        x, _ = torch.ops.aten._thnn_fused_gru_cell(x, x, torch.ones(2, 2, device="cuda"))
    else:
        with torch._C._DisableTorchDispatch():
            x += 1
    print(x[0, 0].item())
