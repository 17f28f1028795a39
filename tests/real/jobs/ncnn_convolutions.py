"""Runs a seeded network of convolutions with ncnn on Vulkan, and prints a hash of its output."""

import hashlib
import sys
import tempfile
from pathlib import Path

import ncnn
import numpy

LAYERS, CHANNELS, SIDE = 3, 16, 384
WEIGHTS = CHANNELS * CHANNELS
random = numpy.random.default_rng(0)

lines = ["7767517", f"{LAYERS + 1} {LAYERS + 1}", "Input input 0 1 blob0"]
lines += [
    f"Convolution layer{i} 1 1 blob{i} blob{i + 1} 0={CHANNELS} 1=1 6={WEIGHTS}"
    for i in range(LAYERS)
]
# Four zero bytes before a layer's weights say that they are plain floats.
weights = [bytes(4) + (random.random(WEIGHTS, "float32") / 8).tobytes() for _ in range(LAYERS)]
picture = random.random((CHANNELS, SIDE, SIDE), "float32")

with tempfile.TemporaryDirectory() as folder, ncnn.Net() as net:
    Path(folder, "param").write_text("\n".join(lines) + "\n")
    Path(folder, "bin").write_bytes(b"".join(weights))
    net.opt.use_vulkan_compute = True
    if net.load_param(f"{folder}/param") or net.load_model(f"{folder}/bin"):
        sys.exit("ncnn could not load the network")
    with net.create_extractor() as extractor:
        extractor.input("blob0", ncnn.Mat(picture))
        failed, output = extractor.extract(f"blob{LAYERS}")
        if failed or not numpy.array(output).any():
            sys.exit("ncnn could not run the network")
        print(hashlib.sha256(numpy.array(output).tobytes()).hexdigest())
