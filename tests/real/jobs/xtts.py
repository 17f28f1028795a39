"""Runs an epoch of coqui's own XTTS fine-tune, on a full-size model with random weights."""

import contextlib
import os
import string
import wave
from pathlib import Path

import numpy as np
import tokenizers
import torch
from small_results import SmallResults
from TTS.demos.xtts_ft_demo.utils.gpt_train import train_gpt

RATE = 22050
SECONDS = 11  # The longest clips that it trains on.


def write_model_files(folder):
    """It downloads the published model unless these exist, and keeps what a checkpoint lacks."""
    folder.mkdir(parents=True, exist_ok=True)
    torch.save({"model": {}}, folder / "model.pth")
    torch.save({}, folder / "dvae.pth")
    torch.save(torch.ones(80), folder / "mel_stats.pth")
    special = ["[STOP]", "[UNK]", "[SPACE]", "[START]", "[en]"]
    tokens = [*special, *string.ascii_lowercase]
    tokens += [f"unused{number}" for number in range(len(tokens), 6681)]
    model = tokenizers.models.BPE(
        {token: n for n, token in enumerate(tokens)}, [], unk_token="[UNK]"
    )
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "vocab.json"))


def write_clips(name, count):
    rows = ["audio_file|text|speaker_name"]
    for number in range(count):
        tone = 8000 * np.sin(np.arange(SECONDS * RATE) * (number + 1) / 20)
        with wave.open(f"{name}{number}.wav", "wb") as clip:
            clip.setparams((1, 2, RATE, 0, "NONE", ""))
            clip.writeframes(tone.astype("<i2").tobytes())
        rows.append(f"{name}{number}.wav|{' '.join(['a steady tone'] * 10)}|speaker")
    table = Path(f"{name}.csv").resolve()
    table.write_text("\n".join(rows))
    return str(table)


if __name__ == "__main__":
    write_model_files(Path("run/training/XTTS_v2.0_original_model_files"))
    clips = {"train_csv": write_clips("train", 8), "eval_csv": write_clips("eval", 4)}
    with contextlib.nullcontext() if os.environ.get("TEST_ON_CARD") == "1" else SmallResults():
        train_gpt("en", num_epochs=1, batch_size=4, grad_acumm=1, output_path=os.getcwd(), **clips)
