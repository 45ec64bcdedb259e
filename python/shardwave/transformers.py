"""The Trainers of transformers, which this module needs, with Loaders for datasets."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from transformers.trainer_utils import EvalLoopOutput, EvalPrediction, rotate_checkpoints

from . import _hf_checkpoints, _hf_settings
from ._batch import POSITION_KEYS, Batch
from ._errors import Error, UsageError, usage_error
from ._hf_batches import Batches, EvaluationBatches, Inputs, SizedInputs, TrainingBatches
from ._hf_checkpoints import last_checkpoint
from ._loader import Loader

__all__ = ["Seq2SeqTrainer", "Trainer", "last_checkpoint"]

_IGNORED_LABEL = -100
# The endings of the names of models whose labels are tokens, but whose loss is one for each row.
_ROW_LOSSES = ("ForCTC", "ForRNNT", "ForTDT")
_NAME_INPUT = 'name a column after its argument, as Mel(to="input_features") does, or pass a data_collator'
_GIVE_LABELS = 'return them from a Map, or give the loader class_fields="label"'


@contextlib.contextmanager
def _replaced(owner: object, **values: Any) -> Iterator[None]:
    before = {name: vars(owner)[name] for name in values if name in vars(owner)}
    vars(owner).update(values)
    try:
        yield
    finally:
        for name in values:
            del vars(owner)[name]
        vars(owner).update(before)


class _BatchLoss(NamedTuple):
    """The evaluation loop repeats a loss by the batch size of its arguments, which is not the loader's."""

    value: torch.Tensor
    rows: int

    def repeat(self, _: int) -> torch.Tensor:
        return self.value.repeat(self.rows)


