"""`inspect`: its figures against numpy and ffmpeg, and its advice by following it."""

import json
import os
import re
import shlex
import subprocess

import h5py
import numpy as np
import pytest
import soundfile
from small_datasets import memmaps, noise_folder, write_lines

PERCENTS = [0, 1, 5, 25, 50, 75, 95, 99, 100]


def train_column(shardwave, name, *arguments):
    return shardwave.json("inspect", *arguments)["splits"]["train"]["columns"][name]


@pytest.mark.parametrize("longest", [900, 40_000])
def test_durations_are_numpys(shardwave, tmp_path, longest):
    lengths = np.geomspace(80, longest, 37).astype(int)
    noise_folder(tmp_path, lengths)
    split = shardwave.json("inspect", tmp_path)["splits"]["train"]
    durations = split["columns"]["audio"]["durations"]
    assert split["seconds"] == pytest.approx(lengths.sum() / 8000)
    assert split["bytes"] == sum(file.stat().st_size for file in tmp_path.iterdir())
    assert not durations["is_sample"]
    assert list(durations["percentiles"].values()) == pytest.approx(np.percentile(lengths / 8000, PERCENTS))
    counts = durations["histogram"]["counts"]
    assert counts == np.histogram(lengths / 8000, durations["histogram"]["edges"])[0].tolist()
    assert sum(counts) == 37
    assert 6 <= len(counts) <= 16
    bars = re.findall(r" s \|(#*) ?(\d*)", shardwave("inspect", tmp_path).stdout)
    assert [(bool(bar), int(count or 0)) for bar, count in bars] == [(count > 0, count) for count in counts]


def test_a_large_dataset_is_sampled_and_says_so(shardwave, tmp_path):
    noise_folder(tmp_path, [8000])
    # Alternating lengths would defeat an even stride.
    rows = [{"path": "000.wav", "offset": 0, "duration": 0.25 + 0.5 * (row % 2)} for row in range(24_000)]
    manifest = write_lines(tmp_path / "m.jsonl", rows)
    audio = train_column(shardwave, "audio", manifest)
    assert audio["seconds"] == pytest.approx(12_000)
    assert audio["durations"]["is_sample"]
    assert audio["durations"]["mean"] == pytest.approx(0.5, abs=0.02)
    assert "in a sample of 2000 rows" in shardwave("inspect", manifest).stdout


def test_the_totals_of_arrays_that_are_audio_follow_their_metas(shardwave, tmp_path):
    timing = {"audio": {"rate": 100, "time_axis": 1, "length_field": "frames"}}
    memmaps(tmp_path, {"train": {"audio": np.ones((2, 1, 90), "f4")}}, timing, [{"frames": 90}] * 2)
    for frames in [10, 10, 50]:
        write_lines(tmp_path / "train.jsonl", [{"frames": 90}, {"frames": frames}])
        assert train_column(shardwave, "audio", tmp_path)["seconds"] == pytest.approx(0.9 + frames / 100)


