"""The recipe nar as its users meet it."""

import math

import generator_runs as runs
import numpy as np
import pytest
from codec_runs import CONFIGS
from nar_runs import RATE, made_up, settings, small_config, train_tokenizer, write_column, write_cuts

pytestmark = pytest.mark.trainer

ONE_THREAD = ["train.threads=1", "data.threads=1"]


@pytest.fixture
def new_run(shardwave, tmp_path):
    return lambda name, *keys: runs.GeneratorRun(shardwave, tmp_path / name, [small_config(tmp_path), *keys])


@pytest.fixture
def run(shardwave, tmp_path):
    return runs.GeneratorRun(shardwave, tmp_path / "run", settings(tmp_path, shardwave))


def test_overfitted_clips_come_back_and_shuffled_texts_are_worse(new_run, shardwave, tmp_path):
    rows = [(text, codes) for text, (_, codes) in zip("abcd", made_up([8] * 4), strict=True)]
    # Only the text tells the clips apart.
    for _, codes in rows:
        codes[0], codes[:, :4] = rows[0][1][0], rows[0][1][:, :4]
    mixed = [(text, codes) for text, (_, codes) in zip("bcda", rows, strict=True)]
    source = write_column(tmp_path / "few", train=rows * 4, mixed=mixed * 4)
    model = runs.keys("model", {"width": 32, "head_size": 16, "feedforward": 64, "dropout": 0})
    keys = ["optimizer.eps=1e-8", "optimizer.grad_clip=1", "optimizer.lr=5e-3", "schedule.kind=cosine"]
    run = new_run("run", f"data.source={source}", "data.min_prompt_frames=4", *model, *keys)
    run.train("train.steps=500", "run.log_every=100", "run.samples=4")
    first, last = run.lines("val/loss")
    assert first["val/loss"] == pytest.approx(math.log(11), abs=0.1)
    assert last["val/loss"] < 0.05 * last["val/baseline_loss"]
    for item, (_, codes) in enumerate(rows):
        np.testing.assert_array_equal(np.load(run.folder / f"samples/{item}-sample.npy"), codes.T)
    assert run.lines("samples/filled_accuracy")[-1]["samples/filled_accuracy"] == 1
    assert shardwave.json("eval", run.folder, "--split", "mixed")["metrics"]["loss"] > 1


@pytest.mark.parametrize("batches", ["data.global_batch_size=5", "data.global_batch_seconds=6"])
def test_lhotse_cuts_give_the_same_run_as_a_column(new_run, tmp_path, batches):
    rows = made_up([4 + i % 13 for i in range(30)])
    folder = tmp_path / "encoded {a}#1"
    train, val = (
        write_cuts(tmp_path / name, folder, part, RATE)
        for name, part in [("a.jsonl.gz", rows[:20]), ("b.jsonl.gz", rows[20:])]
    )
    before = sorted(folder.rglob("*"))
    cuts = new_run("cuts", f"data.source={train}", f"data.val_cuts={val}", f"data.codes_dir={folder}")
    column = new_run(
        "column", f"data.source={write_column(tmp_path / 'codes', train=rows[:20], val=rows[20:])}"
    )
    for run in (cuts, column):
        run.train(batches, f"data.frame_rate={RATE}", "data.shuffle=none")
    for key in ("loss", "val/loss", "val/baseline_loss"):
        assert [line[key] for line in cuts.lines(key)] == pytest.approx(
            [line[key] for line in column.lines(key)], rel=1e-5
        )
    np.testing.assert_array_equal(
        np.load(cuts.sample(1) / "0-original.npy"), np.load(column.sample(1) / "0-original.npy")
    )
    assert sorted(folder.rglob("*")) == before


def test_missing_files_of_cuts_are_named_or_replaced(new_run, tmp_path):
    cuts = write_cuts(tmp_path / "cuts.jsonl.gz", tmp_path / "encoded", made_up([6] * 8))
    run = new_run(
        "run", f"data.source={cuts}", f"data.codes_dir={tmp_path / 'encoded'}", "data.global_batch_size=4"
    )
    assert "data.codes_dir is not a folder" in run.error(f"data.codes_dir={tmp_path / 'absent'}")
    (tmp_path / "encoded/2/book/cuts_5.pt").unlink()
    assert "cuts_5.pt" in run.error(status=1)
    run.train("data.on_bad_row=substitute")
    assert "cuts_5.pt" in (run.folder / "bad-rows.jsonl").read_text()


