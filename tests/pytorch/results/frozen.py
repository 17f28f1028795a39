"""Trains an adapter beside frozen layers, and does to them what real scripts do. Prints the losses
and the weights' hash."""

import hashlib
import json

import torch
from torch import nn

WIDTH = 1024
torch.manual_seed(0)
# Together they are more than the smallest ring holds.
layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(10)).requires_grad_(False)
checkpoint = {name: 0.9 * value for name, value in layers[3:4].state_dict().items()}
layers.cuda()
up, down = (nn.Parameter(0.01 * torch.randn(shape).cuda()) for shape in [(WIDTH, 2), (2, WIDTH)])
inputs = torch.randn(2, WIDTH).cuda()
optimizer = torch.optim.SGD([up, down, *layers.parameters()], 0.01)
losses = []


def train(steps, accumulate=1):
    for _ in range(steps):
        for _ in range(accumulate):
            x = inputs + inputs @ up @ down
            for layer in layers:
                x = x + layer(x)
            loss = x.square().mean()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())


train(4)
with torch.no_grad():
    layers[9].weight += up @ down  # merging the adapter
    average = torch.zeros_like(layers[8].weight)
    torch._foreach_lerp_([average], [layers[8].weight], 0.1)
layers[3:4].load_state_dict(checkpoint)
layers[1].requires_grad_()
train(1, accumulate=2)

digest = hashlib.sha256()
for tensor in (*layers.parameters(), up, down, average):
    digest.update(tensor.detach().cpu().numpy())
print(json.dumps({"losses": losses, "weights": digest.hexdigest()}))
