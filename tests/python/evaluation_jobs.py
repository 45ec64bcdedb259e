"""accelerate and Lightning on two ranks. Usage: evaluation_jobs.py FOLDER MANIFEST FRAMEWORK"""

import functools
import importlib
import sys
from pathlib import Path

import forked_ranks
import torch
from forked_ranks import note

import shardwave as sw

FOLDER, MANIFEST, FRAMEWORK = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
framework = importlib.import_module(FRAMEWORK)


def make(size, **options):
    return sw.Loader(MANIFEST, global_batch_size=size, seconds=0.1, threads=1, text_fields="lang", **options)


def with_accelerate():
    accelerator = framework.Accelerator(cpu=True)
    for size in (5, 11, 64):
        rows, texts, pairs, filtered = [], [], [], []
        for batch in accelerator.prepare(make(size, evaluate=True)):
            rows += accelerator.gather_for_metrics({"nested": [batch["row"]]})["nested"][0].tolist()
            texts += accelerator.gather_for_metrics(batch["lang"])
            pairs += zip(*accelerator.gather_for_metrics((batch["row"], batch["mask"])), strict=True)
            filtered += accelerator.gather_for_metrics(batch.without_padding()["row"].tolist())
        note(f"size {size}", {"rows": rows, "texts": texts, "pairs": pairs, "filtered": filtered})
    note("outside a loop", accelerator.gather_for_metrics(torch.tensor([accelerator.process_index])))

    loader = accelerator.prepare(make(5))
    rows = []
    for batch in loader:
        rows.append(accelerator.gather_for_metrics(batch["row"]))
        if batch.step == 1:
            accelerator.save_state(str(FOLDER / "state"))
    note("trained", rows)
    accelerator.end_training()


def with_lightning():
    from lightning_parts import Scorer, trainer_of

    for size in (2, 5, 11, 64):
        held_out = functools.partial(make, size, evaluate=True)
        data = sw.lightning.DataModule(test=held_out, predict=held_out)
        trainer, model = trainer_of(devices=2, strategy="ddp"), Scorer()
        (metrics,) = trainer.test(model, data, verbose=False)
        predicted = [row for rows in trainer.predict(model, data) for row in rows.tolist()]
        note(f"size {size}", {"metrics": metrics, "predicted": predicted, "steps": model.steps})


forked_ranks.run(globals()[f"with_{FRAMEWORK}"])
