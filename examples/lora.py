"""A LoRA of rank 16 on a Llama or a vision transformer, in bf16, with no gradient checkpointing."""

import torch
import training
from peft import LoraConfig, inject_adapter_in_model
from transformers import LlamaConfig, LlamaForCausalLM, ViTConfig, ViTForImageClassification

parser = training.options(__doc__)
parser.add_argument("--model", choices=("llama", "vit"), default="llama")
args = parser.parse_args()
torch.manual_seed(0)

with training.on_gpu(torch.bfloat16):
    if args.model == "llama":  # TinyLlama's shape. Reduced, it keeps its proportions.
        sizes = {"hidden_size": 2048, "intermediate_size": 5632, "num_key_value_heads": 4}
        layers, words = (6, 8192) if args.small else (22, 32000)
        config = LlamaConfig(**sizes, num_hidden_layers=layers, vocab_size=words, use_cache=False)
        model = LlamaForCausalLM(config)
        inputs = labels = torch.randint(words, (2, 1024))
    else:  # ViT-large
        sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
        model = ViTForImageClassification(
            ViTConfig(**sizes, num_hidden_layers=6 if args.small else 24)
        )
        inputs, labels = torch.rand(16, 3, 224, 224), torch.randint(2, (16,))
    model.requires_grad_(False)
    inject_adapter_in_model(LoraConfig(r=16, target_modules="all-linear"), model)
optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=1e-4)


def step(_: int) -> torch.Tensor:
    loss = model(inputs, labels=labels).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


training.train(step, args.steps)
