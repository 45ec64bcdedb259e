"""`encode`, and `sample` on what it stores."""

import json
import subprocess
import sys
import time

import codec_reference as reference
import numpy as np
import pytest
import scipy.fft
import soundfile
import torch
from codec_runs import RATE, SMALL, Run, noisy_tones, write_clips

pytestmark = pytest.mark.trainer

HOP = 6
LENGTHS = [1, 5, 6, 700, 3001]
TRANSFORMER = {"n_transformer_layers": 2, "latent_dim": 8, "transformer_heads": 2, "transformer_window": 3}
RVQ = ["model.bottleneck=rvq", "model.codebooks=3", "model.codebook_size=8", "model.codebook_dim=2"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("encode")


@pytest.fixture(scope="module")
def sounds(folder):
    return write_clips(folder / "sounds", [noisy_tones(length, length) for length in LENGTHS])


def trained(shardwave, sounds, folder, *settings):
    run = Run(shardwave, sounds, folder)
    # So high a rate that no weight stays near its start.
    run.train("discriminator.periods=[]", "discriminator.fft_sizes=[]", "optimizer.lr=0.03", *settings)
    return run


@pytest.fixture(scope="module")
def vae(shardwave, sounds, folder):
    return trained(shardwave, sounds, folder / "vae", *(f"model.{k}={v}" for k, v in TRANSFORMER.items()))


@pytest.fixture(scope="module")
def rvq(shardwave, sounds, folder):
    return trained(shardwave, sounds, folder / "rvq", *RVQ)


@pytest.fixture(scope="module")
def oracle(vae):
    codec = reference.Codec(SMALL["model"] | TRANSFORMER, channels=2)
    codec.load_state_dict({name: torch.tensor(weight) for name, weight in vae.tensors("model").items()})
    return codec.requires_grad_(False)


@pytest.fixture(scope="module")
def encoded(shardwave, sounds, vae, rvq, folder):
    codecs = ["--codec", vae.folder, "--codec", rvq.folder, "--columns", "vae,mean,std,codec"]
    shardwave("encode", sounds, folder / "encoded", *codecs, "--dtype", "float32", "--chunk-seconds", 0.01)
    return folder / "encoded"


def audio_of(sounds, row):
    return torch.tensor(soundfile.read(sounds / f"{row:02}.wav", dtype="float32", always_2d=True)[0].T)[None]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("row", range(len(LENGTHS)))
def test_latents_from_chunks_are_those_of_one_pass_in_pytorch(shardwave, sounds, encoded, oracle, row):
    mean, std = (part[0].T.numpy() for part in oracle.encode(audio_of(sounds, row)))
    draws = [reference.keyed_normal(0, "encode", "train", "latent", row, i) for i in range(mean.size)]
    for name, expected in {
        "mean": mean,
        "std": std,
        "vae": mean + std * np.reshape(draws, mean.shape),
    }.items():
        stored = shardwave.array(encoded, row, "--column", name)
        assert stored.shape == (-(-LENGTHS[row] // HOP), SMALL["model"]["vae_dim"])
        np.testing.assert_allclose(stored, expected, atol=2e-5, err_msg=name)


@pytest.mark.parametrize("rates", ["2", "7,2", "2,2,3"])
def test_chunks_overlap_enough_for_any_strides(shardwave, sounds, tmp_path, rates):
    run = trained(
        shardwave,
        sounds,
        tmp_path / "run",
        *(f"model.{n}coder_rates={rates}" for n in ("en", "de")),
        "model.decoder_dim=16",
    )
    for name, seconds in {"whole": 100, "cut": 0.02}.items():
        options = ["--columns", "mean", "--dtype", "float32", "--chunk-seconds", seconds]
        shardwave("encode", sounds, tmp_path / name, "--codec", run.folder, *options)
    whole, cut = (shardwave.array(tmp_path / name, 4, "--column", "mean") for name in ("whole", "cut"))
    np.testing.assert_allclose(cut, whole, atol=2e-6 * np.abs(whole).max(), rtol=0)


def test_a_column_and_a_file_decode_as_in_pytorch(shardwave, sounds, encoded, vae, oracle, tmp_path):
    result = shardwave.json(
        "sample", vae.folder, "--source", encoded, "--column", "vae", "--row", 3, "--count", 9, "-o", tmp_path
    )
    assert result["files"] == [str(tmp_path / f"{row}-vae.wav") for row in (3, 4)]
    latents = torch.tensor(shardwave.array(encoded, 4, "--column", "vae").T)[None]
    heard, rate = soundfile.read(tmp_path / "4-vae.wav")
    assert rate == RATE
    np.testing.assert_allclose(heard, oracle.decode(latents)[0].T, atol=1e-4)

    shardwave("export", vae.folder, "-o", tmp_path / "vae.safetensors")
    shardwave("sample", tmp_path / "vae.safetensors", "--input", sounds / "04.wav", "-o", tmp_path)
    expected = oracle.decode(oracle.encode(audio_of(sounds, 4))[0])[0, :, : LENGTHS[4]]
    np.testing.assert_allclose(soundfile.read(tmp_path / "04-reconstruction.wav")[0], expected.T, atol=1e-4)


def test_a_clip_of_several_chunks_is_decoded_without_seams(shardwave, sounds, tmp_path):
    # At this rate 10 s are 167 frames.
    run = trained(shardwave, sounds, tmp_path / "run", "data.sample_rate=100", "data.seconds=1")
    codec = reference.Codec(SMALL["model"], channels=2).requires_grad_(False)
    codec.load_state_dict({name: torch.tensor(weight) for name, weight in run.tensors("model").items()})
    latents = np.random.default_rng(0).standard_normal((1, 600, 3), dtype=np.float32)
    np.save(tmp_path / "latents.npy", latents)
    (column,) = shardwave.json("inspect", tmp_path / "latents.npy")["splits"]["train"]["columns"]
    shardwave(
        "sample",
        run.folder,
        "--source",
        tmp_path / "latents.npy",
        "--column",
        column,
        "-o",
        tmp_path / "a.wav",
    )
    expected = codec.decode(torch.tensor(latents).mT)[0].T
    np.testing.assert_allclose(soundfile.read(tmp_path / "a.wav")[0], expected, atol=1e-4)


def test_codes_decode_to_the_reconstruction(shardwave, encoded, rvq, tmp_path):
    for column in ("codec", "audio"):
        shardwave("sample", rvq.folder, "--source", encoded, "--column", column, "--row", 4, "-o", tmp_path)
    from_codes, direct = (soundfile.read(tmp_path / f"4-{column}.wav")[0] for column in ("codec", "audio"))
    np.testing.assert_allclose(from_codes[: LENGTHS[4]], direct, atol=1e-4)


@pytest.fixture
def job(shardwave, clips, vae, rvq, tmp_path):
    """Arguments for all kinds of column on two splits, and what one process makes of them."""
    shardwave("prepare", clips, tmp_path / "data", "--val-fraction", 0.3, "--sample-rate", 11025)
    options = [
        "--codec",
        vae.folder,
        "--codec",
        rvq.folder,
        "--semantic",
        4,
        "--shard-rows",
        1,
        "--threads",
        1,
    ]
    result = shardwave.json("encode", tmp_path / "data", tmp_path / "alone", *options)
    return ["encode", tmp_path / "data", tmp_path / "out", *options], contents(tmp_path / "alone"), result


def test_ranks_write_the_bytes_of_one_process(shardwave, job, tmp_path):
    arguments, expected, result = job
    assert result["columns"] == {
        "vae": {"dtype": "float16", "shape": [None, 3], "rate": RATE / HOP},
        "codec": {"dtype": "uint16", "shape": [None, 3], "rate": RATE / HOP},
        "semantic": {"dtype": "uint16", "shape": [None], "rate": 25},
    }
    assert result["splits"].keys() == {"train", "val"}
    assert shardwave.json(*arguments, "--nproc", 3) == result | {"out": str(tmp_path / "out")}
    assert contents(tmp_path / "out") == expected
    shardwave("verify", tmp_path / "out", "--deep")


def test_tasks_of_srun_may_run_at_any_time(shardwave, job, tmp_path):
    arguments, expected, _ = job
    srun = {"SLURM_STEP_ID": "0", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2"}
    assert shardwave.json(*arguments, env=srun | {"SLURM_PROCID": "1"})["unfinished_parts"] == 6
    assert "made with made_by" in shardwave.error(*arguments, "--seed", 1, status=2)
    assert shardwave.json(*arguments, "--task", "0/2")["unfinished_parts"] == 0
    assert contents(tmp_path / "out") == expected


@pytest.mark.slow
def test_torchrun_shares_the_work(shardwave, job, tmp_path):
    arguments, expected, _ = job
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    on_loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *on_loopback, shardwave.path, *map(str, arguments)], check=True, timeout=300)
    assert contents(tmp_path / "out") == expected


def test_a_killed_job_keeps_its_finished_parts(shardwave, job, tmp_path):
    arguments, expected, _ = job
    out = tmp_path / "out"
    with subprocess.Popen([shardwave.path, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (out / "train-00002.vae.shard").exists():
            time.sleep(0.001)
        process.kill()
    first = (out / "train-00000.vae.shard").stat()
    shardwave(*arguments)
    assert contents(out) == expected
    assert (out / "train-00000.vae.shard").stat().st_mtime_ns == first.st_mtime_ns


def test_columns_are_named_and_another_codec_is_noticed(shardwave, sounds, encoded, vae, rvq, tmp_path):
    arguments = ["encode", encoded, tmp_path / "out", "--codec"]
    assert "already has a column 'codec'" in shardwave.error(*arguments, rvq.folder, status=2)
    assert list(shardwave.json(*arguments, rvq.folder, "--columns", "again=codec")["columns"]) == ["again"]
    again, first = (shardwave.array(tmp_path / "out", 4, "--column", name) for name in ("again", "codec"))
    np.testing.assert_array_equal(again, first)
    longer = trained(shardwave, sounds, tmp_path / "longer", *RVQ, "train.steps=5")
    assert "made with made_by" in shardwave.error(
        *arguments, longer.folder, "--columns", "again=codec", status=2
    )


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        ("", "nothing to encode with"),
        ("--codec VAE --columns codec", "none of --columns uses a --codec with a VAE"),
        ("--codec RVQ --columns codec,mean", "'mean' needs a --codec with a VAE"),
        ("--codec VAE --columns maen", "mean"),
        ("--codec VAE --columns a=mean,a=std", "two columns are named 'a'"),
        ("--codec VAE --codec VAE", "second codec"),
        ("--codec VAE --dtype int8", "float16 or float32"),
        ("--codec VAE --chunk-seconds 0", "above 0"),
        ("--codec VAE --features vae", "add --semantic"),
        ("--codec VAE --threads 0", "--threads"),
        ("--semantic 1", "from 2 to 65536"),
        ("--semantic 500", "frames for 500 clusters"),
        ("--semantic 2 --semantic-rate 101", "100 frames a second"),
        ("--semantic 2 --features audio", "does not hold a vector"),
    ],
)
def test_wrong_options_are_refused(shardwave, sounds, vae, rvq, tmp_path, options, finding):
    words = [{"VAE": vae.folder, "RVQ": rvq.folder}.get(word, word) for word in options.split()]
    assert finding in shardwave.error("encode", sounds, tmp_path / "out", *words, status=2)
    assert not (tmp_path / "out/dataset.json").exists()


def test_sample_refuses_what_the_codec_did_not_make(shardwave, sounds, encoded, vae, rvq, tmp_path):
    def error(run, *options):
        return shardwave.error("sample", run.folder, *options, status=2)

    rows = ["--source", encoded, "-o", tmp_path]
    assert "has no codebooks" in error(vae, *rows, "--column", "codec")
    assert "latents of 6 channels, not 3" in error(rvq, *rows, "--column", "vae")
    assert "has no row 5" in error(vae, *rows, "--row", 5)
    assert "either --input or --source" in error(vae, "--column", "vae")
    assert "lies in the source" in error(vae, "--input", sounds / "04.wav", "-o", sounds / "04.wav")
    np.save(tmp_path / "codes.npy", np.full((1, 4, 3), 8))
    (column,) = shardwave.json("inspect", tmp_path / "codes.npy")["splits"]["train"]["columns"]
    assert "none is 8" in error(rvq, "--source", tmp_path / "codes.npy", "--column", column, "-o", tmp_path)


def test_a_damaged_checkpoint_is_passed_over_with_a_warning(shardwave, sounds, tmp_path):
    run = trained(shardwave, sounds, tmp_path / "run", "run.checkpoint_every=2")
    (run.checkpoints()[-1] / "model.safetensors").write_bytes(b"cut short")
    assert "step-00000004" in shardwave("encode", sounds, tmp_path / "out", "--codec", run.folder).stderr


def test_a_damaged_row_is_named(shardwave, vae, tmp_path):
    clip = noisy_tones(0, 300)
    source = write_clips(tmp_path / "clips", [clip, np.where(np.arange(300)[:, None] == 7, np.nan, clip)])
    assert "01.wav (row 1)" in shardwave.error("encode", source, tmp_path / "out", "--codec", vae.folder)


def features_dataset(folder, rows, **column):
    folder.mkdir()
    for number, row in enumerate(rows):
        np.save(folder / f"{number}.npy", row)
    (folder / "metas.jsonl").write_text("".join(f'{{"id": "{number}"}}\n' for number in range(len(rows))))
    split = {
        "metas": "metas.jsonl",
        "columns": {"mert": {"storage": "files", "pattern": "{id}.npy", **column}},
    }
    description = {"format": "shardwave-dataset", "version": 1, "splits": {"train": split}}
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def nearest(points, centroids):
    return ((points[:, None].astype(float) - centroids) ** 2).sum(-1).argmin(1)


def test_kmeans_finds_planted_clusters_with_any_ranks_and_threads(shardwave, tmp_path):
    rng = np.random.default_rng(0)
    centres = 10 * rng.standard_normal((6, 16))
    labels = [rng.integers(6, size=rng.integers(300, 900)) for _ in range(5)]
    rows = [(centres[own] + 0.3 * rng.standard_normal((len(own), 16))).astype(np.float32) for own in labels]
    source = features_dataset(tmp_path / "source", [row.T for row in rows], time_axis=1)
    options = ["--semantic", 6, "--features", "mert", "--shard-rows", 2]
    shardwave("encode", source, tmp_path / "one", *options, "--threads", 2)
    shardwave("encode", source, tmp_path / "two", *options, "--nproc", 2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")

    centroids = np.load(tmp_path / "one/centroids.npy")
    token_of = nearest(centres, centroids)
    points, planted = np.concatenate(rows), np.concatenate(labels)
    means = [points[planted == centre].mean(0, dtype=float) for centre in range(6)]
    np.testing.assert_allclose(centroids[token_of], means, atol=1e-5)
    np.testing.assert_array_equal(
        shardwave.array(tmp_path / "one", 3, "--column", "semantic"), token_of[labels[3]]
    )


@pytest.mark.parametrize("rate", [75, 25, 50])
def test_given_centroids_label_the_mean_over_each_tokens_time(shardwave, tmp_path, rate):
    rng = np.random.default_rng(rate)
    row, centroids = (
        rng.standard_normal((100, 4)).astype(np.float16),
        rng.standard_normal((300, 4), np.float32),
    )
    source = features_dataset(tmp_path / "source", [row, row[:1]], rate=75)
    np.save(tmp_path / "given.npy", centroids)
    options = ["--centroids", tmp_path / "given.npy", "--features", "mert", "--semantic-rate", rate]
    shardwave("encode", source, tmp_path / "out", *options)
    spans = [row[i * 75 // rate : -(-(i + 1) * 75 // rate)] for i in range(-(-100 * rate // 75))]
    expected = nearest(np.array([span.mean(0, dtype=float) for span in spans]), centroids)
    np.testing.assert_array_equal(shardwave.array(tmp_path / "out", 0, "--column", "semantic"), expected)
    np.testing.assert_array_equal(np.load(tmp_path / "out/centroids.npy"), centroids)


def test_mfccs_are_those_of_numpy_and_their_centroids_serve_again(shardwave, sounds, tmp_path):
    # Longer than a chunk of the analysis.
    rng = np.random.default_rng(0)
    levels = np.repeat(rng.uniform(0, 0.2, 31 * 8), 2000)[:-123]
    clip = (levels * np.convolve(rng.standard_normal(len(levels)), [1, 0.9], "same")).astype(np.float32)
    soundfile.write(tmp_path / "clip.wav", clip, 16_000, subtype="FLOAT")
    shardwave("encode", tmp_path / "clip.wav", tmp_path / "out", "--semantic", 20)

    frames = -(-len(clip) // 160)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(clip, (400, 800)), 640)[::160][: frames + 2]
    spectra = np.abs(np.fft.rfft(windows * np.hanning(641)[:-1]))
    bands = np.log(spectra @ reference.mel_bank(16_000, 640, 40).numpy().T + 1e-5)
    cepstra = scipy.fft.dct(bands, norm="ortho")[:, :13]
    vectors = np.hstack([cepstra[1:-1], cepstra[2:] - cepstra[:-2]])
    points = np.array([vectors[first : first + 4].mean(0) for first in range(0, frames, 4)])
    centroids = np.load(tmp_path / "out/centroids.npy")
    tokens = shardwave.array(tmp_path / "out", 0, "--column", "semantic")
    np.testing.assert_array_equal(tokens, nearest(points, centroids))
    np.testing.assert_allclose(centroids, [points[tokens == token].mean(0) for token in range(20)], atol=1e-4)

    shardwave(
        "encode", tmp_path / "clip.wav", tmp_path / "again", "--centroids", tmp_path / "out/centroids.npy"
    )
    np.testing.assert_array_equal(shardwave.array(tmp_path / "again", 0, "--column", "semantic"), tokens)
    np.save(tmp_path / "narrow.npy", centroids[:, :5])
    message = shardwave.error(
        "encode", sounds, tmp_path / "no", "--centroids", tmp_path / "narrow.npy", status=2
    )
    assert "centroids of 5 values, but the features have 26" in message
