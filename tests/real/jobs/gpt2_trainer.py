"""Trains GPT-2 with transformers' Trainer, resuming if it can."""

import argparse
from pathlib import Path

import torch
import transformers

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", type=int)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--large", action="store_true", help="GPT-2 Large")
    parser.add_argument("--no-saving", action="store_true")
    args = parser.parse_args()
    transformers.set_seed(0)
    texts = [{"input_ids": row, "labels": row} for row in torch.randint(50257, (64, 1024))]
    settings = transformers.TrainingArguments(
        output_dir="out",
        max_steps=args.steps,
        per_device_train_batch_size=args.batch,
        bf16=True,
        dataloader_num_workers=2,
        save_strategy="no" if args.no_saving else "steps",
        save_steps=3,
        save_total_limit=1,
        report_to="none",
    )
    shape = {"n_layer": 36, "n_embd": 1280, "n_head": 20} if args.large else {}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**shape))
    steps = []

    class Counter(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            steps.append(state.global_step)

    trainer = transformers.Trainer(model, settings, train_dataset=texts, callbacks=[Counter])
    trainer.train(resume_from_checkpoint=any(Path("out").glob("checkpoint-*")))
    print("ran steps", steps)
