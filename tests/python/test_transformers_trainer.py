import shutil

import numpy as np
import pytest
import torch
import transformers
from forked_ranks import results_of
from trainer_parts import Tagger, loader_of, tokens_of, trainer_of, weights_of

import shardwave as sw
from shardwave.transformers import last_checkpoint

ROWS = list(range(23))


@pytest.fixture(scope="module")
def seen(manifest, tmp_path_factory):
    return results_of("trainer_jobs.py", tmp_path_factory.mktemp("trainer"), manifest)


def mean_loss(model, batches):
    """Over all tokens of the batches."""
    total = count = 0
    for batch in batches:
        part = batch.without_padding().cpu()
        tokens = (part["labels"] != -100).sum()
        total, count = (
            total + model(part["audio"], part["row"], part["labels"])["loss"] * tokens,
            count + tokens,
        )
    return total / count


@pytest.fixture(scope="module")
def expected_weights(manifest):
    model, loader = Tagger(), loader_of(manifest)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    # An epoch has four batches, so its second update has only one.
    for batches in (3, 1, 3, 1):
        mean_loss(model, [loader.next_endless() for _ in range(batches)]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return weights_of(model)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_each_update_is_of_the_mean_over_all_tokens(seen, expected_weights, ranks):
    np.testing.assert_allclose(seen[f"trained on {ranks}"], [expected_weights] * ranks, atol=1e-6)


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize(("step", "batches_left"), [(1, 5), (2, 4)])
def test_a_run_of_two_ranks_resumes_at_once_on_any_number(seen, expected_weights, ranks, step, batches_left):
    for rank in seen[f"resumed from {step} on {ranks}"]:
        np.testing.assert_allclose(rank["weights"], expected_weights, atol=1e-6)
        assert rank["taken"] == batches_left


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_ctc_losses_do_not_depend_on_the_ranks(seen, reduction):
    np.testing.assert_allclose(
        seen[f"ctc {reduction} on 2"], seen[f"ctc {reduction} on 1"] * 2, rtol=1e-5, atol=1e-6
    )


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("name", ["uneven", "empty", "tiny", "buckets"])
def test_each_row_is_evaluated_and_predicted_once_in_order(seen, manifest, ranks, name):
    options = {"seconds": None} if name == "buckets" else {}
    loss = mean_loss(Tagger(), loader_of(manifest, evaluate=True, **options)).item()
    for metrics in seen[f"metrics on {ranks}"]:
        assert (metrics[f"eval_{name}_rows"], metrics[f"eval_{name}_losses"]) == (ROWS, len(ROWS))
        assert metrics[f"eval_{name}_loss"] == pytest.approx(loss, rel=1e-6)
    for rows, labels, named in seen[f"predicted {name} on {ranks}"]:
        assert rows == named == ROWS
        assert [[token for token in row if token != -100] for row in labels] == [
            tokens_of({"row": row})["labels"] for row in ROWS
        ]


def test_metrics_may_be_summed_batch_by_batch(seen):
    assert seen["batch metrics on 3"] == [ROWS] * 3


def test_whisper_learns_and_generates_the_same_on_one_rank_and_two(seen):
    (alone,) = seen["generated on 1"]
    assert len(alone["tokens"]) == len(ROWS)
    for rank in seen["generated on 2"]:
        assert rank["tokens"] == alone["tokens"]
        assert rank["loss"] == pytest.approx(alone["loss"], rel=1e-5)
    assert min(seen["width on 2"]) >= 20


def test_a_loss_function_that_divides_by_the_items_gives_the_same_updates(
    manifest, tmp_path, expected_weights
):
    class WithoutLoss(Tagger):
        def forward(self, audio, row, labels=None):
            return {"logits": self.linear(audio[:, 0, :16].unflatten(1, (4, 4)))}

    def loss_of(outputs, labels, num_items_in_batch):
        logits = outputs["logits"][:, : labels.shape[1]].transpose(1, 2)
        return torch.nn.functional.cross_entropy(logits, labels, reduction="sum") / num_items_in_batch

    options = {"gradient_accumulation_steps": 3, "num_train_epochs": 2}
    trainer = trainer_of(tmp_path, loader_of(manifest), model=WithoutLoss(), **options)
    trainer.compute_loss_func = loss_of
    trainer.train()
    np.testing.assert_allclose(weights_of(trainer.model), expected_weights, atol=1e-6)


def test_a_label_is_renamed_and_numbers_take_the_models_type(manifest, tmp_path):
    class Regressor(torch.nn.Linear):
        def forward(self, snr, labels):
            scores = super().forward(snr[:, None])
            return {"loss": torch.nn.functional.cross_entropy(scores, labels), "scores": scores}

    label = sw.transforms.Map(lambda row: {"label": row["row"] % 2}, processes=0)
    loader = loader_of(manifest, evaluate=True, number_fields="snr", transforms=[label])
    output = trainer_of(tmp_path, None, model=Regressor(1, 2)).predict(loader)
    assert (output.predictions.dtype, output.label_ids.tolist()) == (np.float32, [row % 2 for row in ROWS])


def noisy(batch):
    return {**batch, "audio": torch.as_tensor(batch["audio"]) + torch.rand(1)}


@pytest.mark.parametrize("options", [{"framework": "torch"}, {"endless": True}])
def test_a_torn_checkpoint_is_passed_over_or_refused(manifest, tmp_path, options):
    def train(checkpoint=None):
        settings = {"max_steps": 6, "save_steps": 1, "optim": "adamw_torch"}
        trainer = trainer_of(tmp_path, loader_of(manifest, **options), collator=noisy, **settings)
        trainer.train(checkpoint)
        return weights_of(trainer.model)

    assert last_checkpoint(tmp_path) is None
    with pytest.raises(sw.UsageError, match="no whole checkpoint"):
        train(True)
    whole = train()
    (tmp_path / "checkpoint-6" / "shardwave_loader.json").unlink()
    (tmp_path / "checkpoint-5" / "optimizer.pt").unlink()
    (tmp_path / "checkpoint-4" / "rng_state.pth").write_bytes(b"")
    for step in (4, 5, 6):
        with pytest.raises(sw.UsageError, match="not a whole checkpoint"):
            train(tmp_path / f"checkpoint-{step}")
    assert last_checkpoint(tmp_path) == str(tmp_path / "checkpoint-3")
    assert train(True) == whole
    assert last_checkpoint(tmp_path) == str(tmp_path / "checkpoint-6")


def test_an_old_checkpoint_goes_only_when_the_new_one_is_whole(manifest, tmp_path, monkeypatch):
    whole_ones, remove = [], shutil.rmtree
    monkeypatch.setattr(
        shutil,
        "rmtree",
        lambda *given, **named: (remove(*given, **named), whole_ones.append(last_checkpoint(tmp_path))),
    )
    trainer_of(tmp_path, loader_of(manifest), max_steps=3, save_steps=1, save_total_limit=1).train()
    assert whole_ones == [str(tmp_path / f"checkpoint-{step}") for step in (2, 3)]


def test_a_checkpoint_within_an_update_does_not_count_its_batches(manifest, tmp_path):
    class Signalled(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **others):
            if state.global_step == 1:
                whole._save_checkpoint(whole.model, None)

    options = {"max_steps": 3, "gradient_accumulation_steps": 2, "save_strategy": "no"}
    whole, resumed = (trainer_of(tmp_path, loader_of(manifest), **options) for _ in range(2))
    whole.add_callback(Signalled)
    whole.train()
    resumed.train(True)
    assert weights_of(resumed.model) == weights_of(whole.model)


def test_other_transforms_are_refused_unless_they_are_allowed(manifest, tmp_path):
    trainer_of(tmp_path, loader_of(manifest), max_steps=1).train()
    loader = loader_of(manifest, transforms=[sw.transforms.Map(tokens_of, processes=0, version="2")])
    with pytest.raises(sw.UsageError, match="new_transforms"):
        trainer_of(tmp_path, loader, max_steps=2).train(True)
    loader.allow_changes(new_transforms=True)
    trainer_of(tmp_path, loader, max_steps=2).train(True)
    assert loader.step == 2


def test_a_checkpoint_without_the_optimizer_is_refused(manifest, tmp_path):
    trainer = trainer_of(tmp_path, loader_of(manifest), max_steps=1, save_only_model=True)
    trainer.train()
    with pytest.raises(sw.UsageError, match="save_only_model"):
        trainer.train(True)


@pytest.mark.parametrize(
    ("data", "settings", "remedy"),
    [
        ({"evaluate": True}, {}, "leave out evaluate"),
        ({"rank": 0, "world_size": 2}, {}, "leave out the loader's rank"),
        ({}, {"auto_find_batch_size": True}, "size on the loader"),
        ({}, {"ignore_data_skip": True}, "leave it out"),
        ({}, {"train_sampling_strategy": "group_by_length"}, "batch_seconds"),
        ({}, {"data_seed": 3}, "seed=3"),
        ({}, {"collator": transformers.DataCollatorWithFlattening()}, "function from a batch"),
        ({}, {"model": torch.nn.Linear(1, 1)}, "name a column after its argument"),
    ],
)
def test_what_cannot_apply_is_refused(manifest, tmp_path, data, settings, remedy):
    with pytest.raises(sw.UsageError, match=remedy):
        trainer_of(tmp_path, loader_of(manifest, **data), **settings).train()


def test_an_evaluation_needs_its_own_kind_of_loader_and_says_whose_size_holds(manifest, tmp_path, caplog):
    trainer = trainer_of(tmp_path, None, loader_of(manifest), per_device_eval_batch_size=2)
    with pytest.raises(sw.UsageError, match="evaluate=True"):
        trainer.evaluate()
    trainer.evaluate(loader_of(manifest, evaluate=True))
    assert "per_device_eval_batch_size has no effect" in caplog.text


def test_ordinary_datasets_still_serve(manifest, tmp_path):
    rows = [{"audio": torch.ones(1, 8), "row": row, "labels": torch.tensor([1, 2])} for row in range(3)]
    trainer = trainer_of(tmp_path, rows, loader_of(manifest, evaluate=True), max_steps=1)
    assert trainer.train().global_step == 1
    assert trainer.predict(trainer.eval_dataset).predictions[1].tolist() == ROWS
    assert trainer.predict(rows).predictions[1].tolist() == [0, 1, 2]


def test_a_fresh_run_starts_where_the_user_left_the_loader(manifest, tmp_path):
    loader = loader_of(manifest)
    next(iter(loader))
    for _ in range(2):
        trainer_of(tmp_path, loader, max_steps=2, save_strategy="no").train()
        assert loader.step == 2
    loader.seek(5)
    trainer_of(tmp_path, loader, max_steps=2, save_strategy="no").train()
    assert loader.step == 7


@pytest.mark.parametrize(("seed", "own", "count"), [(1, None, 1), (42, None, 0), (1, 7, 0)])
def test_a_seed_that_does_not_reach_the_data_is_noted_once(manifest, tmp_path, caplog, seed, own, count):
    trainer = trainer_of(tmp_path, loader_of(manifest, seed=own), max_steps=1, seed=seed, save_strategy="no")
    for _ in range(2):
        trainer.train()
    assert caplog.text.count(f"give the loader seed={seed}") == count


class Needy(Tagger):
    main_input_name = "input_values"

    def forward(self, row, input_values=None, labels=None):
        return {"loss": self.linear(input_values[:, :4]).sum() * labels.sum()}


@pytest.mark.parametrize(
    ("function", "missing", "had"),
    [
        (tokens_of, "input_values", "labels"),
        (lambda row: {"input_values": row["audio"][0]}, "labels", "input_values"),
    ],
)
def test_a_missing_input_is_named_with_what_there_is(manifest, tmp_path, function, missing, had):
    loader = loader_of(manifest, transforms=[sw.transforms.Map(function, processes=0)])
    message = rf"got no {missing}: the batch has .*{had}.*, and forward\(\) takes row, input_values, labels;"
    with pytest.raises(sw.UsageError, match=message):
        trainer_of(tmp_path, loader, model=Needy(), max_steps=1).train()
