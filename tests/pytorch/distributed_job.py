"""One rank of a data-parallel job that needs 1.5 times a 1 GiB card: distributed_job.py LAUNCHER"""

import sys

import torch
import torch.distributed as dist


def train(model, optimizer, backward):
    """The ballast fills the card, so the model's gradients and optimizer state have to spill."""
    for _ in range(2):
        backward(model(torch.ones(8, 1024, device="cuda")).sum())
        optimizer.step()
        optimizer.zero_grad()


def under_torchrun():
    dist.init_process_group("gloo")
    parallel = torch.nn.parallel.DistributedDataParallel(model.cuda())
    train(parallel, torch.optim.AdamW(parallel.parameters()), torch.Tensor.backward)


def under_accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator()
    train(*accelerator.prepare(model, torch.optim.AdamW(model.parameters())), accelerator.backward)


ballast = [torch.empty(64 << 20, dtype=torch.uint8, device="cuda") for _ in range(24)]
model = torch.nn.Linear(1024, 1024)
{"torchrun": under_torchrun, "accelerate": under_accelerate}[sys.argv[1]]()

# Simulated kernels compute nothing, but copies are real, and gloo adds on the CPU.
values = ballast[-1][:4096]
values.copy_(torch.full((4096,), 21, dtype=torch.uint8))
if dist.is_initialized():
    dist.all_reduce(values)
    dist.destroy_process_group()
print("finished with", values.cpu().unique().tolist())
