"""shardwave's transformers Trainer on one, two and three ranks. Usage: trainer_jobs.py FOLDER MANIFEST"""

import os
import sys
from pathlib import Path

import forked_ranks
import torch
import transformers
from tiny_whisper import tiny_whisper
from trainer_parts import Tagger, loader_of, tokens_of, trainer_of, weights_of

import shardwave as sw
from shardwave.transformers import Seq2SeqTrainer

FOLDER, MANIFEST = Path(sys.argv[1]), sys.argv[2]


def world():
    return int(os.environ.get("WORLD_SIZE", 1))


def note(case, value):
    forked_ranks.note(f"{case} on {world()}", value)


def make(**options):
    return loader_of(MANIFEST, **options)


def train():
    options = {"gradient_accumulation_steps": 3, "num_train_epochs": 2, "save_steps": 1}
    trainer = trainer_of(FOLDER / f"run{world()}", make(), make(evaluate=True), **options)
    trainer.evaluate()
    trainer.train()
    note("trained", weights_of(trainer.model))
    for step in (1, 2):
        loader = make()
        trainer = trainer_of(FOLDER / "resumed", loader, **options, save_strategy="no")
        trainer.train(str(FOLDER / "run2" / f"checkpoint-{step}"))
        note(f"resumed from {step}", {"weights": weights_of(trainer.model), "taken": loader._ranked.taken})


def train_ctc():
    def collate(batch):
        return {"input_values": torch.as_tensor(batch["audio"][:, 0]), "labels": batch["labels"]}

    for reduction in ("mean", "sum"):
        config = transformers.Wav2Vec2Config(
            vocab_size=8,
            hidden_size=8,
            num_hidden_layers=0,
            conv_dim=[4],
            conv_stride=[40],
            conv_kernel=[40],
            num_conv_pos_embeddings=2,
            num_conv_pos_embedding_groups=1,
            ctc_loss_reduction=reduction,
        )
        config.update({"hidden_dropout": 0.0, "final_dropout": 0.0, "apply_spec_augment": False})
        torch.manual_seed(0)
        model = transformers.Wav2Vec2ForCTC(config)
        options = {"max_steps": 2, "learning_rate": 0.001, "save_strategy": "no"}
        trainer = trainer_of(FOLDER / "ctc", make(), make(evaluate=True), model, collate, **options)
        trainer.train()
        note(f"ctc {reduction}", [trainer.evaluate()["eval_loss"], *weights_of(model.lm_head)])


def evaluate():
    sets = {
        "uneven": make(evaluate=True),
        "empty": make(evaluate=True, global_batch_size=11),
        "tiny": make(evaluate=True, global_batch_size=64),
        "buckets": make(
            evaluate=True,
            global_batch_size=None,
            seconds=None,
            global_batch_seconds=1.6,
            batch_multiple=3,
            bucket_padding=0.03,
        ),
    }
    trainer = trainer_of(FOLDER / "eval", None, sets, include_for_metrics=["loss"])
    trainer.compute_metrics = lambda given: {
        "rows": given.predictions[1].tolist(),
        "losses": len(given.losses),
    }
    note("metrics", trainer.evaluate())
    for name, loader in sets.items():
        output = trainer.predict(loader)
        note(f"predicted {name}", [output.predictions[1], output.label_ids, trainer.evaluated_rows])

    rows = []

    def measure(given, compute_result):
        rows.extend(given.predictions[1].tolist())
        return {"rows": rows} if compute_result else None

    trainer = trainer_of(FOLDER / "eval", None, sets["empty"], Tagger(), batch_eval_metrics=True)
    trainer.compute_metrics = measure
    note("batch metrics", trainer.evaluate()["eval_rows"])


def generate():
    transforms = [sw.transforms.Mel("whisper", to="input_features", pad_seconds=0.1)]
    transforms.append(sw.transforms.Map(tokens_of, processes=0))
    args = transformers.Seq2SeqTrainingArguments(
        FOLDER / "generate",
        use_cpu=True,
        predict_with_generate=True,
        disable_tqdm=True,
        max_steps=2,
        gradient_accumulation_steps=2,
        optim="sgd",
        learning_rate=0.1,
        max_grad_norm=0,
        save_strategy="no",
    )
    held_out = make(evaluate=True, global_batch_size=11, transforms=transforms)
    trainer = Seq2SeqTrainer(tiny_whisper(frames=10), args, train_dataset=make(transforms=transforms))
    trainer.train()
    output = trainer.predict(held_out, language="en")
    note("generated", {"tokens": output.predictions, "loss": output.metrics["test_loss"]})
    trainer.compute_metrics = lambda given: {"width": given.predictions.shape[1]}
    note("width", trainer.evaluate({"a": held_out}, language="en", max_new_tokens=20)["eval_a_width"])


def everything():
    train()
    evaluate()
    train_ctc()
    generate()


transformers.Wav2Vec2ForCTC  # noqa: B018 (It is imported once, before the forks.)
forked_ranks.run(everything, 2)
forked_ranks.run(everything, 1)
forked_ranks.run(lambda: (train(), evaluate()), 3)
