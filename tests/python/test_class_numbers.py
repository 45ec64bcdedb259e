"""Loaders of different sources, which number their classes by what each has."""

import gc

import accelerate
import pytest
import soundfile
from accelerate.state import AcceleratorState
from lightning_parts import Scorer
from lightning_parts import trainer_of as lightning_trainer
from python_inputs import RATE, samples_of
from trainer_parts import trainer_of

import shardwave as sw
from shardwave.lightning import DataModule

REMEDY = "classes={'label': train.classes('label')}"


@pytest.fixture
def make(tmp_path):
    def make(names, **options):
        for name in names:
            (folder := tmp_path / names / name).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / "clip.wav", samples_of(0).T, RATE)
        return sw.Loader(tmp_path / names, batch_size=2, seconds=0.1, class_fields="label", **options)

    gc.collect()
    AcceleratorState._reset_state(reset_partial_state=True)
    yield make
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.mark.filterwarnings("ignore")
def test_whoever_holds_both_loaders_refuses(make, tmp_path):
    train, held_out = make("abc"), make("bc", evaluate=True)
    uses = [
        lambda: lightning_trainer(max_epochs=1).fit(Scorer(), DataModule(lambda: train, lambda: held_out)),
        lambda: lightning_trainer().test(Scorer(), DataModule(lambda: train, test=lambda: [held_out])),
        lambda: accelerate.Accelerator(cpu=True).prepare(train, held_out),
        lambda: accelerate.Accelerator(cpu=True).prepare(held_out, train),
        lambda: trainer_of(tmp_path / "run", train, {"one": held_out}).train(),
        lambda: trainer_of(tmp_path / "run", train).predict(held_out),
    ]
    for use in uses:
        with pytest.raises(sw.UsageError, match="0 is 'a' in the first and 'b' in the second") as raised:
            use()
        assert REMEDY in raised.value.remedy


def test_the_remedy_and_classes_that_cannot_be_confused_pass(make, caplog):
    train = make("abc")
    mended = make("bc", evaluate=True, classes={"label": train.classes("label")})
    loaders = accelerate.Accelerator(cpu=True).prepare(
        train, mended, make("ab", evaluate=True), make("xy", evaluate=True)
    )
    assert [loader.next()["label"].tolist() for loader in loaders[1:]] == [[1, 2], [0, 1], [0, 1]]
    assert REMEDY not in caplog.text


def test_a_plain_loop_is_warned_once(make, caplog):
    train, held_out = make("abc"), make("bc", evaluate=True)
    train.next()
    assert REMEDY not in caplog.text
    for _ in range(2):
        list(held_out)
    assert caplog.text.count(REMEDY) == 1
    train.close()
    make("bc").next()
    assert caplog.text.count(REMEDY) == 1
