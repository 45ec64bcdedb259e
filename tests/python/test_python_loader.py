import io
import itertools
import json
import pickle
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xxhash
from python_inputs import RATE, plain, samples_of, take, write_manifest

import shardwave as sw

BASE = {"global_batch_size": 4, "seconds": 0.1}


def loader_of(source, **options):
    return sw.Loader(source, **BASE | options)


@pytest.mark.parametrize(
    ("sources", "options"),
    [
        (1, BASE),
        (1, BASE | {"sample_rate": 22_050, "channels": 2, "rank": 1, "world_size": 3, "seed": 2**64 - 1}),
        (
            1,
            BASE
            | {"gain_db": [-6, 0], "speeds": [0.9, 1.1], "polarity_probability": 0.5, "layout": "time_first"},
        ),
        (
            1,
            BASE
            | {
                "evaluate": True,
                "columns": ["audio", "text"],
                "whole_columns": ["text"],
                "dtypes": {"audio": "float16"},
            },
        ),
        (
            1,
            {
                "global_batch_seconds": 1.5,
                "text_fields": ["lang"],
                "number_fields": ["snr"],
                "where": ["snr>2"],
            },
        ),
        (2, BASE | {"crops_per_row": 2, "shuffle": "uniform"}),
    ],
)
def test_batches_are_identical_to_those_of_cpp(shardwave, manifest, other_manifest, sources, options):
    paths = [manifest, other_manifest][:sources]
    program = shardwave.path.parents[1] / "tests" / "bin" / "dump_batches"
    printed = subprocess.check_output([program, json.dumps(options), "15", *paths], text=True)
    *batches, state = map(json.loads, printed.splitlines())
    assert len(batches) == 15

    def described(value):
        if isinstance(value, np.ndarray):
            return [value.dtype.name, list(value.shape), xxhash.xxh3_64_hexdigest(value.tobytes())]
        return value

    loader = sw.Loader({manifest: 1, other_manifest: 2} if sources == 2 else manifest, **options)
    for expected in batches:
        assert {name: described(value) for name, value in loader.next_endless().items()} == expected
    assert loader.state_dict() == state


def test_a_loop_is_an_epoch_of_true_crops(manifest):
    loader = loader_of(manifest, columns=["audio", "text"], whole_columns="text")
    assert (len(loader), loader.sample_rate, loader.channels, len(loader.dataset)) == (5, RATE, 1, 23)
    # All are held while later ones are made.
    epochs = [list(loader) for _ in range(3)]
    for epoch, batches in enumerate(epochs):
        assert [(batch.step, batch.epoch) for batch in batches] == [(5 * epoch + i, epoch) for i in range(5)]
        assert len({row for batch in batches for row in batch["row"]}) == 20
        for batch in batches:
            assert (batch.size, batch.global_size, batch.first_slot) == (4, 4, 0)
            assert batch["text"] == [f"clip é {row}" for row in batch["row"]]
            assert not batch["audio"].flags.owndata
            assert batch["audio"].flags.writeable
            for audio, row, start_s in zip(batch["audio"], batch["row"], batch["start_s"], strict=True):
                np.testing.assert_array_equal(audio, samples_of(row)[:, round(start_s * RATE) :][:, :800])


def test_loops_go_on_after_a_break(manifest):
    loader = loader_of(manifest)

    def steps(limit=None):
        return [batch.step for batch in itertools.islice(loader, limit)]

    assert (steps(2), steps(), steps(5), steps()) == (
        [0, 1],
        [2, 3, 4],
        [5, 6, 7, 8, 9],
        [10, 11, 12, 13, 14],
    )
    assert (loader.step, loader.epoch) == (15, 3)
    ended = iter(loader)
    assert (len(list(ended)), list(ended)) == (5, [])
    loader.seek(4)
    assert loader.wait()
    assert (loader.next().step, loader.next(), loader.next().step) == (4, None, 5)

    loader.seek(4)
    assert steps() == [4]

    endless = loader_of(manifest, endless=True)
    assert [batch.epoch for batch in itertools.islice(endless, 7)] == [0] * 5 + [1] * 2
    with pytest.raises(TypeError, match="endless"):
        len(endless)


@pytest.mark.parametrize("stop", [0, 3, 5])
def test_a_state_resumes_on_other_ranks(manifest, stop):
    whole = loader_of(manifest)
    take(whole, stop)
    state = json.loads(json.dumps(whole.state_dict()))
    ranks = [loader_of(manifest, rank=rank, world_size=3) for rank in range(3)]
    for rank in ranks:
        rank.load_state_dict(state)
    for expected in take(whole, 7):
        shares = [plain(rank.next_endless()) for rank in ranks]
        assert [crop for share in shares for crop in share["audio"]] == expected["audio"]
        assert [share["first_slot"] for share in shares] == [0, 1, 2]


