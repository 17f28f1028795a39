"""Seeded, deterministic training. Prints its losses and a digest of its weights as JSON.

Usage: train.py full|lora. Either needs between 2 and 3 GiB on the GPU.
"""

import hashlib
import json
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch  # noqa: E402
from transformers import LlamaConfig, LlamaForCausalLM  # noqa: E402

lora = sys.argv[1] == "lora"
torch.use_deterministic_algorithms(True)
torch.manual_seed(0)

config = LlamaConfig(
    vocab_size=8192,
    hidden_size=1024,
    intermediate_size=2816,
    num_hidden_layers=8,
    num_attention_heads=16,
    use_cache=False,
    attn_implementation="eager",
)
with torch.device("cuda"):
    model = LlamaForCausalLM(config)
if lora:
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear"))
optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-4)

losses = []
# Lengths vary so that the allocator frees and reuses blocks.
for length in (256, 192, 256, 224, 256, 160, 256, 256):
    tokens = torch.randint(config.vocab_size, (6 if lora else 2, length)).cuda()
    with torch.autocast("cuda", torch.bfloat16, enabled=lora and torch.cuda.is_bf16_supported()):
        loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item().hex())

digest = hashlib.sha256()
for weight in model.parameters():
    digest.update(weight.detach().cpu().numpy().tobytes())
print(json.dumps({"losses": losses, "weights": digest.hexdigest()}))
