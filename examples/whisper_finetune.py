"""Fine-tunes Whisper with the transformers Trainer, and prints its word error on held-out rows.

torchrun --nproc-per-node 2 examples/whisper_finetune.py speech/ noises/ rirs/ runs/whisper

speech/ has Parquet files of the splits train and test, with the columns audio and text. Run it again, and it
resumes from its last whole checkpoint.
"""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import shardwave
from shardwave import transforms as T
from shardwave.transformers import Seq2SeqTrainer, last_checkpoint


def make_loaders(args: argparse.Namespace, tokenizer: Any) -> list[shardwave.Loader]:
    # data: begin
    def tokenize(row: dict[str, Any]) -> dict[str, Any]:
        return {"labels": tokenizer(row["text"]).input_ids[1:]}  # The model adds the first token itself.

    transforms = [
        T.Reverb(args.rirs, probability=0.5),
        T.Noise(args.noises, snr_db=(10, 20), probability=0.5),
        T.Mel("whisper", to="input_features"),
        T.Map(tokenize),
    ]
    options: dict[str, Any] = {"columns": ["audio", "text"], "channels": 1, "max_seconds": 30}
    options |= {"global_batch_seconds": args.batch_seconds, "batch_multiple": args.most_ranks}
    train = shardwave.Loader(args.speech, split="train", transforms=transforms, **options)
    held_out = shardwave.Loader(args.speech, split="test", evaluate=True, transforms=transforms, **options)
    # data: end
    return [train, held_out]


def word_errors(heard: list[str], said: list[str]) -> int:
    """The fewest words to change, add and remove."""
    costs = list(range(len(said) + 1))
    for word in heard:
        before, costs = costs, [costs[0] + 1]
        for place, truth in enumerate(said):
            costs.append(min(before[place] + (word != truth), before[place + 1] + 1, costs[place] + 1))
    return costs[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("speech", "noises", "rirs", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="openai/whisper-tiny")
    parser.add_argument("--language", default="en")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--learning-rate", type=float, default=3e-5)
    parser.add_argument("--batch-seconds", type=float, default=200)
    parser.add_argument("--most-ranks", type=int, default=2, help="the most ranks that the run may have")
    parser.add_argument("--max-tokens", type=int, default=225)
    parser.add_argument("--checkpoint-every", type=int, default=100)
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    tokenizer.set_prefix_tokens(language=args.language, task="transcribe")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(args.model)
    generation: Any = model.generation_config
    generation.update(language=args.language, task="transcribe", forced_decoder_ids=None)

    def words_of(tokens: Any) -> list[list[str]]:
        padded = np.where(tokens < 0, tokenizer.eos_token_id, tokens)
        texts = tokenizer.batch_decode(padded, skip_special_tokens=True)
        return [re.findall(r"[\w']+", text.lower()) for text in texts]

    def measure(results: transformers.EvalPrediction) -> dict[str, float]:
        heard, said = words_of(results.predictions), words_of(results.label_ids)
        return {"wer": sum(map(word_errors, heard, said)) / sum(map(len, said)), "rows": len(said)}

    settings = transformers.Seq2SeqTrainingArguments(
        str(args.run),
        max_steps=args.steps,
        learning_rate=args.learning_rate,
        save_steps=args.checkpoint_every,
        save_total_limit=2,
        predict_with_generate=True,
        generation_max_length=args.max_tokens,
        use_cpu=not torch.cuda.is_available(),
    )
    train, held_out = make_loaders(args, tokenizer)
    trainer = Seq2SeqTrainer(
        model, settings, train_dataset=train, eval_dataset=held_out, compute_metrics=measure
    )

    def report(when: str) -> None:
        metrics = trainer.evaluate()
        trainer.accelerator.print(
            f"word error {when}: {metrics['eval_wer']:.1%} on {metrics['eval_rows']} rows"
        )

    checkpoint = last_checkpoint(args.run)
    if checkpoint is None:
        report("before")
    trainer.train(checkpoint)
    report("after")
    trainer.save_model(str(args.run / "final"))
    trainer.accelerator.end_training()


if __name__ == "__main__":
    main()
