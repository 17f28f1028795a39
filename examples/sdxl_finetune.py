"""A full fine-tune of SDXL's UNet at 1024 px: fp32 weights, bf16 autocast and Adafactor."""

import diffusion_models as models
import torch
import training
from transformers import Adafactor

args = training.options(__doc__).parse_args()
torch.manual_seed(0)

with training.on_gpu():
    unet = models.sdxl_unet(args.small)
optimizer = Adafactor(unet.parameters(), lr=4e-7, scale_parameter=False, relative_step=False)


def step(_: int) -> torch.Tensor:
    # The text encoders' outputs are cached, like the latents.
    text = torch.randn(1, models.TOKENS, 2048).cuda()
    conditions = models.sdxl_conditions(torch.randn(1, 1280).cuda(), 1024, 1024)
    with torch.autocast("cuda", torch.bfloat16):
        loss = models.denoising_loss(unet, models.latents(1024, 1024), text, **conditions)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss


training.train(step, args.steps)
