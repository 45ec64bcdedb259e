"""What a user sees of configs and of mistakes in them."""

import json
import re

import pytest
import yaml
from codec_runs import CONFIGS, SMALL

pytestmark = pytest.mark.trainer


def resolved(run, *more):
    return json.loads(run.train("--dry-run", "--json", *more).stdout)["config"]


def test_a_misspelt_key_is_reported_ahead_of_the_missing_ones(shardwave, tmp_path):
    config = tmp_path / "typo.yaml"
    config.write_text("recipe: codec\ndata:\n  seconds: -1\n  sorce: songs\n")
    message = shardwave.error("train", config, "--nproc", "2", status=2)
    assert f"{config}:4: unknown key 'data.sorce'" in message
    assert "'data.source'" in message


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("train.stepz=3", "'train.steps'"),
        ("train.steps", "key=value"),
        ("train.steps=2.5", "whole number"),
        ("optimizer.lr=nan", "optimizer.lr cannot be 'nan'"),
        ("model=3", "is a section"),
        ("recipe=codek", "'codec'"),
        ("run.dir=", "'run.dir' is not set"),
        ("model.decoder_rates=[2,2]", "multiply to 4, but model.encoder_rates to 6"),
        ("model.encoder_rates=[1,6]", "cannot be '1'"),
        ("model.decoder_dim=10", "multiple of 4"),
        ("loss.mel_bands=[5]", "loss.mel_windows has 2"),
        ("schedule.warmup=1000", "below 1"),
        ("data.val_split=held", "held"),
        ("--nproc=0", "--nproc"),
        ("train.compile=true", "no form in LibTorch"),
        ("fsdp=true", "whole model"),
        ("train.init_optimizer=true", "without train.init_from"),
        ("run.best_metric=val_ema/mel_loss", "if there is an EMA"),
        ("train.tf32=yes", "true or false"),
        ("ema.widths=[0.1,0.1]", "repeats a width"),
        ("ema.widths=[0.5]", "to 0.28"),
        ("data.skip_steps=[3,2]", "rising list of pairs"),
        ("data.test_split=held", "held"),
        ("optimizer.groups.slow.lr_scale=0.1", "optimizer.groups.slow.match is not set"),
        ("optimizer.groups.slow.match=encodr.*", "matches no parameter"),
    ],
)
def test_a_wrong_setting_gets_one_message(run, setting, expected):
    assert expected in run.error(setting)
    assert not run.folder.exists()


def test_crops_that_are_too_short_name_a_length_that_works(run):
    message = run.error("data.seconds=0.005")
    run.train("data.seconds=" + re.search(r"at least ([\d.]+),", message)[1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "not a config"),
        ("recipe: codec\ntrain:\n\tsteps: 3\n", "not tabs"),
        ("recipe:\u00a0codec\ntrain:\n  steps: 3\n", "no-break spaces"),
        ("recipe: codec\ntrain: {steps: 3}\ntrain.steps: 4\n", ":3: 'train.steps' is already set on line 2"),
        ("recipe: codec\n---\ntrain: {steps: 3}\n", "second document"),
        ("a: &a {b: *a}\n", "too deeply nested"),
    ],
)
def test_a_malformed_file_gets_one_message(run, text, expected):
    run.config.write_text(text, encoding="utf-8")
    assert expected in run.error()


def test_missing_data_gets_one_message_however_many_ranks(run, tmp_path):
    assert "nowhere" in run.error(f"data.source={tmp_path}/nowhere", "--nproc", "3", status=1)
    assert not run.folder.exists()


def test_other_files_are_never_taken_for_a_run_folder(run, clips):
    assert "inside data.source" in run.error(f"run.dir={clips}/run")
    run.folder.mkdir()
    (run.folder / "config.json").write_text("mine")
    assert "not a run folder" in run.error()
    assert [file.read_text() for file in run.folder.iterdir()] == ["mine"]


def test_json_and_other_encodings_and_line_ends_mean_the_same(run):
    expected = resolved(run)
    assert {key: expected["model"][key] for key in SMALL["model"]} == SMALL["model"]
    for content in [
        json.dumps(SMALL, indent="\t").encode(),
        yaml.safe_dump(SMALL).replace("\n", "\r\n").encode("utf-16"),
        yaml.safe_dump(SMALL).replace("\n", "\r").encode(),
    ]:
        run.config.write_bytes(content)
        assert resolved(run) == expected


def test_the_command_line_wins(run):
    config = resolved(run, "train.steps=1e5", "discriminator.periods=5,7", "optimizer.lr=1", "optimizer.lr=2")
    assert config["train"]["steps"] == 100_000
    assert config["discriminator"]["periods"] == [5, 7]
    assert config["optimizer"]["lr"] == 2


def test_help_has_an_example(shardwave):
    assert "shardwave train codec-tiny data.source=" in shardwave("train", "--help").stdout


def test_a_bare_name_is_a_config_that_comes_with_the_trainer(shardwave, clips, tmp_path):
    keys = [f"data.source={clips}", f"run.dir={tmp_path / 'run'}", "--dry-run"]
    (tmp_path / "codec-tiny").mkdir()
    named = shardwave.json("train", "codec-tiny", *keys, cwd=tmp_path)
    assert named == shardwave.json("train", CONFIGS / "codec-tiny.yaml", *keys)
    assert "write codec-tiny for" in shardwave.error("train", "configs/codec-tiny.yaml", *keys, cwd=tmp_path)
    assert "codec, codec-tiny, " in shardwave.error("train", "codek", *keys, cwd=tmp_path, status=2)


def test_a_command_gets_the_users_search_path_and_not_the_wheels(run, tmp_path):
    variables = {"LD_LIBRARY_PATH": "/of/the/wheel:/mine", "SHARDWAVE_USERS_LIBRARY_PATH": "/mine"}
    run.train("train.steps=1", f"run.on_finish=printenv LD_LIBRARY_PATH > {tmp_path / 'seen'}", env=variables)
    assert (tmp_path / "seen").read_text() == "/mine\n"