def test_cuts_whose_durations_show_another_rate_are_refused(new_run, tmp_path):
    cuts = write_cuts(tmp_path / "cuts.jsonl.gz", tmp_path / "encoded", made_up([20, 30] * 4), RATE)
    run = new_run("run", f"data.source={cuts}", f"data.codes_dir={tmp_path / 'encoded'}")
    assert "10 frames for each second of their durations, but data.frame_rate is 75" in run.error()
    assert not run.folder.exists()
    run.train("data.frame_rate=10.2")


def test_a_run_resumes_after_its_cuts_and_codes_have_moved(shardwave, new_run, tmp_path):
    def keys(folder):
        return f"data.source={folder}/cuts.jsonl.gz", f"data.codes_dir={folder}/encoded"

    first = tmp_path / "first"
    first.mkdir()
    write_cuts(first / "cuts.jsonl.gz", first / "encoded", made_up([6] * 8))
    run = new_run("run", *keys(first), "data.global_batch_size=4")
    run.train("train.steps=1")
    rows = shardwave.json("explain", run.folder, "--steps=1")["steps"][0]["rows"]
    moved = first.rename(tmp_path / "moved {here} #2")
    places = ["--source", moved / "cuts.jsonl.gz", "--root", moved / "encoded"]
    assert shardwave.json("explain", run.folder, "--steps=1", *places)["steps"][0]["rows"] == rows
    run.train(*keys(moved), "train.steps=2")
    assert [line["step"] for line in run.lines("loss")] == [1, 2]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (["model.codebooks=8"], ["4 values in a frame", "model.codebooks is 8"]),
        (["model.codebook_size=10"], ["token 10", "model.codebook_size is 10"]),
        (["data.frame_rate=75"], ["10 frames a second", "data.frame_rate is 75"]),
        (["model.positions=16"], ["train.jsonl:13", "16 frames", "model.positions is 16"]),
        (["tokenizer.model=", "model.text_vocabulary=255"], ["is 255", "256 tokens"]),
        (["tokenizer.model=absent.model"], ["tokenizer.model names absent.model"]),
        ([f"tokenizer.model={__file__}"], ["no SentencePiece model"]),
        (["data.seconds=1"], ["not their transcript"]),
        (["data.val_cuts=cuts.jsonl.gz"], ["needs data.codes_dir"]),
    ],
    ids=lambda value: value[0][:20],
)
def test_what_does_not_fit_is_refused_before_the_first_step(run, keys, words):
    message = run.error(*keys)
    assert all(word in message for word in words), message
    assert not (run.folder / "metrics.jsonl").exists()


@pytest.mark.parametrize("batches", ["data.global_batch_size=16", "data.global_batch_seconds=30"])
def test_rows_too_long_for_the_model_can_be_left_out(new_run, tmp_path, batches):
    source = write_column(tmp_path / "codes", train=made_up([6, 70, 9, 12] * 2))
    run = new_run("run", f"data.source={source}", batches)
    for keeping in ("data.max_seconds=7", "data.where=frames>6"):
        assert "70 frames, but model.positions is 64" in run.error(keeping)
        assert not run.folder.exists()
    new_run("shorter", f"data.source={source}", batches).train("data.max_seconds=5")
    new_run("chosen", f"data.source={source}", batches).train("data.where=frames<70")


def test_a_long_row_between_the_checked_ones_is_named_when_it_comes(new_run, tmp_path):
    source = write_column(tmp_path / "codes", train=made_up([6, 70] + [6] * 600))
    run = new_run("run", f"data.source={source}", "data.shuffle=none")
    result = run.shardwave(*run.arguments, check=False)
    assert result.returncode == 1
    assert "row 1" in result.stderr
    assert "70 frames, but model.positions is 64" in result.stderr


