"""Writes sdxl.safetensors, tokenizers/ and images/: blank_sdxl.py SD_SCRIPTS F32|F16|BF16"""

import sys

import blank_files
import diffusers
import torch
import transformers

sys.path.insert(0, sys.argv[1])
from library import model_util, sdxl_model_util, sdxl_original_unet  # noqa: E402

with torch.device("meta"):
    unet = sdxl_original_unet.SdxlUNet2DConditionModel().state_dict()
    vae = diffusers.AutoencoderKL(**model_util.create_vae_diffusers_config()).state_dict()
    small = transformers.CLIPTextConfig(**blank_files.clip_settings(768, 12))
    large = transformers.CLIPTextConfig(**blank_files.clip_settings(1280, 32))
    parts = {
        "model.diffusion_model": unet,
        "first_stage_model": model_util.convert_vae_state_dict(vae),
        "conditioner.embedders.0.transformer": transformers.CLIPTextModel(small).state_dict(),
        "conditioner.embedders.1.model": sdxl_model_util.convert_text_encoder_2_state_dict_to_sdxl(
            transformers.CLIPTextModelWithProjection(large).state_dict(), torch.empty(())
        ),
    }
tensors = {f"{part}.{name}": parts[part][name] for part in parts for name in parts[part]}
blank_files.write_weights("sdxl.safetensors", tensors, sys.argv[2])
for model in (
    "openai_clip-vit-large-patch14",
    "laion_CLIP-ViT-bigG-14-laion2B-39B-b160k",
):
    blank_files.write_clip_tokenizer(f"tokenizers/{model}")
blank_files.write_images("images/1_sks dog", [(768, 768), (896, 640), (640, 896), (1024, 576)])