def test_latent_statistics_cover_only_valid_frames(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    vae = (rng.normal(size=(150, 90, 33)) * rng.uniform(0.01, 3, 33) + rng.normal(size=33) * 1e4).astype("f4")
    frames = rng.integers(1, 91, 150)
    vae[7, 0, 5] = np.nan
    extra = {"vae": {"rate": 10, "length_field": "frames"}, "turned": {"time_axis": 1}}
    turned = rng.normal(size=(150, 3, 2500)).astype("f2")
    columns = {"vae": vae, "turned": turned, "embedding": vae[:, 1]}
    memmaps(tmp_path, {"train": columns}, extra, metas=[{"frames": int(count)} for count in frames])
    result = shardwave("inspect", tmp_path, "--stats", "-o", tmp_path / "stats.json", "--json")
    assert "leave out 1 of 150 rows, first row 7" in result.stderr
    assert json.loads(result.stdout)["splits"]["train"]["seconds"] == pytest.approx(frames.sum() / 10)

    saved = json.loads((tmp_path / "stats.json").read_text())
    assert (saved["format"], saved["version"], saved["split"]) == ("shardwave-statistics", 1, "train")
    for name, values in {
        "vae": np.concatenate([vae[row, : frames[row]] for row in range(150) if row != 7]),
        "turned": turned.transpose(0, 2, 1).reshape(-1, 3),
        "embedding": vae[:, 1],
    }.items():
        assert saved["columns"][name]["frames"] == len(values)
        np.testing.assert_allclose(saved["columns"][name]["mean"], values.astype("f8").mean(0), rtol=1e-9)
        np.testing.assert_allclose(saved["columns"][name]["std"], values.astype("f8").std(0), rtol=1e-8)

    one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0))), shardwave.path]
    alone = subprocess.run(
        [*one_cpu, "inspect", tmp_path, "--stats", "--json"], capture_output=True, check=True
    )
    assert alone.stdout.decode() == result.stdout
    chosen = shardwave.json("inspect", tmp_path, "--stats", "--stats-rows=20", "--columns=turned")
    rows = {
        name: column.get("stats", {}).get("rows")
        for name, column in chosen["splits"]["train"]["columns"].items()
    }
    assert rows == {"vae": None, "turned": 20, "embedding": None}


def test_codebook_use_and_perplexity(shardwave, tmp_path):
    rng = np.random.default_rng(1)
    codes = np.stack(
        [rng.integers(0, 1024, (20, 300)), rng.geometric(0.2, (20, 300)), np.full((20, 300), 7)], -1
    )
    codes[3, 280:, 1] = -100
    memmaps(tmp_path, {"train": {"codec": codes, "turned": codes.transpose(0, 2, 1).astype("i2")}})
    for name in ["codec", "turned"]:
        stats = train_column(shardwave, name, tmp_path, "--stats")["stats"]
        assert (stats["min"], stats["max"], stats["other_values"]) == (-100, codes.max(), 20)
        for book, tokens in zip(stats["codebooks"], codes.reshape(-1, 3).T, strict=True):
            shares = np.unique(tokens[tokens >= 0], return_counts=True)[1] / np.sum(tokens >= 0)
            assert book["used"] == len(shares)
            assert book["perplexity"] == pytest.approx(np.exp(-np.sum(shares * np.log(shares))))
    assert "1 used, perplexity 1.0" in shardwave("inspect", tmp_path, "--stats").stdout
    assert "no latents" in shardwave.error(
        "inspect", tmp_path, "--stats", "-o", tmp_path / "s.json", status=2
    )


def test_loudness_clipping_and_silence(shardwave, tmp_path):
    tone = np.sin(np.arange(48_000 * 7) * 2 * np.pi * 440 / 48_000)
    loud = np.clip(1.5 * tone, -1, 1) * (np.arange(len(tone)) < 48_000 * 6)
    soundfile.write(tmp_path / "a.wav", np.stack([loud, 0.1 * loud], 1), 48_000, "FLOAT")
    soundfile.write(tmp_path / "b.wav", 1e-4 * tone[:48_000], 48_000, "FLOAT")
    stats = train_column(shardwave, "audio", tmp_path, "--stats")["stats"]
    assert stats["clipped_samples"] == np.sum(np.abs(loud.astype("f4")) >= 32767 / 32768)
    assert (stats["clipped_rows"], stats["silent_rows"], stats["silent_share"]) == (1, 1, 2 / 8)
    assert [stats["peak_db"]["percentiles"][at] for at in ["0", "100"]] == pytest.approx([-80, 0], abs=0.01)
    meter = ["ffmpeg", "-nostats", "-i", tmp_path / "a.wav", "-af", "ebur128", "-f", "null", "-"]
    lufs = re.findall(
        r"I: +(\S+) LUFS", subprocess.run(meter, capture_output=True, text=True, check=True).stderr
    )
    assert stats["loudness_lufs"]["count"] == 1
    assert stats["loudness_lufs"]["mean"] == pytest.approx(float(lufs[-1]), abs=0.1)