@pytest.mark.parametrize(("ranks", "slot"), [(1, 0), (2, 0), (2, 3)])
def test_an_error_in_a_step_saves_the_steps_before_it(new_run, tmp_path, ranks, slot):
    lengths = [6] * 2600
    lengths[12 + slot] = 70
    keys = [
        f"data.source={write_column(tmp_path / 'codes', train=made_up(lengths))}",
        "data.shuffle=none",
        *ONE_THREAD,
    ]
    keys += [
        "data.global_batch_size=4",
        "train.steps=5",
        "run.eval_batches=0",
        "run.samples=0",
        "run.log_every=2",
        f"--nproc={ranks}",
    ]
    run, steady = new_run("run", *keys), new_run("steady", *keys)
    assert "70 frames" in run.shardwave(*run.arguments, check=False).stderr.splitlines()[-1]
    assert [folder.name for folder in run.folder.glob("checkpoints/step-*")] == ["step-00000003"]
    for each in (run, steady):
        each.train(f"data.exclude_rows={12 + slot}")
    weights = "checkpoints/step-00000005/model.safetensors"
    assert (run.folder / weights).read_bytes() == (steady.folder / weights).read_bytes()
    assert [line["loss"] for line in run.lines("loss")] == [line["loss"] for line in steady.lines("loss")]


def test_a_tokenizer_may_move_but_not_change(run, shardwave, tmp_path):
    run.train()
    moved = (tmp_path / "pieces.model").rename(tmp_path / "moved.model")
    run.train("train.steps=5", f"tokenizer.model={moved}")
    older = run.folder / "checkpoints/step-00000004"
    assert shardwave.json("eval", older, f"tokenizer.model={moved}")["step"] == 4
    train_tokenizer(moved, vocab_size=20)
    assert "tokenizer.identity" in run.error("train.steps=6", f"tokenizer.model={moved}")
    assert "tokenizer.identity" in shardwave.error("sample", run.folder, "-o", tmp_path / "out", status=2)


def test_bpe_models_serve_without_sampling(run, tmp_path):
    key = f"tokenizer.model={train_tokenizer(tmp_path / 'bpe.model', model_type='bpe')}"
    assert "only a unigram model" in run.error(key)
    assert len(run.train(key, "tokenizer.sample_probability=0").lines("loss")) == 4


def from_config(name, shardwave, tmp_path, size, *keys):
    cuts = write_cuts(tmp_path / "cuts.jsonl.gz", tmp_path / "encoded", made_up([20, 30] * 8, 8, size))
    arguments = [CONFIGS / name, f"data.source={cuts}", f"data.codes_dir={tmp_path / 'encoded'}", *ONE_THREAD]
    return runs.GeneratorRun(shardwave, tmp_path / "run", [*arguments, *keys])


@pytest.mark.parametrize(
    ("config", "head_size", "count"),
    [("nar.yaml", 16, 140_617_728), ("nar.yaml", 64, 178_366_464), ("nar-profile.yaml", 16, 140_617_728)],
)
@pytest.mark.usefixtures("roomy_disk")
def test_the_full_size_has_its_parameter_count(shardwave, tmp_path, config, head_size, count):
    run = from_config(config, shardwave, tmp_path, 1024, f"model.head_size={head_size}")
    assert shardwave.json(*run.arguments, "--dry-run")["parameters"] == {"model": count}


def test_the_profile_config_traces_its_third_step(shardwave, tmp_path):
    model = runs.keys("model", {"width": 8, "layers": 1, "heads": 1, "feedforward": 8})
    run = from_config("nar-profile.yaml", shardwave, tmp_path, 1024, *model).train()
    assert "aten::gelu" in (run.folder / "profile/step-00000003/trace.json").read_text()
    assert [line["loss"] for line in run.lines("loss")] == pytest.approx([math.log(1024)] * 4, abs=0.05)


def test_the_tiny_config_runs(shardwave, tmp_path):
    run = from_config("nar-tiny.yaml", shardwave, tmp_path, 64).train("train.steps=1", "run.eval_batches=1")
    assert run.lines("val/loss")[-1]["val/loss_level_7"] == pytest.approx(math.log(64), abs=0.3)


@pytest.mark.slow
def test_the_full_size_completes_a_step(shardwave, tmp_path):
    run = from_config(
        "nar.yaml", shardwave, tmp_path, 1024, "train.steps=1", "run.eval_batches=0", "run.samples=0"
    )
    assert run.train().lines("loss")[0]["loss"] == pytest.approx(math.log(1024), abs=0.5)
