"""For simexec: prints how far each case's outputs and gradients on the card are from the CPU's."""

import copy
import json

import torch
from diffusers import UNet2DConditionModel
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend
from torch.utils.checkpoint import checkpoint
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
errors = {}


def distance(got, wanted):
    got, wanted = (
        torch.cat([x.detach().cpu().float().flatten() for x in each]) for each in (got, wanted)
    )
    return float((got - wanted).norm() / wanted.norm())


def compare(name, function, *inputs, dtype=torch.float32):
    found = []
    for device, kind in (("cuda", dtype), ("cpu", torch.float32)):
        there = [copy.deepcopy(each).to(device, kind) for each in inputs]
        modules = [each for each in there if isinstance(each, nn.Module)]
        leaves = [each.requires_grad_() for each in there if torch.is_tensor(each)]
        leaves += [each for module in modules for each in module.parameters()]
        output = function(*there)
        gradients = torch.autograd.grad(output.float().sin().sum(), leaves)
        found.append([output.detach(), *gradients, *(b for m in modules for b in m.buffers())])
    errors[f"{name} {dtype}"] = distance(*found)


def through(backend, **options):
    def function(q, k, v, *mask):
        with sdpa_kernel(backend if q.is_cuda else SDPBackend.MATH):
            return attend(q, k, v, *mask, **options)

    return function


def masked(x):
    y = x.clone()
    y[x > 1] = 0
    y[:, ::2] += x[x > 0].mean()
    return y


def llama(model):
    tokens = (torch.arange(48).view(2, 24) * 7 % 100).to(model.device)
    return model(tokens, labels=tokens).loss


def unet(model, x, text):
    return model(x, 10, text).sample


q, k, v = torch.randn(3, 2, 4, 24, 16)
FLASH, EFFICIENT = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
compare("efficient", through(EFFICIENT, is_causal=True), q, k, v)
compare("masked", through(EFFICIENT, scale=0.3), q, k, v, torch.randn(2, 4, 24, 24))
shared = through(FLASH, is_causal=True, enable_gqa=True)
compare("flash", shared, q, k[:, :2], v[:, :2], dtype=torch.bfloat16)
layers = nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.MaxPool2d(2), nn.RMSNorm(7))
compare("convolution", lambda m, x: m(x), layers, q)
compare("mask", masked, q)
sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4}
model = LlamaForCausalLM(LlamaConfig(vocab_size=100, num_hidden_layers=2, **sizes))
compare("llama", llama, model)
compare("llama", llama, model, dtype=torch.bfloat16)
model = UNet2DConditionModel(
    block_out_channels=(32, 64),
    down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
    up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    attention_head_dim=2,
    cross_attention_dim=32,
    layers_per_block=1,
)
compare("unet", unet, model, torch.randn(1, 4, 8, 8), torch.randn(1, 5, 32))

# With dropout the output is linear in the values, and their gradient must use the same mask.
for backend, dtype in ((EFFICIENT, torch.float32), (FLASH, torch.float16)):
    a, b, values = (each.to("cuda", dtype).requires_grad_() for each in (q, k, v))
    output = checkpoint(through(backend, dropout_p=0.5), a, b, values, use_reentrant=False).float()
    (gradient,) = torch.autograd.grad(output.square().sum() / 2, values)
    errors[f"dropout {dtype}"] = distance([(gradient * values).sum()], [output.square().sum()])

draws = []
for seed in (1, 1, 2):
    torch.manual_seed(seed)
    draws.append([torch.randn(4096, device="cuda").std().item() for _ in range(2)])

graph, counter = torch.cuda.CUDAGraph(), torch.ones(4, device="cuda")
with torch.cuda.graph(graph):
    counter *= 3
for _ in range(2):
    graph.replay()
with torch.inference_mode():
    errors["inference torch.float32"] = distance([q.cuda().mT.reshape(-1)], [q.mT])
print(json.dumps({"errors": errors, "draws": draws, "replayed": counter.tolist()}))
