"""Trains GPT-2 with transformers' Trainer, resuming if it can: gpt2_trainer.py STEPS"""

import sys
from pathlib import Path

import torch
import transformers

if __name__ == "__main__":
    transformers.set_seed(0)
    texts = [{"input_ids": row, "labels": row} for row in torch.randint(50257, (64, 1024))]
    settings = transformers.TrainingArguments(
        output_dir="out",
        max_steps=int(sys.argv[1]),
        per_device_train_batch_size=8,
        bf16=True,
        dataloader_num_workers=2,
        save_steps=3,
        save_total_limit=1,
        report_to="none",
    )
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config())
    steps = []

    class Counter(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            steps.append(state.global_step)

    trainer = transformers.Trainer(model, settings, train_dataset=texts, callbacks=[Counter])
    trainer.train(resume_from_checkpoint=any(Path("out").glob("checkpoint-*")))
    print("ran steps", steps)
