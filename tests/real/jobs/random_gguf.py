"""Writes a small Llama with seeded random weights: random_gguf.py FILE"""

import sys

import gguf
import numpy

LAYERS, WIDTH, HIDDEN, WORDS = 4, 512, 1024, 765
random = numpy.random.default_rng(0)
tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
kinds = [gguf.TokenType.UNKNOWN, *[gguf.TokenType.CONTROL] * 2, *[gguf.TokenType.BYTE] * 256]
tokens += [f"\N{LOWER ONE EIGHTH BLOCK}word{i}" for i in range(WORDS)]
kinds += [gguf.TokenType.NORMAL] * WORDS

model = gguf.GGUFWriter(sys.argv[1], "llama")
model.add_context_length(256)
model.add_embedding_length(WIDTH)
model.add_block_count(LAYERS)
model.add_feed_forward_length(HIDDEN)
model.add_head_count(8)
model.add_layer_norm_rms_eps(1e-5)
model.add_tokenizer_model("llama")
model.add_token_list(tokens)
model.add_token_scores([0.0] * len(tokens))
model.add_token_types(kinds)

matrices = {"token_embd": (len(tokens), WIDTH), "output": (len(tokens), WIDTH)}
norms = ["output_norm"]
for block in (f"blk.{layer}" for layer in range(LAYERS)):
    matrices |= {f"{block}.attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")}
    matrices |= {f"{block}.ffn_{name}": (HIDDEN, WIDTH) for name in ("gate", "up")}
    matrices[f"{block}.ffn_down"] = (WIDTH, HIDDEN)
    norms += [f"{block}.attn_norm", f"{block}.ffn_norm"]
for name, shape in matrices.items():
    model.add_tensor(f"{name}.weight", random.standard_normal(shape, "float32") / 20)
for name in norms:
    model.add_tensor(f"{name}.weight", numpy.ones(WIDTH, "float32"))
model.write_header_to_file()
model.write_kv_data_to_file()
model.write_tensors_to_file()
model.close()
