"""A LoRA fine-tune of a Llama, with gradient checkpointing. Prints each shape's step time.

With --resident, the other layers' frozen weights are swapped in by hand, as trainers do it.
"""

from __future__ import annotations

import argparse
import json
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM


class BlockSwap:
    """Keeps layers' frozen weights in pinned memory, and fetches the next on a second stream."""

    def __init__(self, layers: list[torch.nn.Module]) -> None:
        size = sum(linear.weight.numel() for linear in self.frozen_in(layers[0]))
        self.slots = [torch.randn(size, dtype=torch.bfloat16, device="cuda") for _ in range(2)]
        self.homes = [torch.empty(size, dtype=torch.bfloat16, pin_memory=True) for _ in layers]
        self.held = [-1, -1]
        self.stream = torch.cuda.Stream()
        self.direction = 1
        for index, layer in enumerate(layers):
            self.homes[index].copy_(self.slots[0])
            linears = self.frozen_in(layer)
            parts = self.slots[index % 2].split([linear.weight.numel() for linear in linears])
            for linear, part in zip(linears, parts):
                weight = part.view(linear.weight.shape).data
                linear.weight = torch.nn.Parameter(weight, requires_grad=False)
            layer.register_forward_pre_hook(lambda *_, index=index: self.enter(index))

    @staticmethod
    def frozen_in(layer: torch.nn.Module) -> list[Any]:
        linears = (each for each in layer.modules() if isinstance(each, torch.nn.Linear))
        return [linear for linear in linears if not linear.weight.requires_grad]

    def fetch(self, index: int) -> None:
        if 0 <= index < len(self.homes) and self.held[index % 2] != index:
            self.held[index % 2] = index
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.slots[index % 2].copy_(self.homes[index], non_blocking=True)

    def enter(self, index: int) -> None:
        """Runs before a layer's forward pass, and before the backward pass repeats that."""
        self.fetch(index)
        torch.cuda.current_stream().wait_stream(self.stream)
        self.fetch(index + self.direction)


def build(layers: int, resident: int) -> tuple[Any, BlockSwap | None]:
    config = LlamaConfig(num_hidden_layers=layers, max_position_embeddings=4096, use_cache=False)
    with torch.device("meta"):
        llama = LlamaForCausalLM(config).to(torch.bfloat16)
        lora = LoraConfig(r=16, target_modules=["q_proj", "v_proj"])
        model = get_peft_model(llama, lora, autocast_adapter_dtype=False)
    # Spread evenly, so that fetching overlaps the resident layers' work too.
    count = layers - resident
    swapped = [llama.model.layers[i * layers // count] for i in range(count)]
    swap = BlockSwap(swapped) if swapped else None
    for module in model.modules():
        tensors = [*module.parameters(recurse=False), *module.buffers(recurse=False)]
        if any(tensor.is_meta for tensor in tensors):
            module.to_empty(device="cuda", recurse=False)
            for tensor in [*module.parameters(recurse=False), *module.buffers(recurse=False)]:
                tensor.data.normal_(std=0.02)
    llama.gradient_checkpointing_enable({"use_reentrant": False})
    return model.train(), swap


def step(model: Any, swap: BlockSwap | None, optimizer: Any, tokens: torch.Tensor) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    loss = model(tokens, labels=tokens).loss
    if swap:
        swap.direction = -1
    loss.backward()
    if swap:
        swap.direction = 1
    optimizer.step()
    optimizer.zero_grad()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="+", metavar="BATCHxLENGTH")
    parser.add_argument("--layers", type=int, required=True)
    parser.add_argument("--resident", type=int, help="layers that stay in VRAM (all)")
    parser.add_argument("--steps", type=int, default=2, help="for each shape; the last is timed")
    args = parser.parse_args()
    model, swap = build(args.layers, args.layers if args.resident is None else args.resident)
    weights = torch.cuda.memory_reserved()
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])

    for shape in args.shapes:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        tokens = torch.randint(32000, [int(size) for size in shape.split("x")]).cuda()
        seconds = [step(model, swap, optimizer, tokens) for _ in range(args.steps)]
        working = torch.cuda.max_memory_reserved() - weights
        print(json.dumps({"seconds": seconds[-1], "steps": seconds, "working_bytes": working}))


if __name__ == "__main__":
    main()
