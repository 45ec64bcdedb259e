import inspect
import threading
from fractions import Fraction

import numpy as np
import pytest
from python_inputs import contents, output_of, samples_of, start_script, write_manifest

import shardwave as sw


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        (
            {
                "sample_rate": 16_000,
                "channels": 2,
                "resampler": "libsamplerate",
                "encoding": "flac",
                "threads": 1,
            },
            "--sample-rate 16000 --channels 2 --resampler libsamplerate --encoding flac --threads 1",
        ),
        (
            {"where": "lang=en", "min_seconds": 0.33, "max_seconds": 0.45, "columns": "audio", "peak_db": -3},
            "--where lang=en --min-seconds 0.33 --max-seconds 0.45 --columns audio --peak-db -3",
        ),
        (
            {
                "segment_seconds": 0.25,
                "whole_columns": "text",
                "keep_tail": True,
                "shuffle_seed": 5,
                "shard_bytes": "20kB",
                "dedupe": True,
            },
            "--segment-seconds 0.25 --whole-columns text --keep-tail --shuffle-seed 5"
            " --shard-bytes 20kB --dedupe",
        ),
        (
            {
                "val_fraction": 0.3,
                "group_field": "snr",
                "loudness_lufs": -20,
                "silence_db": -60,
                "split": "train",
            },
            "--val-fraction 0.3 --group-field snr --loudness-lufs -20 --silence-db -60 --split train",
        ),
        ({"peak_db": -3, "shuffle_seed": 5}, "--peak-db -3 --shuffle-seed 5"),
        ({"loudness_lufs": -20, "silence_db": -60}, "--loudness-lufs -20 --silence-db -60"),
    ],
)
def test_prepare_writes_what_the_command_does(shardwave, manifest, tmp_path, options, flags):
    result = sw.prepare(manifest, tmp_path / "python", **options)
    expected = shardwave.json("prepare", manifest, tmp_path / "command", *flags.split())
    assert contents(tmp_path / "python") == contents(tmp_path / "command")
    assert {name: split._asdict() for name, split in result.splits.items()} == expected["splits"]
    assert (result.rejected, result.clipped_samples) == (expected["rejected"], expected["clipped_samples"])
    assert not result.was_up_to_date
    assert sw.prepare(manifest, tmp_path / "python", **options).was_up_to_date


@pytest.mark.parametrize("function", [sw.prepare, sw.stage])
def test_each_argument_is_a_flag_of_the_command(shardwave, function):
    parameters = inspect.signature(function).parameters.values()
    names = {each.name for each in parameters if each.kind == each.KEYWORD_ONLY} - {"progress"}
    flags = shardwave(function.__name__, "--list-words").stdout.split()
    assert len(names) > 5
    assert {"--" + name.replace("_", "-") for name in names} <= set(flags)


def test_prepare_skips_bad_rows_only_if_told_to(tmp_path):
    source, out = write_manifest(tmp_path / "clips", rows=5), tmp_path / "out"
    (source.parent / "0001.wav").write_bytes(b"not audio")
    with pytest.raises(sw.UsageError, match="on_bad_row cannot be 'substitute'"):
        sw.prepare(source, out, on_bad_row="substitute")
    with pytest.raises(sw.DataError, match=r"0001\.wav"):
        sw.prepare(source, out, on_bad_row="fail")
    assert sw.prepare(source, out, on_bad_row="skip").rejected == {"bad": 1}


def test_prepare_in_tasks_with_bad_rows_and_appending(other_manifest, tmp_path, caplog):
    source, out = write_manifest(tmp_path / "clips"), tmp_path / "out"
    (source.parent / "0001.wav").write_bytes(b"not audio")
    with pytest.raises(sw.DataError, match=r"0001\.wav"):
        sw.prepare(source, out)
    options = {"on_bad_row": "skip", "shard_bytes": 20_000}
    assert sw.prepare(source, out, task=(1, 2), **options).unfinished_parts > 0
    seen = []
    result = sw.prepare(source, out, task=(0, 2), progress=seen.append, **options)
    assert (result.splits["train"].rows, result.rejected) == (22, {"bad": 1})
    assert "skipped" in caplog.text
    assert seen[-1].done > 0
    assert sw.prepare(other_manifest, out, append=True, **options).splits["train"].rows == 32


