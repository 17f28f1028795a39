"""A full fine-tune of a Llama or a T5, in fp32 with AdamW."""

import torch
import training
from transformers import LlamaConfig, LlamaForCausalLM, T5Config, T5ForConditionalGeneration

parser = training.options(__doc__)
parser.add_argument("--model", choices=("llama", "t5"), default="llama")
args = parser.parse_args()
torch.manual_seed(0)

with training.on_gpu():
    if args.model == "llama":  # TinyLlama's shape: 1.1 billion parameters
        sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_key_value_heads": 4}
        layers = 1 if args.small else 22
        model = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=layers, use_cache=False))
        batch, source, target = 1, 1024, 1024
    else:  # T5-large: 740 million
        sizes = {"d_model": 1024, "d_ff": 4096, "num_heads": 16, "decoder_start_token_id": 0}
        layers = 2 if args.small else 24
        model = T5ForConditionalGeneration(T5Config(**sizes, num_layers=layers, use_cache=False))
        batch, source, target = 4, 256, 64
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)


def step(_: int) -> torch.Tensor:
    tokens = torch.randint(model.config.vocab_size, (batch, source)).cuda()
    loss = model(tokens, labels=tokens[:, :target].contiguous()).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return loss


training.train(step, args.steps)
