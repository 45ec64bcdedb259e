import lightning
import pytest
import torch

import shardwave as sw
from shardwave.lightning import DataModule

pytestmark = pytest.mark.filterwarnings("ignore")


class Listener(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.trained, self.validated = [], []

    def training_step(self, batch):
        self.trained.append((self.current_epoch, batch.step))
        return self.weight.sum()

    def validation_step(self, batch):
        self.validated.append(batch.step)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(data, checkpoint=None, **options):
    model = Listener()
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    lightning.Trainer(accelerator="cpu", max_epochs=3, **quiet, **options).fit(
        model, data, ckpt_path=checkpoint
    )
    return model


@pytest.mark.parametrize("every", [None, 1])
def test_every_checkpoint_resumes_the_data_where_it_was(manifest, tmp_path, every):
    def make(**options):
        return lambda: sw.Loader(manifest, batch_size=7, seconds=0.1, framework="torch", **options)

    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        tmp_path, "{step}", save_top_k=-1, every_n_train_steps=every
    )
    whole = fit(DataModule(make(), make(evaluate=True)), callbacks=[saver])
    assert whole.trained == [(step // 3, step) for step in range(9)]
    assert whole.validated == [0, 1] + [0, 1, 2, 3] * 3
    options = {"enable_checkpointing": False, "reload_dataloaders_every_n_epochs": 1}
    for step in range(every or 3, 9, every or 3):
        assert (
            fit(DataModule(make()), tmp_path / f"step={step}.ckpt", **options).trained == whole.trained[step:]
        )

    changed = DataModule(make(), change=lambda loader: loader.skip_steps(7, 8))
    steps = [step for _, step in fit(changed, tmp_path / f"step={4 if every else 6}.ckpt", **options).trained]
    assert steps[-2:] == [6, 8]
    with pytest.raises(sw.UsageError, match="epoch_steps"):
        fit(DataModule(make(endless=True)), **options)


class Wrapper(torch.utils.data.IterableDataset):
    def __init__(self, loader):
        self.loader = loader

    def __iter__(self):
        yield from self.loader


class SizedWrapper(Wrapper):
    def __len__(self):
        return len(self.loader)


class Maker(lightning.LightningDataModule):
    def __init__(self, make):
        super().__init__()
        self.make = make

    def train_dataloader(self):
        return self.make()


def saver_into(folder, every=None):
    return lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", save_top_k=-1, every_n_train_steps=every
    )


def loader_of(manifest, **options):
    return sw.Loader(manifest, batch_size=7, seconds=0.1, framework="torch", **options)


@pytest.mark.parametrize("every", [None, 1])
@pytest.mark.parametrize("reload", [0, 1])
def test_a_bare_loader_goes_on_from_every_checkpoint(manifest, tmp_path, every, reload):
    data = Maker(lambda: loader_of(manifest))
    options = {"reload_dataloaders_every_n_epochs": reload}
    whole = fit(data, callbacks=[saver_into(tmp_path, every)], **options).trained
    assert whole == [(step // 3, step) for step in range(9)]
    for step in range(every or 3, 9, every or 3):
        resumed = fit(data, tmp_path / f"step={step}.ckpt", enable_checkpointing=False, **options)
        assert resumed.trained == whole[step:]


def test_a_bare_loader_goes_on_where_epochs_are_not_its_own(manifest, tmp_path):
    data = Maker(lambda: loader_of(manifest, epoch_steps=100))
    fit(data, callbacks=[saver_into(tmp_path)], limit_train_batches=2)
    resumed = fit(data, tmp_path / "step=2.ckpt", enable_checkpointing=False, limit_train_batches=2)
    assert resumed.trained == [(1, 2), (1, 3), (2, 4), (2, 5)]


def test_a_bare_endless_loader_skips_no_batch(manifest, tmp_path):
    data = Maker(lambda: loader_of(manifest, endless=True))
    fit(data, callbacks=[saver_into(tmp_path, 2)], max_steps=2)
    resumed = fit(data, tmp_path / "step=2.ckpt", enable_checkpointing=False, max_steps=5)
    assert [step for _, step in resumed.trained] == [2, 3, 4]


@pytest.mark.parametrize("every", [None, 3])
@pytest.mark.parametrize("wrapper", [Wrapper, SizedWrapper])
def test_a_wrapped_loader_goes_on_with_the_trainers_epoch(manifest, tmp_path, every, wrapper):
    data = Maker(lambda: torch.utils.data.DataLoader(wrapper(loader_of(manifest)), batch_size=None))
    whole = fit(data, callbacks=[saver_into(tmp_path, every)]).trained
    assert whole == [(step // 3, step) for step in range(9)]
    assert fit(data, tmp_path / "step=3.ckpt", enable_checkpointing=False).trained == whole[3:]


@pytest.mark.parametrize(("evaluate", "steps"), [(True, 4), (False, 3)])
def test_the_sanity_check_takes_nothing_from_a_bare_validation(manifest, evaluate, steps):
    data = Maker(lambda: loader_of(manifest))
    data.val_dataloader = lambda: loader_of(manifest, evaluate=evaluate)
    assert fit(data, enable_checkpointing=False).validated == [0, 1, *range(3 * steps)]
