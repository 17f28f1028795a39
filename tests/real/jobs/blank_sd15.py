"""Writes sd15/, Stable Diffusion 1.5 as diffusers stores it, and images/ to train it on."""

import json
from pathlib import Path

import blank_files
import diffusers
import torch
import transformers

with torch.device("meta"):
    unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )
    settings = blank_files.clip_settings(768, 12)
    text = transformers.CLIPTextModel(
        transformers.CLIPTextConfig(architectures=["CLIPTextModel"], **settings)
    )
scheduler = diffusers.DDPMScheduler(clip_sample=False, steps_offset=1)

index = {"_class_name": "StableDiffusionPipeline", "requires_safety_checker": False}
index.update(safety_checker=[None, None], feature_extractor=[None, None])
for name, part in {"unet": unet, "vae": vae, "scheduler": scheduler}.items():
    part.save_config(f"sd15/{name}")
    index[name] = ["diffusers", type(part).__name__]
    if part is not scheduler:
        path = f"sd15/{name}/diffusion_pytorch_model.safetensors"
        blank_files.write_weights(path, part.state_dict(), "F32")
text.config.save_pretrained("sd15/text_encoder")
blank_files.write_weights("sd15/text_encoder/model.safetensors", text.state_dict(), "F32")
blank_files.write_clip_tokenizer("sd15/tokenizer")
index.update(text_encoder=["transformers", "CLIPTextModel"])
index.update(tokenizer=["transformers", "CLIPTokenizer"])
Path("sd15/model_index.json").write_text(json.dumps(index))
blank_files.write_images("images", [(512, 512)] * 4)
