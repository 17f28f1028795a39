"""Writes a Llama of zeros in llama.cpp's GGUF format, as a sparse file."""

import math
import struct

WIDTH, HIDDEN, HEADS = 2048, 5632, 16
UINT32, INT32, FLOAT32, STRING, ARRAY = 4, 5, 6, 8, 9
F32, F16 = 0, 1

# One token for each byte, after the three that every vocabulary has, and the kind of each.
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
KINDS = [2, 3, 3] + [6] * 256


def text(value):
    return struct.pack("<Q", len(value)) + value.encode()


def encoded(value):
    """A value's type and bytes."""
    if isinstance(value, str):
        return STRING, text(value)
    if isinstance(value, float):
        return FLOAT32, struct.pack("<f", value)
    if isinstance(value, int):
        return UINT32, struct.pack("<I", value)
    kind = INT32 if isinstance(value[0], int) else encoded(value[0])[0]
    return ARRAY, struct.pack("<IQ", kind, len(value)) + b"".join(encoded(x)[1] for x in value)


def shapes(layers):
    found = {
        "token_embd": [WIDTH, len(TOKENS)],
        "output": [WIDTH, len(TOKENS)],
        "output_norm": [WIDTH],
    }
    layer = {f"attn_{part}": [WIDTH, WIDTH] for part in ("q", "k", "v", "output")}
    layer.update(attn_norm=[WIDTH], ffn_norm=[WIDTH], ffn_down=[HIDDEN, WIDTH])
    layer.update(ffn_gate=[WIDTH, HIDDEN], ffn_up=[WIDTH, HIDDEN])
    found.update({f"blk.{n}.{name}": layer[name] for n in range(layers) for name in layer})
    return found


def write_llama(path, layers):
    """Each layer takes 98 MiB."""
    settings = {
        "general.architecture": "llama",
        "llama.block_count": layers,
        "llama.context_length": 2048,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": HIDDEN,
        "llama.attention.head_count": HEADS,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": TOKENS,
        "tokenizer.ggml.token_type": KINDS,
    }
    tensors = shapes(layers)
    header = struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(settings))
    for name, value in settings.items():
        kind, data = encoded(value)
        header += text(name) + struct.pack("<I", kind) + data
    end = 0
    for name, shape in tensors.items():
        kind, size = (F16, 2) if len(shape) > 1 else (F32, 4)
        header += text(f"{name}.weight") + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, kind, end
        )
        end += size * math.prod(shape)
    with open(path, "wb") as file:
        file.write(header)
        file.truncate(len(header) + -len(header) % 32 + end)