class Trainer(transformers.Trainer):
    """Takes a Loader wherever its base takes a dataset. docs/frameworks.md describes it."""

    def __init__(
        self, model: Any = None, args: Any = None, data_collator: Any = None, *others: Any, **named: Any
    ) -> None:
        if not all(
            hasattr(transformers.Trainer, name)
            for name in ("get_resumed_dataloader", "loss_is_scaled_for_ga")
        ):
            raise usage_error(
                f"the Trainer of transformers {transformers.__version__} lacks hooks that this one needs",
                "install transformers 5.27 or later",
            )
        super().__init__(model, args, data_collator, *others, **named)
        self._default_collator = self.data_collator if data_collator is None else None
        # The row of each result of the last evaluate() or predict(), and its source in a mixture.
        self.evaluated_rows = self.evaluated_sources = np.zeros(0, np.int64)
        self._notes: set[str] = set()
        self._batch_items: list[str] = []
        self._checkpoint: str | None = None
        self._has_loaded_rng = False
        # The optimizer's step for which batches were last taken, and how many the loader had given before.
        self._fetch: tuple[int, int] | None = None
        self._count_in_update: float = 0

    def loss_count(self, inputs: Mapping[str, Any], rows: int) -> float:
        """How many things the loss of these inputs is a mean over. Override it for other losses."""
        labels = inputs.get("shift_labels", inputs.get("labels"))
        if not isinstance(labels, torch.Tensor) or labels.is_floating_point() or self._has_row_loss():
            return rows
        if self._loss_shifts_labels and "shift_labels" not in inputs and labels.ndim > 1:
            labels = labels[..., 1:]
        return int(labels.ne(_IGNORED_LABEL).sum())

    def _has_row_loss(self) -> bool:
        model = self.accelerator.unwrap_model(self.model)
        model = (
            model.get_base_model()
            if hasattr(model, "peft_config") and hasattr(model, "get_base_model")
            else model
        )
        return self.compute_loss_func is None and any(
            kind.__name__.endswith(_ROW_LOSSES) for kind in type(model).__mro__
        )

    def _sums_loss(self) -> bool:
        config = getattr(self.model, "config", None)
        return self._has_row_loss() and getattr(config, "ctc_loss_reduction", None) == "sum"

    def _inputs_of(self, batch: Batch, is_evaluation: bool = False) -> Inputs:
        self._set_signature_columns_if_needed()
        taken: set[str] = set(self._signature_columns or ())
        given, self._batch_items = dict(batch), list(batch)
        collator = self.data_collator
        if collator in (None, self._default_collator, transformers.default_data_collator):
            # The mask of slots is not the one that a model means by that name.
            inputs = {name: value for name, value in given.items() if not (is_evaluation and name == "mask")}
            for name in ("label", "label_ids"):
                if name in inputs and "labels" in taken and "labels" not in inputs:
                    inputs["labels"] = inputs.pop(name)
            given |= {"labels": inputs.get("labels")}
        elif type(collator).__module__.startswith("transformers."):
            raise usage_error(
                f"{type(collator).__name__} joins rows, but a Loader's are joined and padded already",
                "leave it out, or pass a function from a batch to the model's inputs",
            )
        else:
            inputs = dict(collator(batch))  # type: ignore[arg-type]
        kept = {}
        for name, value in inputs.items():
            is_the_loaders = name in given and given[name] is value
            if (
                is_the_loaders
                and name not in taken
                and (self.args.remove_unused_columns or name in POSITION_KEYS)
            ):
                continue
            kept[name] = torch.from_numpy(value) if isinstance(value, np.ndarray) else value
            # Number fields are float64, which a model of another type cannot take.
            if is_the_loaders and getattr(kept[name], "dtype", None) == torch.float64:
                kept[name] = kept[name].to(next(self.model.parameters()).dtype)  # type: ignore[union-attr]
        if not kept.keys() - {"labels"}:
            raise self._mismatch(
                "the model's forward takes none of the batch's items as an input", _NAME_INPUT
            )
        return kept

    def _mismatch(self, finding: str, remedy: str) -> UsageError:
        # The base adds the names of labels, whether or not forward has them.
        named: list[str] = self._signature_columns or []
        taken = dict.fromkeys(name for name in named if name not in ("label", "label_ids", "kwargs"))
        items = ", ".join(self._batch_items)
        return usage_error(
            f"{finding}: the batch has {items}, and forward() takes {', '.join(taken)}", remedy
        )

    @contextlib.contextmanager
    def _explaining(self, inputs: Inputs, needs_labels: bool) -> Iterator[None]:
        """Waits for the model to fail, since some do without their main input or without labels."""
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            if isinstance(error, Error):
                raise
            main = getattr(self.model, "main_input_name", None)
            failure = f"the model failed ({type(error).__name__}: {error})"
            if main in (self._signature_columns or ()) and main not in inputs:
                raise self._mismatch(f"{failure} and got no {main}", _NAME_INPUT) from error
            if needs_labels and self.label_names and inputs.keys().isdisjoint(self.label_names):
                raise self._mismatch(f"{failure} and got no {self.label_names[0]}", _GIVE_LABELS) from error
            raise

    def train(self, resume_from_checkpoint: Any = None, *others: Any, **named: Any) -> Any:
        loader = self.train_dataset
        if not isinstance(loader, Loader):
            return super().train(resume_from_checkpoint, *others, **named)
        _hf_settings.check_training(self, loader)
        if resume_from_checkpoint is True:
            resume_from_checkpoint = last_checkpoint(str(self.args.output_dir))
            if resume_from_checkpoint is None:
                raise usage_error(
                    f"{self.args.output_dir} has no whole checkpoint",
                    "pass shardwave.transformers.last_checkpoint(output_dir), which is None for a new run",
                )
        self._checkpoint = str(resume_from_checkpoint) if resume_from_checkpoint else None
        self._fetch, self._has_loaded_rng = None, False
        if self._checkpoint:
            loader._restore(_hf_checkpoints.loader_state(Path(self._checkpoint)))
        else:
            # A look at a batch, or an earlier trial, must not shift this run.
            loader._go_to(loader._origin)
        if self.model_wrapped is self.model and not (self.is_fsdp_enabled or self.is_deepspeed_enabled):
            # After an evaluate(), accelerate would leave out DDP, and each rank would train on its own.
            vars(self.model).pop("_is_accelerate_prepared", None)
        return super().train(self._checkpoint, *others, **named)

    def get_train_dataloader(self) -> Any:
        if isinstance(self.train_dataset, Loader):
            return TrainingBatches(self.train_dataset, self._inputs_of)
        return super().get_train_dataloader()

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, TrainingBatches):
            return super().get_resumed_dataloader(dataloader, num_batches)
        # The base does this after the first batches are collated, too late for a collator that draws.
        self._load_rng_state(self._checkpoint)
        self._has_loaded_rng = True
        return dataloader

    def _load_rng_state(self, checkpoint: str | None) -> None:
        if not self._has_loaded_rng:
            super()._load_rng_state(checkpoint)
        self._has_loaded_rng = False

    def num_examples(self, dataloader: Any) -> int:
        if isinstance(dataloader, Batches):
            return round(len(dataloader) * dataloader.rows_in_step())
        return super().num_examples(dataloader)

    def get_total_train_batch_size(self, args: Any) -> int:
        if not isinstance(self.train_dataset, Loader):
            return super().get_total_train_batch_size(args)
        rows: float = self.get_train_dataloader().rows_in_step() * args.gradient_accumulation_steps
        return round(rows)

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: torch.device) -> Any:
        if not isinstance(self.train_dataset, Loader):
            return super().get_batch_samples(epoch_iterator, num_batches, device)
        self._fetch = (self.state.global_step, self.train_dataset._ranked.taken)
        with _replaced(self.args, average_tokens_across_devices=False):
            batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        count = sum(self.loss_count(inputs, inputs.rows) for inputs in batches)
        if self.args.average_tokens_across_devices and self.args.world_size > 1:
            counts = self.accelerator.gather(torch.tensor([count], dtype=torch.float64, device=device))
            count = counts.mean().item()  # DDP takes the mean of the ranks' gradients too.
        self._count_in_update = count
        return batches, None

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        """Has the model take the mean over its own batch, and weights that by the batch's part in the update.

        Many speech models accept num_items_in_batch and ignore it, so a count over all ranks would not do.
        """
        if not isinstance(inputs, SizedInputs):
            return super().training_step(model, inputs, num_items_in_batch)
        count = self.loss_count(inputs, inputs.rows)
        divisor = self._count_in_update / count if count else math.inf
        if self._sums_loss():
            divisor = 1 / self.args.world_size
        with (
            _replaced(self.args, average_tokens_across_devices=False),
            _replaced(self, loss_is_scaled_for_ga=False, current_gradient_accumulation_steps=divisor),
            self._explaining(inputs, needs_labels=True),
        ):
            items: Any = self._get_num_items_in_batch([inputs], self.args.device)
            loss = super().training_step(model, dict(inputs), None if items is None else items.clamp(min=1))
        return loss if count else torch.zeros_like(loss)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        loader, args = self.train_dataset, self.args
        if not isinstance(loader, Loader):
            super()._save_checkpoint(model, trial)
            return
        run = self._get_output_dir(trial)
        folder = Path(run, f"checkpoint-{self.state.global_step}")
        if args.should_save:
            _hf_checkpoints.unseal(folder)
        self.accelerator.wait_for_everyone()
        # Older checkpoints have to last until this one is whole.
        with _replaced(args, save_total_limit=None, push_to_hub=False):
            super()._save_checkpoint(model, trial)
        self.accelerator.wait_for_everyone()
        if args.should_save:
            # A signal may ask for a checkpoint when batches are taken but not yet learnt from.
            step, taken = self._fetch or (None, None)
            state = loader.state_dict(taken if step == self.state.global_step else None)
            _hf_checkpoints.seal(folder, state, not args.save_only_model, args.process_index)
        if args.push_to_hub:
            self._push_from_checkpoint(str(folder))
        if args.should_save:
            rotate_checkpoints(run, args.save_total_limit, self.state.best_model_checkpoint, use_mtime=True)
        self.accelerator.wait_for_everyone()

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        data: Any = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(data, str):
            data = self.eval_dataset[data]  # type: ignore[index]
        if isinstance(data, Loader):
            return self.get_test_dataloader(data)
        return super().get_eval_dataloader(eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Loader):
            return super().get_test_dataloader(test_dataset)
        _hf_settings.check_evaluation(self, test_dataset)
        return EvaluationBatches(test_dataset, lambda batch: self._inputs_of(batch, True), self.accelerator)

    def evaluation_loop(
        self,
        dataloader: Any,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        arguments = (dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        if not isinstance(dataloader, EvaluationBatches):
            return super().evaluation_loop(*arguments)
        predict = self.prediction_step
        measure: Any = self.compute_metrics
        totals = torch.zeros(2, dtype=torch.float64, device=self.args.device)

        def predict_and_count(model: Any, inputs: SizedInputs, *others: Any, **named: Any) -> Any:
            count = self.loss_count(inputs, inputs.rows)
            with self._explaining(inputs, needs_labels=False):
                loss, logits, labels = predict(model, dict(inputs), *others, **named)
            if loss is None:
                return None, logits, labels
            if self._sums_loss():
                loss = loss / count
            if count and not dataloader.is_standing_in:
                totals[0] += loss.double() * count
                totals[1] += count
            return _BatchLoss(loss, inputs.rows), logits, labels

        def in_order(results: Any) -> Any:
            return dataloader.in_order(results) if self.args.eval_do_concat_batches else results

        def note_places() -> None:
            places = sorted(dataloader.places) if self.args.eval_do_concat_batches else dataloader.places
            self.evaluated_sources, self.evaluated_rows = np.array(places, np.int64).reshape(-1, 2).T

        def measure_in_order(given: EvalPrediction) -> Any:
            note_places()
            return measure(
                EvalPrediction(*in_order((given.predictions, given.label_ids, given.inputs, given.losses)))
            )

        is_whole = measure is not None and not self.args.batch_eval_metrics
        with (
            _replaced(self.args, average_tokens_across_devices=False),
            _replaced(
                self,
                gather_function=dataloader.gather,
                prediction_step=predict_and_count,
                compute_metrics=measure_in_order if is_whole else measure,
            ),
        ):
            output = super().evaluation_loop(*arguments)
        note_places()
        total, count = self.accelerator.gather(totals[None]).sum(0).tolist()
        metrics = dict(output.metrics or {})
        if count:
            metrics[f"{metric_key_prefix}_loss"] = total / count
        return EvalLoopOutput(
            in_order(output.predictions), in_order(output.label_ids), metrics, len(dataloader.places)
        )


class Seq2SeqTrainer(Trainer, transformers.Seq2SeqTrainer):
    """The same for models that generate, such as Whisper."""

    def evaluate(
        self,
        eval_dataset: Any = None,
        ignore_keys: Any = None,
        metric_key_prefix: str = "eval",
        **gen_kwargs: Any,
    ) -> dict[str, float]:
        sets = self.eval_dataset if eval_dataset is None else eval_dataset
        if not isinstance(sets, dict):
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix, **gen_kwargs)
        # The base would forget gen_kwargs on its way to each set.
        metrics: dict[str, float] = {}
        for name, data in sets.items():
            chosen = name if eval_dataset is None else data
            metrics |= self.evaluate(chosen, ignore_keys, f"{metric_key_prefix}_{name}", **gen_kwargs)
        return metrics
