"""An SDXL LoRA of rank 64 on the UNet and both text encoders. Start it with `accelerate launch`."""

import diffusion_models as models
import torch
import training
from accelerate import Accelerator
from peft import LoraConfig, inject_adapter_in_model
from transformers import Adafactor

BUCKETS = [(768, 768), (640, 896), (896, 640), (704, 832), (576, 1024), (832, 704)]
UNET_LAYERS = ["to_q", "to_k", "to_v", "to_out.0", "proj_in", "proj_out", "net.0.proj", "net.2"]
TEXT_LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]

args = training.options(__doc__, steps=2 * len(BUCKETS)).parse_args()
torch.manual_seed(0)
accelerator = Accelerator(mixed_precision="bf16")

with training.on_gpu(torch.bfloat16):
    unet = models.sdxl_unet(args.small)
    encoders = [models.clip_large(args.small), models.clip_big_g(args.small)]
    for model, layers in [(unet, UNET_LAYERS), *((each, TEXT_LAYERS) for each in encoders)]:
        model.requires_grad_(False)
        inject_adapter_in_model(LoraConfig(r=64, lora_alpha=32, target_modules=layers), model)

adapters = [p for model in (unet, *encoders) for p in model.parameters() if p.requires_grad]
for weight in adapters:
    weight.data = weight.data.float()
optimizer = Adafactor(adapters, lr=1e-4, scale_parameter=False, relative_step=False)
unet, *encoders, optimizer = accelerator.prepare(unet, *encoders, optimizer)


def step(number: int) -> torch.Tensor:
    size = BUCKETS[number % len(BUCKETS)]
    first, second = (each(models.captions(), output_hidden_states=True) for each in encoders)
    text = torch.cat([first.hidden_states[-2], second.hidden_states[-2]], dim=-1)
    conditions = models.sdxl_conditions(second.text_embeds, *size)
    loss = models.denoising_loss(unet, models.latents(*size), text, **conditions)
    accelerator.backward(loss)
    accelerator.clip_grad_norm_(adapters, 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return loss


training.train(step, args.steps)
