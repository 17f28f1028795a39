"""Parks the tensors that autograd saves in RAM, between the forward pass and the backward pass.

A parcel is one storage that autograd has saved. It leaves while the forward pass goes on, gives up
its VRAM when the job needs the room, and returns ahead of the backward pass.
docs/activations.md describes it.

    watch    follows the job's passes, and stands aside whenever it is unsure
    graph    finds the saved tensors in autograd's graph
    card     decides when each parcel of one card travels
    ceiling  how much PyTorch may have allocated (pure)
    cache    reads and renews PyTorch's cache
    parcel   one storage's trip
    parking  the RAM that parcels wait in
"""

from .watch import install

__all__ = ["install"]
