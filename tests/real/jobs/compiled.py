"""Trains a model that takes 2 GiB with AdamW through torch.compile: compiled.py MODE"""

import sys

import torch
from torch import nn

with torch.device("cuda"):
    blocks = [nn.Sequential(nn.Linear(4096, 4096), nn.GELU(), nn.LayerNorm(4096)) for _ in range(8)]
model = torch.compile(nn.Sequential(*blocks), mode=sys.argv[1], fullgraph=True)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(5):
    model(torch.ones(256, 4096, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()
print("compiled graphs:", torch._dynamo.utils.counters["stats"]["unique_graphs"])
