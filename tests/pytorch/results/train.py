"""train.py cpu|cuda small|distilgpt2: prints a few AdamW steps' losses, and the weights' hash."""

import hashlib
import json
import sys

import torch
from torch import nn

device, name = sys.argv[1:]
torch.manual_seed(0)


def small():
    """Unused weights fill the card, so the rest spills, and `auto` has reason to move both."""
    unused = torch.full([24 << 20], 0.5, device=device)
    blocks = [nn.TransformerEncoderLayer(192, 3, 384, 0.0, batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(4000, 192), *blocks, nn.Linear(192, 64)).to(device)
    words = torch.randint(4000, (2, 80)).to(device)
    model.unused = nn.Parameter(unused, requires_grad=False)
    return model, 6, lambda: nn.functional.cross_entropy(model(words).mT, words % 64)


def distilgpt2():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    source = "distilbert/distilgpt2"
    text = "A job that outgrows its card goes on in system memory, and ends with the same weights."
    # At this length the cuBLAS stand-in, which is slow, gets only attention's output products.
    tokens = AutoTokenizer.from_pretrained(source)(text * 3, return_tensors="pt").input_ids
    tokens = tokens[:, :48].to(device)
    # Without dropout, whose masks differ between the CPU and a card.
    model = AutoModelForCausalLM.from_pretrained(source).eval().to(device)
    model.requires_grad_(False).transformer.h[-2:].requires_grad_()
    return model, 6, lambda: model(tokens, labels=tokens).loss


model, steps, forward = globals()[name]()
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
losses = []
for _ in range(steps):
    loss = forward()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())
digest = hashlib.sha256()
for parameter in model.parameters():
    digest.update(parameter.detach().cpu().numpy())
print(json.dumps({"losses": losses, "weights": digest.hexdigest()}))
