"""Where a run under Lightning starts and ends, after stops and trials."""

import lightning
import pytest
from lightning.pytorch.tuner import Tuner
from lightning_parts import Learner, Scorer, trainer_of

import shardwave as sw
from shardwave.lightning import DataModule

pytestmark = pytest.mark.filterwarnings("ignore")
WHOLE = [(step // 5, step % 5, step) for step in range(10)]


class Counter(Learner):
    def __init__(self, stop=None):
        super().__init__()
        self.lr, self.stop, self.places = 0.1, stop, []

    def training_step(self, batch):
        return self.linear(batch["audio"]).mean()

    def on_train_batch_end(self, outputs, batch, batch_idx):
        self.places.append((self.current_epoch, batch_idx, batch.step))
        if self.global_step == self.stop:
            self.trainer.should_stop = True


@pytest.fixture
def make(manifest):
    """An epoch has five steps."""
    return lambda **options: sw.Loader(manifest, batch_size=4, seconds=0.1, framework="torch", **options)


@pytest.fixture(params=["module", "bare"])
def data_of(request):
    return lambda loader: loader if request.param == "bare" else DataModule(lambda: loader)


def places_of(data, checkpoint=None, **options):
    model = Counter()
    trainer_of(**{"max_epochs": 2} | options).fit(model, data, ckpt_path=checkpoint)
    return model.places


@pytest.mark.parametrize("stop", [3, 5, 7])
@pytest.mark.parametrize("by_steps", [True, False])
def test_a_clean_stop_loses_no_epoch(make, data_of, tmp_path, stop, by_steps):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "saved")
    trainer = trainer_of(max_epochs=2, max_steps=stop if by_steps else -1, callbacks=[saver])
    trainer.fit(Counter(None if by_steps else stop), data_of(make()))
    trainer.save_checkpoint(tmp_path / "after.ckpt")
    for name in ("saved.ckpt", "after.ckpt"):
        assert places_of(data_of(make()), tmp_path / name) == WHOLE[stop:]
        assert places_of(data_of(make()), tmp_path / name, max_steps=9) == WHOLE[stop:9]


@pytest.mark.parametrize("stop", [3, 5])
@pytest.mark.parametrize("max_steps", [-1, 10])
def test_that_holds_with_validation(make, tmp_path, stop, max_steps):
    data = DataModule(make, lambda: make(evaluate=True))
    trainer = trainer_of(max_epochs=2, max_steps=stop)
    trainer.fit(Scorer(), data)
    trainer.save_checkpoint(tmp_path / "after.ckpt")
    model, trainer = Scorer(), trainer_of(max_epochs=2, max_steps=max_steps)
    trainer.fit(model, data, ckpt_path=tmp_path / "after.ckpt")
    assert model.trained == list(range(stop, 10))
    assert trainer.current_epoch == 2


def test_a_fresh_run_starts_where_the_user_left_the_loader(make, data_of, tmp_path):
    loader = make()
    data = data_of(loader)
    next(iter(loader))
    assert places_of(data, fast_dev_run=3) == WHOLE[:3]
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        tmp_path, "{step}", save_top_k=-1, every_n_train_steps=3
    )
    assert places_of(data, callbacks=[saver]) == WHOLE
    assert places_of(data, tmp_path / "step=6.ckpt") == WHOLE[6:]
    assert places_of(data) == WHOLE
    loader.seek(5)
    state = loader.state_dict()
    for _ in range(2):
        assert [step for *_, step in places_of(data, max_epochs=1)] == [5, 6, 7, 8, 9]
    data = data_of(make())
    data.load_state_dict(state)
    assert [step for *_, step in places_of(data, max_epochs=1)] == [5, 6, 7, 8, 9]


def test_lr_find_takes_nothing_from_the_run(make, data_of, tmp_path):
    model, data, trainer = Counter(), data_of(make()), trainer_of(max_epochs=2, default_root_dir=tmp_path)
    found = Tuner(trainer).lr_find(model, data, num_training=3, update_attr=False, early_stop_threshold=None)
    assert len(found.results["lr"]) == 3
    model.places.clear()
    trainer.fit(model, data)
    assert model.places == WHOLE


@pytest.mark.parametrize("limit", [3, 0.6])
def test_a_limited_epoch_goes_on_over_the_end_of_the_loaders(make, data_of, limit):
    expected = [(step // 3, step % 3, step) for step in range(9)]
    assert places_of(data_of(make()), limit_train_batches=limit, max_epochs=3) == expected


def test_overfitting_repeats_the_same_batches(make, data_of):
    expected = [(epoch, step, step) for epoch in range(3) for step in range(2)]
    assert places_of(data_of(make()), overfit_batches=2, max_epochs=3) == expected


@pytest.mark.parametrize("stage", ["train", "val", "test"])
def test_a_loader_of_the_wrong_kind_is_refused_before_the_first_step(make, stage):
    model, wrong = Scorer(), {stage: lambda: make(evaluate=stage == "train")}
    with pytest.raises(sw.UsageError, match=f"the {stage} loader .* evaluate=True"):
        trainer_of(max_epochs=1).fit(model, DataModule(**{"train": make} | wrong))
    assert not model.trained


def test_a_bare_evaluation_is_not_trained_on(make):
    with pytest.raises(sw.UsageError, match="leave out evaluate=True"):
        places_of(make(evaluate=True))