def advice_on(shardwave, source):
    result = shardwave("inspect", source, check=False)
    assert result.returncode != 0
    assert len(result.stderr.splitlines()) == 1
    return result.stdout


def save_description(advice):
    file, text = re.search(r"save this as (.*) and name.*\n(\{\n(?s:.*)\n\})\n", advice).groups()
    with open(file, "x") as out:
        out.write(text)
    return file


def test_following_the_advice_opens_an_hdf5_file(shardwave, tmp_path):
    rng = np.random.default_rng(2)
    arrays = {
        "train/x": (5, 2, 40),
        "train/it's $(noisy)": (5, 40, 2),
        "train/label": (5,),
        "test/x": (3, 2, 40),
    }
    arrays = {key: rng.normal(size=shape) for key, shape in arrays.items()}
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({**arrays, "train/bands": np.arange(9)})
        file.update({f"traces/t{number}": np.ones((2, 7)) for number in range(20)})
    advice = advice_on(shardwave, tmp_path / "a.h5")
    assert re.search(r"train/x +float64 \(5, 2, 40\)", advice)
    assert "20 arrays" in advice
    commands = [shlex.split(line)[1:] for line in advice.splitlines() if line.startswith("  shardwave")]
    splits = [shardwave.json(*command)["splits"]["train"] for command in commands]
    found = sorted((split["rows"], split["columns"]["waveform"]["shape"]) for split in splits)
    assert found == [(3, [2, 40]), (5, [2, 40]), (5, [2, 40]), (20, [2, 7])]
    description = save_description(advice)
    for key, values in arrays.items():
        split, column = key.replace(" ", "_").split("/")
        np.testing.assert_array_equal(
            shardwave.array(description, 2, "--split", split, "--column", column), values[2]
        )


@pytest.mark.parametrize("seed", range(3))
def test_following_the_advice_opens_a_folder_of_memmaps(shardwave, tmp_path, seed):
    rng = np.random.default_rng(seed)
    latents = rng.normal(size=(6, 250, 20)) + rng.normal(size=20)
    spoilt = latents.astype("f2")
    spoilt[0, 3, 5:7] = np.nan, np.inf
    arrays = {
        "half": latents.astype("f2"),
        "spoilt": spoilt,
        "single": latents.astype("f4"),
        "widened": latents.astype("f2").astype("f4"),
        "double": latents,
        "codec": rng.integers(0, 2048, (6, 750, 12)).astype("u2"),
        "semantic": rng.integers(0, 10_000, (6, 750)).astype("u2"),
        "long": rng.integers(0, 500, (6, 77)),
    }
    for split, rows in [("train", 6), ("val", 2)]:
        write_lines(tmp_path / f"{split}_metas.jsonl", [{"id": row} for row in range(rows)])
        for name, values in arrays.items():
            values[:rows].tofile(tmp_path / f"{split}_{name}.bin")
    advice = advice_on(shardwave, tmp_path)
    assert "a table of 6 rows" in advice
    as_json = json.loads(shardwave("inspect", tmp_path, "--json", check=False).stdout)["advice"]
    with open(save_description(advice)) as file:
        assert json.load(file) == as_json["description"]
    for name, values in arrays.items():
        np.testing.assert_array_equal(
            shardwave.array(tmp_path, 1, "--split=val", "--column", name), values[1], strict=True
        )


def test_a_config_in_the_folder_is_preferred_to_guessing(shardwave, tmp_path):
    np.zeros((2, 750), "u2").tofile(tmp_path / "tokens.bin")
    (tmp_path / "config.json").write_text(json.dumps({"train_semantic_memmap_filename": "tokens.bin"}))
    advice = advice_on(shardwave, tmp_path)
    assert f"shardwave inspect {tmp_path}/config.json" in advice
    assert "save this" not in advice