def test_the_state_of_what_was_consumed(manifest):
    ahead, behind = loader_of(manifest), loader_of(manifest)
    take(ahead, 8), take(behind, 3)
    assert ahead.state_dict(consumed=3) == behind.state_dict()
    with pytest.raises(sw.UsageError):
        ahead.state_dict(consumed=9)


def test_other_states_are_refused_unless_meant(manifest, other_manifest):
    first = loader_of({manifest: 1, other_manifest: 1})
    take(first, 2)
    state = first.state_dict()
    with pytest.raises(sw.UsageError, match="global_batch_size"):
        loader_of({manifest: 1, other_manifest: 1}, global_batch_size=5).load_state_dict(state)
    for source, meant in [
        ({manifest: 1, other_manifest: 3}, "new_weights"),
        ([sw.Source(manifest, 1, where="lang=en"), sw.Source(other_manifest, 1)], "new_data"),
    ]:
        loader = loader_of(source)
        with pytest.raises(sw.UsageError, match=meant):
            loader.load_state_dict(state)
        loader.load_state_dict(state, **{meant: True})
        assert loader.next().step == 2
    for wrong in (None, {}, [1], {"format": object()}):
        with pytest.raises(sw.Error):
            first.load_state_dict(wrong)


def test_mixtures_and_changes(manifest, other_manifest):
    loader = loader_of([sw.Source(sw.Dataset(manifest), 3, where="lang=de"), sw.Source(other_manifest)])
    assert [len(dataset) for dataset in loader.datasets] == [23, 10]

    def draws(steps):
        return [
            pair for batch in take(loader, steps) for pair in zip(batch["source"], batch["row"], strict=True)
        ]

    planned = [(crop.source, crop.row) for step in range(20) for crop in loader.plan(step)]
    assert draws(20) == planned
    assert Counter(source for source, _ in planned) == {0: 60, 1: 20}
    assert {row % 2 for source, row in planned if source == 0} == {1}

    loader.set_weights(np.array([1, 3]))
    loader.exclude_rows(np.array([2, 5]), source=1)
    loader.skip_steps(40, 50)
    later = draws(20)
    assert Counter(source for source, _ in later) == {0: 20, 1: 60}
    assert {row for source, row in later if source == 1} == set(range(10)) - {2, 5}
    assert loader.next_endless().step == 50
    with pytest.raises(sw.UsageError, match="-1"):
        loader.exclude_rows([-1])


def test_the_cache_and_the_timings(manifest, tmp_path):
    direct = loader_of(manifest, threads=np.int64(1), seconds=np.float32(0.125))
    sizes = direct.cache_sizes()
    assert 0 < sizes.least <= sizes.whole_share
    cached = loader_of(manifest, seconds=0.125, cache_dir=tmp_path / "cache", cache_limit="1GB")
    assert take(cached, 6) == take(direct, 6)
    assert any((tmp_path / "cache").iterdir())
    timings = direct.timings()
    assert (timings.batches, timings.rows, timings.substitutions, timings.threads) == (6, 24, 0, 1)
    assert timings.source_bytes > 0


def test_bad_rows(tmp_path, caplog):
    values = np.zeros((8, 5), np.float32)
    values[6, 2] = np.nan
    np.save(tmp_path / "a.npy", values)
    loader = sw.Loader(tmp_path / "a.npy", batch_size=4, shuffle="none")
    assert loader.sample_rate is None
    loader.next()
    for _ in range(2):
        with pytest.raises(sw.DataError) as caught:
            loader.next()
        assert (caught.value.row, loader.step) == (6, 1)
    batches = list(sw.Loader(tmp_path / "a.npy", batch_size=4, on_bad_row="substitute"))
    assert all(6 not in batch["row"] for batch in batches)
    assert "row 6" in caplog.text
    ((batch, bad),) = [(batch, bad) for batch in batches for bad in batch.bad_rows]
    assert (bad.source, bad.row, bad.substitute) == (0, 6, batch["row"][bad.slot])
    assert "row 6" in bad.fault


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"seconds": "long"}, "seconds"),
        ({"seed": 2**70}, "seed"),
        ({"threads": object()}, "threads"),
        ({"shuffle": "unifrom"}, "uniform"),
        ({"dtypes": {"audio": "bfloat16"}}, 'numpy lacks; pass framework="torch"'),
        ({"pin_memory": True}, 'framework="torch"'),
        ({"framework": "jax"}, "numpy, torch"),
    ],
)
def test_wrong_options(manifest, options, words):
    with pytest.raises(sw.UsageError, match=words):
        loader_of(manifest, **options)


