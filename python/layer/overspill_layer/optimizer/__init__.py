"""Streams the state of torch.optim.Adam and AdamW.

Enough of the moments live in RAM for the rest of the job to fit the card. During a step they pass
through VRAM in slices, and each slice is updated by PyTorch's own `step`.

    step      takes the place of `step`, and hands over to PyTorch's whenever it is unsure
    checks    what is known to be safe
    budget    how many bytes belong in RAM (pure)
    homes     creates and moves the moments
    card      what the optimizers on one card share, and when state moves
    batches   cuts a step into slices
    pipeline  runs them, overlapped with their transfers
"""

from .step import install

__all__ = ["install"]
