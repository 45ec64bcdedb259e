import functools
import warnings

import pytest
from forked_ranks import results_of
from lightning.pytorch.callbacks import BasePredictionWriter, ModelCheckpoint
from lightning_parts import Learner, Scorer, trainer_of

import shardwave as sw
from shardwave.lightning import DataModule

ROWS = list(range(23))


@pytest.fixture
def make(manifest):
    return lambda **options: functools.partial(
        sw.Loader, manifest, batch_size=5, seconds=0.1, text_fields="lang", **options
    )


@pytest.fixture(scope="module")
def seen(manifest, tmp_path_factory):
    return results_of("evaluation_jobs.py", tmp_path_factory.mktemp("lightning"), manifest, "lightning")


@pytest.mark.parametrize("size", [2, 5, 11, 64])
def test_two_ranks_test_and_predict_each_row_once(seen, size):
    first, second = seen[f"size {size}"]
    assert sorted(first["predicted"] + second["predicted"]) == ROWS
    for rank in (first, second):
        assert rank["metrics"] == pytest.approx(
            {"mean": 11, "sized mean": 11, "count": 23, "total": sum(ROWS)}
        )
    assert len(first["steps"]) == len(second["steps"])
    # With these sizes, the second rank has no row to spare for its last step.
    masked = [-1] if size in (2, 64) else []
    assert sorted(row for rows in first["steps"] + second["steps"] for row in rows) == masked + ROWS


class Writer(BasePredictionWriter):
    def write_on_epoch_end(self, trainer, pl_module, predictions, batch_indices):
        self.rows = [row for rows in batch_indices[0] for row in rows]


def test_no_stage_warns(make, tmp_path):
    held_out, writer = make(evaluate=True), Writer("epoch")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=3)
        trainer_of(max_steps=3, callbacks=[saver]).fit(Learner(), DataModule(make()))
        resumed = Learner()
        trainer_of(max_steps=6, callbacks=[saver]).fit(
            resumed, DataModule(make()), ckpt_path=saver.best_model_path
        )
        data = DataModule(make(), held_out, held_out, held_out)
        trainer, model = trainer_of(max_epochs=1, callbacks=[writer], default_root_dir=tmp_path), Scorer()
        trainer.fit(model, data)
        assert trainer.callback_metrics["mean"] == pytest.approx(11)
        trainer.test(model, data, verbose=False)
        trainer.predict(model, data)
    said = [str(one.message) for one in caught if issubclass(one.category, UserWarning)]
    assert [text for text in said if "exists and is not empty" not in text] == []
    assert (resumed.trained, writer.rows) == ([3, 4, 5], ROWS)


def test_several_sets_are_validated_and_padding_can_be_kept(make):
    english = make(evaluate=True, where="lang=en")
    data = DataModule(val=lambda: {"all": make(evaluate=True)(), "en": english()})
    results = trainer_of().validate(Scorer(), data, verbose=False)
    assert [list(one.values()) for one in results] == [[pytest.approx(11)]] * 2
    padded = trainer_of().predict(Scorer(), DataModule(predict=english, keep_padding=True))
    assert padded[-1].tolist() == [20, 22, -1, -1, -1]


def test_new_transforms_and_the_checkpoint_of_a_bare_loader(make, tmp_path):
    saver = ModelCheckpoint(tmp_path, every_n_train_steps=2)
    trainer_of(max_steps=2, callbacks=[saver]).fit(BareLearner(), make()())
    changed, model = make(transforms=[sw.transforms.Copy()]), BareLearner()
    with pytest.raises(sw.UsageError, match="new_transforms"):
        trainer_of(max_steps=4).fit(model, DataModule(changed), ckpt_path=saver.best_model_path)
    trainer_of(max_steps=4).fit(
        model, DataModule(changed, new_transforms=True), ckpt_path=saver.best_model_path
    )
    assert model.trained == [2, 3]


class BareLearner(Learner):
    def training_step(self, batch):
        self.trained.append(batch.step)
        return self.linear(batch["audio"]).mean()


def test_loaders_that_would_not_serve_are_refused(make):
    with pytest.raises(sw.UsageError, match="evaluate=True"):
        trainer_of().test(Scorer(), DataModule(test=make()))
    with pytest.raises(sw.UsageError, match="predict=lambda"):
        trainer_of().predict(Scorer(), DataModule(make()))
    with pytest.raises(sw.UsageError, match="function that makes it"):
        DataModule(make()())