def test_wrong_sources(manifest, tmp_path):
    for source, words in [([], "empty"), (3, "pass a path"), ({manifest: -1}, "weight")]:
        with pytest.raises(sw.UsageError, match=words):
            loader_of(source)
    with pytest.raises(sw.UsageError, match="pass it to Dataset"):
        loader_of(sw.Dataset(manifest), split="val")
    clash = tmp_path / "a.jsonl"
    clash.write_text('{"path": "0001.wav", "epoch": 1990}\n')
    with pytest.raises(sw.UsageError, match="a batch has its own 'epoch'"):
        loader_of(clash, root=manifest.parent, number_fields="epoch")


def test_closing(manifest):
    with loader_of(manifest) as loader:
        batch = loader.next()
        with pytest.raises(TypeError, match="state_dict"):
            pickle.dumps(loader)
    with pytest.raises(sw.UsageError, match="closed"):
        loader.next()
    del loader
    assert plain(pickle.loads(pickle.dumps(batch))) == plain(batch) == take(loader_of(manifest), 1)[0]


def test_threads_get_each_batch_once(manifest):
    loader = loader_of(manifest)

    def work(_):
        loader.state_dict()
        return plain(loader.next_endless())

    with ThreadPoolExecutor(4) as pool:
        batches = sorted(pool.map(work, range(200)), key=lambda batch: batch["step"])
    assert batches == take(loader_of(manifest), 200)


def test_ranks_come_from_the_arguments_the_group_or_the_launcher(torch, manifest, monkeypatch):
    monkeypatch.setenv("RANK", "3")
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert loader_of(manifest).next().first_slot == 3
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        assert loader_of(manifest).next().size == 4
        assert loader_of(manifest, rank=1, world_size=2).next().first_slot == 2
    finally:
        torch.distributed.destroy_process_group()


def test_tensors(torch, manifest):
    arrays = loader_of(manifest, text_fields="lang")
    tensors = loader_of(manifest, text_fields="lang", framework="torch")
    assert take(tensors, 3) == take(arrays, 3)
    halved = loader_of(manifest, framework="torch", dtypes={"audio": torch.bfloat16})
    saved = io.BytesIO()
    torch.save(tensors.state_dict(), saved)
    halved.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    batch = tensors.next()
    assert torch.equal(halved.next()["audio"], batch["audio"].bfloat16())

    moved = batch.to("meta")
    assert (moved["audio"].device.type, moved["lang"], moved.step) == ("meta", batch["lang"], 3)
    (rebuilt,) = torch.distributed.utils._recursive_to(batch, torch.device("cpu"), False)
    assert (rebuilt.step, rebuilt.global_size, rebuilt["lang"]) == (3, 4, batch["lang"])


def test_a_new_column_is_cropped_with_the_audio(tmp_path):
    source = write_manifest(tmp_path / "clips")

    def make(dataset, rows):
        return [dataset.read(row)[0, ::80] for row in rows]

    sw.add_column(source, tmp_path / "out", "thin", make, rate=100)
    batches = list(loader_of(tmp_path / "out"))
    assert any(batch["start_s"].any() for batch in batches)
    for batch in batches:
        np.testing.assert_array_equal(batch["thin"], batch["audio"][:, 0, ::80])


@pytest.mark.parametrize(("flag", "name"), [(True, "lanes"), (False, "none")])
def test_shuffle_may_be_a_bool(manifest, flag, name):
    given, named = (sw.Loader(manifest, batch_size=4, seconds=0.1, shuffle=one) for one in (flag, name))
    assert take(given, 3) == take(named, 3)
    assert given.state_dict() == named.state_dict()


@pytest.mark.parametrize(
    ("options", "kind", "remedy"),
    [
        ({"num_workers": 4}, TypeError, "set threads"),
        ({"drop_last": False}, TypeError, "evaluate=True gives every row"),
        ({"balance": True}, sw.UsageError, "name the field"),
        ({"class_fields": "lang", "classes": {"lang": {"en", "de"}}}, sw.UsageError, "give a list"),
        ({"class_fields": "lang", "classes": {"en", "de"}}, sw.UsageError, "give a list"),
    ],
)
def test_the_habits_of_other_loaders_get_a_remedy(manifest, options, kind, remedy):
    with pytest.raises(kind, match=remedy):
        sw.Loader(manifest, batch_size=4, **options)
