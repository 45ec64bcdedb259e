import pytest

import shardwave as sw

lightning = pytest.importorskip("lightning")
torch = pytest.importorskip("torch")
DataModule = pytest.importorskip("shardwave.lightning").DataModule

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