def test_prepare_leaves_out_what_verify_lists(shardwave, tmp_path):
    source = write_manifest(tmp_path / "clips", rows=5)
    (source.parent / "0001.wav").write_bytes(b"not audio")
    shardwave("verify", source, "-o", tmp_path / "bad.jsonl", check=False)
    assert sw.prepare(source, tmp_path / "out", exclude=tmp_path / "bad.jsonl").splits["train"].rows == 4


def test_stage(shardwave, manifest, tmp_path, monkeypatch):
    result = sw.stage(manifest, tmp_path / "a", nodes=3, node_rank=1)
    rows, whole_rows, first = result.splits["train"]
    assert (result.node_rank, result.nodes, result.was_reused, whole_rows) == (1, 3, False, 23)
    staged = sw.Dataset(tmp_path / "a")
    expected = shardwave.json("stage", manifest, tmp_path / "command", "--nodes", 3, "--node-rank", 1)
    assert result.splits["train"]._asdict() == expected["splits"]["train"]
    assert len(staged) == rows
    for row in range(rows):
        np.testing.assert_array_equal(staged.read(row), samples_of(first + row))

    with pytest.raises(sw.IoError, match="a running job reads it"):
        sw.stage(manifest, tmp_path / "a", nodes=3, node_rank=2, replace=True)
    del staged
    with pytest.raises(sw.UsageError, match="in use by node 1"):
        sw.stage(manifest, tmp_path / "a", nodes=3, node_rank=2)
    dealt = sw.stage(
        manifest, tmp_path / "a", nodes=3, node_rank=2, replace=True, shuffle_seed=1, columns="audio"
    )
    assert dealt.splits["train"].first_row is None
    with pytest.raises(sw.UsageError, match="only one of nodes and node_rank"):
        sw.stage(manifest, tmp_path / "b", nodes=3)
    monkeypatch.setenv("SLURM_NODEID", "1")
    monkeypatch.setenv("SLURM_NNODES", "2")
    assert sw.stage(manifest, tmp_path / "b", timeout_seconds=5).node_rank == 1
    assert sw.stage(manifest, tmp_path / "b").was_reused


def every_80th(dataset, rows):
    return [dataset.read(row)[:, ::80] for row in rows]


def test_add_column_covers_all_splits_on_the_callers_thread(manifest, tmp_path):
    sw.prepare(manifest, tmp_path / "data", val_fraction=0.3)
    calls = []

    def make(dataset, rows):
        calls.append((threading.get_ident(), len(rows)))
        return every_80th(dataset, rows)

    options = {"rate": Fraction(8000, 80), "time_axis": 1, "batch_rows": 4, "made_by": "test"}
    assert sw.add_column(tmp_path / "data", tmp_path / "out", "thin", make, **options) == 0
    assert {thread for thread, _ in calls} == {threading.get_ident()}
    assert (max(rows for _, rows in calls), sum(rows for _, rows in calls)) == (4, 23)
    for split in ("train", "val"):
        dataset = sw.Dataset(tmp_path / "out", split=split)
        assert dataset.summary()["columns"]["thin"]["rate"] == 100
        for item in dataset:
            np.testing.assert_array_equal(item["thin"], item["audio"][:, ::80], strict=True)
    with pytest.raises(sw.UsageError, match="made_by"):
        sw.add_column(tmp_path / "data", tmp_path / "out", "thin", make, **options | {"made_by": "other"})


def test_add_column_resumes_after_the_functions_error(manifest, tmp_path):
    made = []

    def make(dataset, rows, fail_at=None):
        if fail_at in rows:
            raise ZeroDivisionError("the model broke")
        made.extend(rows)
        return every_80th(dataset, rows)

    options = {"time_axis": 1, "batch_rows": 2, "shard_rows": 5}
    with pytest.raises(ZeroDivisionError, match="the model broke"):
        sw.add_column(manifest, tmp_path / "a", "thin", lambda *given: make(*given, fail_at=13), **options)
    made.clear()
    sw.add_column(manifest, tmp_path / "a", "thin", make, **options)
    assert made == list(range(10, 23))
    sw.add_column(manifest, tmp_path / "b", "thin", make, **options)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("dtype", ["f4", "c8", "i8"])
