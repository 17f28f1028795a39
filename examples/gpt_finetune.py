"""A GPT fine-tune in fp32 with AdamW, whose checkpoint briefly holds three copies of its state."""

import copy

import torch
import training
from transformers import GPT2Config, GPT2LMHeadModel

MODELS = {
    # The shape of the GPT inside XTTS.
    "xtts": {"n_layer": 30, "n_embd": 1024, "n_head": 16},
    "gpt2-xl": {"n_layer": 48, "n_embd": 1600, "n_head": 25},
    "small": {"n_layer": 3, "n_embd": 768, "n_head": 12},
}

parser = training.options(__doc__, steps=6)
parser.add_argument("--model", choices=MODELS, default="xtts")
parser.add_argument("--batch", type=int, default=3, help="sequences in a step (%(default)s)")
parser.add_argument("--tokens", type=int, default=400, help="their length (%(default)s)")
parser.add_argument("--checkpoint-at", type=int, default=2, help="after which step (%(default)s)")
args = parser.parse_args()
torch.manual_seed(0)

config = GPT2Config(**MODELS["small" if args.small else args.model], use_cache=False)
with training.on_gpu():
    model = GPT2LMHeadModel(config)
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-6)


def checkpoint() -> None:
    """Like a trainer that keeps a "latest" and a "best" copy until both are written."""
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    copies = [copy.deepcopy(state) for _ in ("latest", "best")]
    print(f"checkpoint: {len(copies) + 1} copies, {torch.cuda.memory_allocated() >> 20} MiB")


def step(number: int) -> torch.Tensor:
    tokens = torch.randint(config.vocab_size, (args.batch, args.tokens)).cuda()
    loss = model(tokens, labels=tokens).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if number == args.checkpoint_at:
        checkpoint()
    return loss


training.train(step, args.steps)
