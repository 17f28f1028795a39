"""DreamBooth on Stable Diffusion 1.5 at 512 px, in fp32 with AdamW and a DataLoader."""

import diffusion_models as models
import torch
import training
from torch.utils.data import DataLoader

args = training.options(__doc__).parse_args()
torch.manual_seed(0)

with training.on_gpu():
    unet = models.sd15_unet(args.small)
    vae = models.sd15_vae(args.small).requires_grad_(False)
    encoder = models.clip_large(args.small).requires_grad_(False)
optimizer = torch.optim.AdamW(unet.parameters(), lr=5e-6)

photos = [torch.rand(3, 512, 512) * 2 - 1] * args.steps
batches = iter(DataLoader(photos, batch_size=1, num_workers=2, pin_memory=True))


def step(_: int) -> torch.Tensor:
    images = next(batches).cuda(non_blocking=True)
    latents = vae.encode(images).latent_dist.sample() * vae.config.scaling_factor
    loss = models.denoising_loss(unet, latents, encoder(models.captions()).last_hidden_state)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(unet.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return loss


training.train(step, args.steps)
