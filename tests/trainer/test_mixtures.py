"""Runs on several sources, and the options for opening and loading as keys of a config."""

import json
import shutil

import numpy as np
import pytest
import yaml
from codec_runs import RATE, SMALL, Run, assert_same_up_to_rounding, noisy_tones, write_clips

import shardwave as sw

pytestmark = pytest.mark.trainer

LOADING = {"global_batch_size": 5, "seconds": 0.04, "seed": 7, "columns": "audio", "endless": True}


@pytest.fixture
def data(tmp_path):
    """Speech in a manifest with a language and a split, and louder music in folders."""
    speech = write_clips(tmp_path / "speech", [noisy_tones(row, 500 + row) for row in range(14)])
    rows = [
        {"file": f"{row:02}.wav", "lang": "en" if row % 2 else "de", "split": "train" if row < 10 else "dev"}
        for row in range(14)
    ]
    (tmp_path / "speech.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for split, count in (("train", 7), ("val", 3)):
        write_clips(tmp_path / "music" / split, [2 * noisy_tones(50 + count + i, 700) for i in range(count)])
    return [
        {"source": str(tmp_path / "speech.jsonl"), "root": str(speech), "weight": 3, "where": ["lang=en"]},
        {"source": str(tmp_path / "music"), "weight": 1},
    ]


def run_on(shardwave, sources, folder):
    run = Run(shardwave, "", folder)
    run.config.write_text(yaml.safe_dump(SMALL | {"data": SMALL["data"] | {"sources": sources}}))
    return run


def python_loader(sources):
    return sw.Loader(
        [
            sw.Source(one["source"], one["weight"], one.get("where", ()), root=one.get("root"))
            for one in sources
        ],
        **LOADING,
    )


def draws_of(shardwave, run, steps, *more):
    explained = shardwave.json("explain", run.folder, f"--steps=0:{steps}", *more)["steps"]
    return [list(zip(step["sources"], step["rows"], strict=True)) for step in explained]


def draws_from(loader, steps):
    batches = [loader.next() for _ in range(steps)]
    return [list(zip(batch["source"].tolist(), batch["row"].tolist(), strict=True)) for batch in batches]


def test_a_run_draws_what_the_python_loader_does(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    run.train()
    draws = draws_of(shardwave, run, 8)
    assert draws == draws_from(python_loader(data), 8)
    everything = [draw for step in draws for draw in step]
    assert sum(source == 0 for source, _ in everything) == 30
    assert {row for source, row in everything if source == 0} == {1, 3, 5, 7, 9}

    shardwave("explain", run.folder, "--steps=0", "-o", tmp_path / "out")
    np.testing.assert_array_equal(
        np.load(tmp_path / "out/step-0/audio.npy"), python_loader(data).next()["audio"]
    )

    moved = shutil.move(tmp_path / "music", tmp_path / "moved")
    assert "once for each" in shardwave.error("explain", run.folder, "--steps=0", "--source", moved, status=2)
    assert draws_of(shardwave, run, 8, "--source", data[0]["source"], "--source", moved) == draws


def test_the_rows_that_filters_leave_out_are_counted(shardwave, data, tmp_path):
    arguments = [*run_on(shardwave, data, tmp_path / "run").arguments, "--dry-run"]
    plan = shardwave.json(*arguments)["sources"]
    assert [one["filtered_rows"] for one in plan] == [5, 0]
    assert shardwave(*arguments).stdout.count("left out by data.where") == 1


def test_each_source_is_validated_as_it_would_be_alone(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    plan = shardwave.json(*run.arguments, "--dry-run")["sources"]
    assert [(one["name"], one["train_rows"], one["val_split"], one["val_rows"]) for one in plan] == [
        ("speech", 5, "dev", 2),
        ("music", 7, "val", 3),
    ]
    assert "music:" in run.train("run.samples=2").stderr
    figures = run.metrics()[-1]
    for name, source in zip(("speech", "music"), data, strict=True):
        alone = shardwave.json("eval", run.folder, f"data.sources=[{json.dumps(source)}]")["metrics"]
        assert figures[f"val/{name}/mel_loss"] == pytest.approx(alone["mel_loss"], rel=1e-5)
    speech, music = figures["val/speech/mel_loss"], figures["val/music/mel_loss"]
    assert speech != pytest.approx(music, rel=1e-2)
    assert figures["val/mel_loss"] == pytest.approx((3 * speech + music) / 4)

    samples = [json.loads(line) for line in (run.folder / "samples/samples.jsonl").read_text().splitlines()]
    assert [(one["source"], one["row"]) for one in samples] == [("speech", 3), ("music", 0)]


def test_it_resumes_exactly_and_ranks_change_only_rounding(shardwave, data, tmp_path):
    whole, resumed, two = (run_on(shardwave, data, tmp_path / name) for name in ("whole", "resumed", "two"))
    whole.train("run.eval_every=2")
    resumed.train("run.eval_every=2", "train.steps=2")
    resumed.train("run.eval_every=2")
    assert resumed.outcome() == whole.outcome()
    two.train("run.eval_every=2", "--nproc=2")
    assert_same_up_to_rounding(two, whole)
    assert shardwave.json("train", whole.folder / "config.json", "--dry-run")["first_step"] == 4


def test_new_weights_hold_from_the_step_of_the_resume(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    run.train("train.steps=2")
    told = run.train("data.sources.0.weight=0", "--nproc=2").stderr
    assert "data.sources.0.weight was 3.0 and is now 0.0" in told
    first = shutil.copytree(
        run.folder, tmp_path / "killed", ignore=shutil.ignore_patterns("step-*4"), symlinks=True
    )
    assert shardwave.json("explain", first, "--steps=2")["steps"][0]["sources"] == [1] * 5
    run.train("train.steps=6")

    loader = python_loader(data)
    loader.set_weights([0, 1], from_step=2)
    loader.set_weights([3, 1], from_step=4)
    draws = draws_of(shardwave, run, 6)
    assert draws == draws_from(loader, 6)
    assert {source for step in draws[2:4] for source, _ in step} == {1}


def test_rows_are_excluded_from_one_source(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    assert "data.sources.0.exclude_rows" in run.error("data.exclude_rows=1")
    run.train("data.sources.1.exclude_rows=0,1,2,3", "train.steps=1")
    draws = {draw for step in draws_of(shardwave, run, 20) for draw in step}
    assert draws == {(0, row) for row in (1, 3, 5, 7, 9)} | {(1, row) for row in (4, 5, 6)}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.source=clips", "cannot be combined with data.sources"),
        ("data.sources.1.wieght=2", "did you mean 'data.sources.1.weight'"),
        ("data.sources.1.weight=-1", "data.sources.1.weight cannot be '-1'"),
        ("data.sources.2.weight=1", "'data.sources.2.source' is not set"),
        ("data.sources=[{source: a}", "not valid YAML"),
        ("data.sources=[{source: a, name: x}, {source: b, name: x}]", "that of another source"),
        ("data.sources.0.where.lang=en", "'data.sources.0.where' has no keys"),
        ("data.root=.", "data.sources.N.root does not apply"),
        ("data.sources.1.where=lang=en", "music"),
        ("data.layout=time_first", "for the recipe to choose"),
        ("data.batch_size=2", "cannot be combined with data.global_batch_size"),
    ],
)
def test_wrong_keys_are_named(shardwave, data, tmp_path, setting, message):
    assert message in run_on(shardwave, data, tmp_path / "run").error(setting)


def test_a_source_inherits_the_options_for_opening(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    config = shardwave.json(*run.arguments, "data.select_channels=1", "--dry-run")
    assert config["channels"] == 1
    assert "data.channels" in run.error("data.select_channels=1", "data.sources.1.select_channels=0,1")


def test_a_batch_for_each_rank_is_the_global_one(shardwave, data, tmp_path):
    by_rank, whole = (run_on(shardwave, data, tmp_path / name) for name in ("by-rank", "whole"))
    by_rank.train("data.global_batch_size=", "data.batch_size=3", "--nproc=2")
    whole.train("data.global_batch_size=6")
    assert_same_up_to_rounding(by_rank, whole)
    assert "data.global_batch_size was 6" in by_rank.error("data.global_batch_size=", "data.batch_size=3")


def test_the_options_of_a_source_and_of_the_loader_reach_the_run(shardwave, tmp_path):
    write_clips(tmp_path / "takes", [noisy_tones(row, 900) for row in range(8)])
    (tmp_path / "rows.csv").write_text("key\n" + "".join(f"{row:02}\n" for row in range(8)))
    run = Run(shardwave, tmp_path / "rows.csv", tmp_path / "run")
    assert "data.files.audio=PATTERN" in run.error()
    options = {"sample_rate": RATE // 2 + 1, "resampler": "libsamplerate", "epoch_steps": 3, "seed": 11}
    run.train(
        "data.files.audio=takes/{key}.wav",
        "data.seconds=0.08",
        "train.steps=",
        "train.epochs=1",
        *(f"data.{name}={value}" for name, value in options.items()),
    )
    assert run.checkpoints()[-1].name == "step-00000003"
    shardwave("explain", run.folder, "--steps=0", "-o", tmp_path / "out")
    loader = sw.Loader(
        tmp_path / "rows.csv", files={"audio": "takes/{key}.wav"}, **LOADING | options | {"seconds": 0.08}
    )
    np.testing.assert_array_equal(np.load(tmp_path / "out/step-0/audio.npy"), loader.next()["audio"])


def test_latents_of_different_codecs_do_not_mix(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    run.train("run.checkpoint_every=2")
    speech = [data[0]["source"], "--root", data[0]["root"]]
    for out, source, step in (
        ("a", speech, -1),
        ("b", [data[1]["source"]], -1),
        ("c", [data[1]["source"]], -2),
    ):
        shardwave("encode", *source, tmp_path / out, "--codec", run.checkpoints()[step])
    decoder = Run(shardwave, "", tmp_path / "decoder")
    decoder.arguments += ["data.feature_column=vae", "data.seconds=0.045", "--dry-run"]
    decoder.train(f"data.sources={tmp_path / 'a'},{tmp_path / 'b'}")
    assert "with the same codec" in decoder.error(f"data.sources={tmp_path / 'a'},{tmp_path / 'c'}")

    shardwave("sample", run.folder, "--source", *speech, "-o", tmp_path / "heard")
    # Under its own name, it would find the folder that is named like it.
    renamed = shutil.copy(speech[0], tmp_path / "rows.jsonl")
    assert "with --root" in shardwave.error(
        "sample", run.folder, "--source", renamed, "-o", tmp_path / "none"
    )


def test_each_option_is_a_key(shardwave, data, tmp_path):
    run = run_on(shardwave, data, tmp_path / "run")
    keys = shardwave.json(*run.arguments, "--dry-run")["config"]["data"]
    tables = sw._core.option_tables()
    assert tables["open"].keys() <= keys["sources"][0].keys()
    others = (tables["open"] | tables["loader"]).keys() - keys.keys()
    assert others == {"columns", "layout", "dtypes", "views", "rank", "world_size", "evaluate", "endless"}
