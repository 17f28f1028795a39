"""Denoises images with a Flux transformer of fewer blocks. Prints the last image's step time.

As in diffusers' pipeline, the host waits for the GPU only at the end of an image.
"""

from __future__ import annotations

import argparse
import json
from typing import Any

import torch
from diffusers import FluxTransformer2DModel

TEXT_TOKENS, IMAGE_TOKENS = 512, 4096  # An image of 1024 by 1024 pixels.


def build(blocks: int, offload: str | None) -> Any:
    with torch.device("meta"):
        model = FluxTransformer2DModel(num_layers=blocks, num_single_layers=2 * blocks)
    model = model.bfloat16().eval().requires_grad_(False)
    if not offload:
        return model.to_empty(device="cuda")
    # diffusers would make a pinned copy of weights that are not pinned, which doubles the RAM.
    model._apply(lambda weight: torch.empty_like(weight, device="cpu", pin_memory=True))
    model.enable_group_offload(
        torch.device("cuda"), offload_type=offload, num_blocks_per_group=1, use_stream=True
    )
    return model


def noise(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


@torch.no_grad()  # type: ignore[untyped-decorator]
def denoise(model: Any, steps: int) -> list[float]:
    """The seconds of each step."""
    image, text, pooled = noise(1, IMAGE_TOKENS, 64), noise(1, TEXT_TOKENS, 4096), noise(1, 768)
    positions = noise(IMAGE_TOKENS, 3), noise(TEXT_TOKENS, 3)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(steps + 1)]
    marks[0].record()
    for mark in marks[1:]:
        image = image - model(image, text, pooled, noise(1), *positions).sample / steps
        mark.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) / 1000 for start, end in zip(marks, marks[1:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, required=True, help="double ones; Flux has 19")
    parser.add_argument("--offload", choices=["block_level", "leaf_level"], help="by diffusers")
    parser.add_argument("--images", type=int, default=1)
    parser.add_argument("--steps", type=int, default=3, help="for each image")
    args = parser.parse_args()
    model = build(args.blocks, args.offload)
    steps = [each for _ in range(args.images) for each in denoise(model, args.steps)]
    print(json.dumps({"seconds": steps[-1], "steps": steps}))


if __name__ == "__main__":
    main()
