"""Stable Diffusion 1.5 and XL, with random weights, at their published sizes or reduced."""

from __future__ import annotations

from typing import Any

import torch
from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

TOKENS = 77
VOCABULARY = 49408


def clip_config(width: int, layers: int, activation: str, small: bool) -> CLIPTextConfig:
    return CLIPTextConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        num_attention_heads=width // 64,
        num_hidden_layers=2 if small else layers,
        projection_dim=width,
        hidden_act=activation,
    )


def clip_large(small: bool) -> CLIPTextModel:
    return CLIPTextModel(clip_config(768, 12, "quick_gelu", small))


def clip_big_g(small: bool) -> CLIPTextModelWithProjection:
    return CLIPTextModelWithProjection(clip_config(1280, 32, "gelu", small))


def sd15_unet(small: bool) -> UNet2DConditionModel:
    return UNet2DConditionModel(
        cross_attention_dim=768,
        block_out_channels=(128, 256, 512, 512) if small else (320, 640, 1280, 1280),
        layers_per_block=1 if small else 2,
    )


def sd15_vae(small: bool) -> AutoencoderKL:
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(32, 64, 64, 64) if small else (128, 256, 512, 512),
        layers_per_block=2,
    )


def sdxl_unet(small: bool) -> UNet2DConditionModel:
    return UNet2DConditionModel(
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        block_out_channels=(320, 320, 640) if small else (320, 640, 1280),
        attention_head_dim=(5, 5, 10) if small else (5, 10, 20),
        transformer_layers_per_block=1 if small else (1, 2, 10),
        layers_per_block=1 if small else 2,
        cross_attention_dim=2048,
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=256,
        projection_class_embeddings_input_dim=2816,
    )


def captions(batch: int = 1) -> torch.Tensor:
    return torch.randint(VOCABULARY, (batch, TOKENS)).cuda()


def latents(width: int, height: int) -> torch.Tensor:
    """What a cache of encoded images would hold for one image."""
    return torch.randn(1, 4, height // 8, width // 8).cuda()


def sdxl_conditions(pooled: torch.Tensor, width: int, height: int) -> dict[str, Any]:
    sizes = torch.tensor([[height, width, 0, 0, height, width]]).to(pooled)
    return {"added_cond_kwargs": {"text_embeds": pooled, "time_ids": sizes}}


def denoising_loss(
    unet: UNet2DConditionModel, clean: torch.Tensor, text: torch.Tensor, **conditions: Any
) -> torch.Tensor:
    noise = torch.randn_like(clean)
    timesteps = torch.randint(1000, (len(clean),)).cuda()
    noisy = DDPMScheduler().add_noise(clean, noise, timesteps)
    predicted = unet(noisy, timesteps, text, **conditions).sample
    return torch.nn.functional.mse_loss(predicted.float(), noise.float())