def test_a_finished_column_is_not_taken_for_that_of_a_changed_function(manifest, tmp_path, dtype):
    rng = np.random.default_rng(0)

    def add(change):
        def make(dataset, rows):
            return [change(1e6 * values).astype(dtype) for values in every_80th(dataset, rows)]

        return sw.add_column(manifest, tmp_path / "out", "thin", make, time_axis=1)

    add(lambda values: values)
    before = contents(tmp_path / "out")
    assert add(lambda values: values) == 0
    assert add(lambda values: values * 1.004) == 0  # The rounding of bfloat16.
    assert add(lambda values: values * rng.standard_normal(values.shape)) == 0
    for change in (lambda values: 2 * values, lambda values: values[:, 1:], np.negative):
        with pytest.raises(sw.UsageError, match="other values than this function gives"):
            add(change)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize(("own", "count"), [("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")])
def test_ranks_divide_a_column(manifest, tmp_path, own, count):
    code = """
        def make(dataset, rows):
            print(*rows)
            return [[row, -row] for row in rows]
        sw.add_column(sys.argv[1], sys.argv[2], "pair", make, shard_rows=4)
    """
    ranks = [
        start_script(code, manifest, tmp_path / "a", env={own: str(rank), count: "3"}) for rank in range(3)
    ]
    shares = [[int(word) for word in output_of(rank)[0].split()] for rank in ranks]
    assert shares == [list(range(8)), list(range(8, 16)), list(range(16, 23))]

    def make(dataset, rows):
        return np.array([[row, -row] for row in rows])

    assert sw.add_column(manifest, tmp_path / "b", "pair", make, shard_rows=4, rank=1, world_size=2) == 3
    assert sw.add_column(manifest, tmp_path / "b", "pair", make, shard_rows=4, rank=0, world_size=2) == 0
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", "u2", ">i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_every_type_and_shape_comes_back(other_manifest, tmp_path, dtype, shape):
    values = np.random.default_rng(0).integers(0, 3, (10, *shape[::-1])).astype(dtype)
    sw.add_column(other_manifest, tmp_path, "x", lambda _, rows: (values[row].T for row in rows))
    value = sw.Dataset(tmp_path).read(7, "x")
    assert (value.shape, value.dtype.name) == (shape, values.dtype.name)
    np.testing.assert_array_equal(value, values[7].T)


def test_tensors_and_bfloat16(torch, other_manifest, tmp_path):
    weight = torch.tensor(3.0, requires_grad=True)

    def make(dataset, rows):
        return torch.stack([dataset.read(row)[0, :6] * weight for row in rows]).bfloat16()[:, ::2]

    sw.add_column(other_manifest, tmp_path, "x", make, framework="torch")
    value = sw.Dataset(tmp_path, framework="torch").read(2, "x")
    torch.testing.assert_close(
        value, (torch.from_numpy(samples_of(102))[0, :6:2] * 3).bfloat16(), rtol=0, atol=0
    )
    with pytest.raises(sw.UsageError, match="'x' is bfloat16, which numpy lacks"):
        sw.Dataset(tmp_path)[2]


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda _, rows: None, {}, "make returned NoneType"),
        (lambda _, rows: [[1.0]], {}, "1 values were made for 10 rows"),
        (lambda _, rows: ["text"] * len(rows), {}, "cannot be stored"),
        (lambda _, rows: [None] * len(rows), {}, "cannot be stored"),
        (lambda _, rows: [np.zeros((1, row + 1)) for row in rows], {}, r"row 1.*only along time_axis"),
        (every_80th, {"rate": 0}, "rate cannot be 0"),
        (every_80th, {"batch_rows": -1}, "batch_rows cannot be -1"),
        (every_80th, {"rank": 2, "world_size": 2}, "no number 2"),
        (every_80th, {"split": "val"}, "no option 'split'"),
    ],
)
def test_wrong_columns(other_manifest, tmp_path, make, options, words):
    with pytest.raises(sw.UsageError, match=words):
        sw.add_column(other_manifest, tmp_path, "x", make, **options)


@pytest.mark.parametrize(("rate", "warns"), [(100, False), (25, True)])
def test_a_rate_that_does_not_fit_the_audio_gets_a_warning(manifest, tmp_path, caplog, rate, warns):
    def make(dataset, rows):
        return [dataset.read(row)[0, ::80] for row in rows]

    sw.add_column(manifest, tmp_path / "out", "coarse", make, rate=rate)
    assert ("lasts 1.2 s, but the audio 0.3 s" in caplog.text) == warns
