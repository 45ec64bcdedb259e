"""Training loops for two ranks. Usage: loop_jobs.py JOB MANIFEST FOLDER

Each rank writes FOLDER/RANK.json, which has for each case the rows of every batch that its model got.
"""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset

import shardwave as sw

JOB, MANIFEST, FOLDER = sys.argv[1], sys.argv[2], Path(sys.argv[3])
seen = {}


def make(**options):
    size = {} if {"global_batch_size", "batch_seconds"} & options.keys() else {"batch_size": 3}
    return sw.Loader(MANIFEST, seconds=0.1, framework="torch", threads=1, **size, **options)


def rows_in(batches):
    return [batch["row"].tolist() for batch in batches]


def report(rank):
    (FOLDER / f"{rank}.json").write_text(json.dumps(seen))


class Batches(IterableDataset):
    """Takes a loader, or a function that makes one for each pass."""

    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        for batch in self.loader() if callable(self.loader) else self.loader:
            yield {"row": batch["row"]}


class Rows(Batches):
    def __iter__(self):
        for batch in super().__iter__():
            yield from ({"row": row} for row in batch["row"])


class SizedRows(Rows):
    def __len__(self):
        return len(self.loader) * 3


class RowsOfNotedLength(Rows):
    def __init__(self, loader):
        super().__init__(loader)
        self.length = len(loader) * 3

    def __len__(self):
        return self.length


def with_accelerate():
    from accelerate import Accelerator
    from accelerate.data_loader import prepare_data_loader

    early = make()
    accelerator = Accelerator(cpu=True)

    def two_epochs(dataset, batch_size=None, dispatch=True):
        loader = DataLoader(dataset, batch_size=batch_size)
        if dispatch:
            dealt = accelerator.prepare(loader)
        else:
            dealt = prepare_data_loader(loader, accelerator.device, dispatch_batches=False)
        return rows_in(dealt) + rows_in(dealt)

    bare = accelerator.prepare(make())
    seen["bare"] = rows_in(bare) + rows_in(bare)
    seen["batches"] = two_epochs(Batches(early))
    seen["global size"] = two_epochs(Batches(make(global_batch_size=6)))
    seen["own ranks"] = two_epochs(Batches(make(rank=accelerator.process_index, world_size=2)))
    seen["made in each pass"] = two_epochs(Batches(make))
    seen["rows"] = two_epochs(SizedRows(make()), 3)
    seen["not dispatched"] = two_epochs(Rows(make()), 3, dispatch=False)
    seen["not prepared"] = rows_in(DataLoader(Batches(make()), batch_size=None))
    seen["buckets"] = two_epochs(Batches(make(batch_seconds=0.3)))
    seen["one stream"] = two_epochs(RowsOfNotedLength(make(rank=0, world_size=1)), 3)
    if accelerator.is_main_process:
        seen["state"] = early.state_dict() == bare.state_dict()
    stopped = make()
    steps = [
        stopped.state_dict()["step"] for _ in accelerator.prepare(DataLoader(Rows(stopped), batch_size=3))
    ]
    seen["steps of states"] = steps
    for name, dataset, size in [
        ("noted length", RowsOfNotedLength(make()), 3),
        ("uneven", Batches(make(global_batch_size=5)), 1),
    ]:
        try:
            two_epochs(dataset, size, dispatch=False)
        except sw.UsageError as error:
            seen[name] = str(error)

    with_transformers()
    report(accelerator.process_index)
    accelerator.end_training()


def with_transformers():
    from transformers import Trainer, TrainingArguments

    class Model(torch.nn.Linear):
        def forward(self, row, **others):
            seen.setdefault(self.case if self.training else "trainer's evaluations", []).append(row.tolist())
            return {"loss": self.weight.sum()}

    class TrainerOfBareLoader(Trainer):
        def get_train_dataloader(self):
            return make()

    def train(case, checkpoint=None, kind=Trainer, **options):
        model = Model(1, 1, bias=False)
        model.case = case
        arguments = TrainingArguments(
            FOLDER / "run",
            use_cpu=True,
            num_train_epochs=2,
            per_device_train_batch_size=3,
            per_device_eval_batch_size=3,
            report_to=[],
            disable_tqdm=True,
            **options,
        )
        held_out = SizedRows(make(evaluate=True))
        trainer = kind(model, arguments, train_dataset=SizedRows(make()), eval_dataset=held_out)
        trainer.train(checkpoint and str(FOLDER / "run" / checkpoint))

    train("trainer", save_steps=2, eval_strategy="epoch")
    dist.barrier()
    train("trainer from step 4", "checkpoint-4", save_strategy="no")
    train("trainer from step 6", "checkpoint-6", save_strategy="no")
    train("bare from step 4", "checkpoint-4", TrainerOfBareLoader, save_strategy="no")


def spawned_rank(rank):
    plain, peeked, changed = make(), make(global_batch_size=6), make()
    next(iter(peeked))
    changed.skip_steps(1, 2)
    restarted = make(global_batch_size=6)
    restarted.skip_steps(2, 3)
    restarted.load_state_dict(peeked.state_dict())
    os.environ["WORLD_SIZE"] = "2"
    counted = make()
    dist.init_process_group("gloo", init_method=f"file://{FOLDER}/store", rank=rank, world_size=2)
    seen["length"] = len(plain)
    seen["plain"] = rows_in(plain) + rows_in(plain)
    seen["peeked"] = rows_in(peeked.next_endless() for _ in range(7))
    seen["changed"] = rows_in(changed)
    seen["restarted"] = rows_in(restarted)
    seen["counted"] = rows_in(counted)
    dist.destroy_process_group()
    seen["after the group"] = rows_in(counted)
    report(rank)


def with_spawn():
    torch.multiprocessing.spawn(spawned_rank, nprocs=2)


def with_lightning():
    """Lightning starts rank 1 by running this script again, so rank 0 makes its first loaders alone."""
    import lightning
    from lightning.pytorch.strategies import ModelParallelStrategy

    from shardwave.lightning import DataModule

    class Module(lightning.LightningModule):
        def __init__(self, case):
            super().__init__()
            self.case, self.weight = case, torch.nn.Parameter(torch.ones(1))

        def configure_model(self):
            pass

        def training_step(self, batch):
            seen.setdefault(self.case, []).append(batch["row"].tolist())
            return self.weight.sum()

        def validation_step(self, batch):
            seen.setdefault("validations", []).append(batch["row"].tolist())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    def fit(case, *data, strategy="ddp", checkpoint=None, **options):
        options.setdefault("enable_checkpointing", "callbacks" in options)
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(
            accelerator="cpu", devices=2, strategy=strategy, max_epochs=2, **quiet, **options
        )
        trainer.fit(Module(case), *data, ckpt_path=checkpoint)
        return trainer

    saver = lightning.pytorch.callbacks.ModelCheckpoint(FOLDER, "{step}", save_top_k=-1)
    fit("bare", make(), make(evaluate=True), callbacks=[saver])
    fit("resumed", make(), checkpoint=FOLDER / "step=4.ckpt")
    fit("module", DataModule(make))
    for case, data in [("peers", make()), ("peers of a module", DataModule(make))]:
        trainer = fit(
            case, data, strategy=ModelParallelStrategy(data_parallel_size=1, tensor_parallel_size=2)
        )
    report(trainer.global_rank)


if __name__ == "__main__":
    globals()[f"with_{JOB}"]()
