"""Starts ComfyUI and has it draw two SDXL images: comfyui_workflow.py COMMAND..."""

import sys

from local_server import Server


def workflow(seed):
    sampling = {"seed": seed, "steps": 2, "cfg": 7, "denoise": 1}
    sampling.update(sampler_name="euler", scheduler="normal", latent_image=["canvas", 0])
    sampling.update(model=["load", 0], positive=["text", 0], negative=["text", 0])
    nodes = {
        "load": ("CheckpointLoaderSimple", {"ckpt_name": "sdxl.safetensors"}),
        "text": ("CLIPTextEncode", {"clip": ["load", 1], "text": "a lighthouse"}),
        "canvas": ("EmptyLatentImage", {"width": 1024, "height": 1024, "batch_size": 1}),
        "sample": ("KSampler", sampling),
        "decode": ("VAEDecode", {"vae": ["load", 2], "samples": ["sample", 0]}),
        "save": ("SaveImage", {"images": ["decode", 0], "filename_prefix": "drawn"}),
    }
    return {name: {"class_type": kind, "inputs": inputs} for name, (kind, inputs) in nodes.items()}


with Server([*sys.argv[1:], "--listen", "127.0.0.1"], ready="/system_stats") as server:
    for seed in (1, 2):
        ticket = server.ask("/prompt", {"prompt": workflow(seed)})["prompt_id"]
        if not server.wait_for(f"/history/{ticket}")[ticket]["status"]["completed"]:
            sys.exit("the workflow failed")
