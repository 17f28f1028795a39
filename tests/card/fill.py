"""Holds all but so many bytes of the card, in plain allocations, until its input closes."""

import sys

import torch

PIECE = 64 << 20

held = []
while torch.cuda.mem_get_info()[0] > int(sys.argv[1]) + PIECE:
    held.append(torch.empty(PIECE, dtype=torch.uint8, device="cuda"))
print("full", flush=True)
sys.stdin.read()
