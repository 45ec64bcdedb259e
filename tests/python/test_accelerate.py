import accelerate
import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState, GradientState
from forked_ranks import results_of
from python_inputs import run_script

import shardwave as sw

ROWS = list(range(23))


def forget_settings():
    """accelerate keeps them for the whole process."""
    AcceleratorState._reset_state(reset_partial_state=True)
    GradientState._reset_state()


@pytest.fixture(autouse=True)
def _fresh_state():
    forget_settings()
    yield
    forget_settings()


@pytest.fixture
def make(manifest):
    return lambda **options: sw.Loader(manifest, global_batch_size=5, seconds=0.1, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("accelerate")


@pytest.fixture(scope="module")
def seen(manifest, folder):
    return results_of("evaluation_jobs.py", folder, manifest, "accelerate")


@pytest.mark.parametrize("size", [5, 11, 64])
def test_gather_for_metrics_gives_each_row_once(seen, size):
    expected = {"rows": ROWS, "filtered": ROWS, "pairs": [[row, True] for row in ROWS]}
    assert seen[f"size {size}"] == [expected | {"texts": [["en", "de"][row % 2] for row in ROWS]}] * 2
    assert seen["outside a loop"] == [[0, 1]] * 2


def test_the_state_of_two_ranks_loads_on_one(seen, folder, make):
    whole = [batch["row"].tolist() for batch in make()]
    assert seen["trained"] == [whole] * 2
    accelerator = accelerate.Accelerator(cpu=True)
    held_out, loader = accelerator.prepare(make(evaluate=True), make())
    accelerator.load_state(str(folder / "state"))
    assert [batch["row"].tolist() for batch in loader] == whole[2:]
    assert held_out.step == 0
    accelerator.prepare(make())
    with pytest.raises(sw.UsageError, match="prepare the same loaders"):
        accelerator.load_state(str(folder / "state"))


@pytest.mark.parametrize(("skipped", "syncs"), [(None, [2, 3, 6, 7]), (3, [2, 6, 7])])
def test_accumulate_steps_at_the_end_of_an_epoch(make, skipped, syncs):
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=3)
    model, loader, held_out = accelerator.prepare(torch.nn.Linear(1, 1), make(), make(evaluate=True))
    if skipped:
        loader.skip_steps(skipped, skipped + 1)
    synced = []
    for _ in range(2):
        for batch in loader:
            next(iter(held_out))
            with accelerator.accumulate(model):
                synced += [batch.step] * accelerator.sync_gradients
    assert synced == syncs
    assert not accelerator.gradient_state.in_dataloader


def test_batches_come_on_the_device_unless_that_is_declined(make):
    accelerator = accelerate.Accelerator(cpu=True)
    accelerator.state.device = torch.device("meta")
    placed, left = accelerator.prepare(make(), make(), device_placement=[True, False])
    for batch in (next(iter(placed)), placed.next_endless(), accelerator.prepare_data_loader(make()).next()):
        assert batch["audio"].is_meta
    assert isinstance(left.next()["audio"], np.ndarray)
    with pytest.raises(AttributeError, match=r"leave out .* skip_first_batches"):
        accelerator.skip_first_batches(placed, 2)


def test_a_state_without_the_loader_is_warned_of_unless_it_is_registered(make, tmp_path, caplog):
    accelerator, loader = accelerate.Accelerator(cpu=True), make()
    accelerator.save_state(str(tmp_path / "without"))
    accelerator.prepare(loader)
    accelerator.load_state(str(tmp_path / "without"))
    assert "the loader stays where it is" in caplog.text
    accelerator.register_for_checkpointing(loader)
    loader.seek(2)
    accelerator.save_state(str(tmp_path / "registered"))
    loader.seek(0)
    accelerator.load_state(str(tmp_path / "registered"))
    assert loader.step == 2


def test_the_package_imports_no_framework(manifest):
    code = """
        sw.Loader(sys.argv[1], batch_size=2, evaluate=True).next().without_padding()
        print(sys.modules.keys() & {"torch", "accelerate", "lightning", "transformers"})
    """
    assert run_script(code, manifest)[0] == "set()\n"


def test_a_loader_that_is_prepared_after_load_state_gets_its_state(make, tmp_path):
    accelerator = accelerate.Accelerator(cpu=True)
    accelerator.prepare(make()).seek(3)
    accelerator.save_state(str(tmp_path))
    accelerator.load_state(str(tmp_path))
    assert accelerator.prepare(make()).step == 0
    late = accelerate.Accelerator(cpu=True)
    late.load_state(str(tmp_path))
    assert [loader.step for loader in late.prepare(make(evaluate=True), make(), make())] == [0, 3, 0]
    late, moved = accelerate.Accelerator(cpu=True), make()
    late.load_state(str(tmp_path))
    moved.seek(1)
    assert late.prepare(moved).step == 1


def test_that_holds_where_accelerate_is_imported_later(make, manifest, tmp_path):
    accelerator = accelerate.Accelerator(cpu=True)
    accelerator.prepare(make()).seek(3)
    accelerator.save_state(str(tmp_path))
    code = """
        import accelerate
        accelerator = accelerate.Accelerator(cpu=True)
        accelerator.load_state(sys.argv[2])
        print(accelerator.prepare(sw.Loader(sys.argv[1], global_batch_size=5, seconds=0.1)).step)
    """
    assert run_script(code, manifest, tmp_path)[0] == "3\n"
