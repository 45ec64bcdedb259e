"""The quantiser, frozen encoders, decoders for stored features, and 16-bit arithmetic."""

import json

import numpy as np
import pytest
import soundfile
from codec_runs import CONFIGS, RATE, Run, noisy_tones, write_clips

pytestmark = pytest.mark.trainer

RVQ = ["model.bottleneck=rvq", "model.codebooks=3", "model.codebook_size=8", "model.codebook_dim=2"]
SCALES = ["discriminator.rates=[1,2]", "discriminator.scale_widths=[4,4,4]"]
TRANSFORMER = ["model.n_transformer_layers=1", "model.transformer_heads=1", "model.transformer_window=3"]
PLAIN = ["discriminator.periods=[]", "discriminator.fft_sizes=[]"]
FEATURES = ["data.feature_column=mert", "model.decoder_rates=[5,2]"]


def test_ranks_and_micro_batches_drop_the_same_stages(new_run):
    alone, shared, undropped = map(new_run, ["alone", "shared", "undropped"])
    alone.train(*RVQ, *SCALES, *TRANSFORMER)
    shared.train(*RVQ, *SCALES, *TRANSFORMER, "train.micro_batch_size=2", "--nproc", "2")
    for line, expected in zip(shared.metrics(), alone.metrics(), strict=True):
        assert line == pytest.approx(expected, rel=5e-4)

    undropped.train(*RVQ, *SCALES, *TRANSFORMER, "model.quantizer_dropout=0", "train.steps=1")
    assert undropped.metrics()[0] == alone.metrics()[0]
    assert undropped.metrics()[1]["codebook_loss"] > alone.metrics()[1]["codebook_loss"]


@pytest.mark.parametrize("bottleneck", [[], RVQ], ids=["vae", "rvq"])
def test_a_frozen_encoder_keeps_its_weights_and_stays_in_float32(new_run, bottleneck):
    first, second = map(new_run, ["first", "second"])
    first.train(*bottleneck, *TRANSFORMER)
    start = [f"train.init_from={first.checkpoints()[-1]}", "optimizer.weight_decay=0.1"]
    second.train(*bottleneck, *TRANSFORMER, *start, "model.frozen_encoder=true", "train.precision=bfloat16")
    before, after = first.tensors("model"), second.tensors("model")
    assert before.keys() == after.keys()
    for name in before:
        assert np.array_equal(before[name], after[name]) != name.startswith("decoder"), name
    own_loss = "val/codebook_loss" if bottleneck else "val/kl_loss"
    assert second.metrics()[-1][own_loss] == first.metrics()[-1][own_loss]


def test_freezing_an_encoder_that_was_never_trained_gets_a_warning(new_run):
    first, second = map(new_run, ["first", "second"])
    frozen, warning = "model.frozen_encoder=true", "keeps the encoder at its random first weights"
    assert warning not in first.train("--dry-run").stderr
    assert warning in first.train(frozen, "train.steps=1").stderr
    assert warning not in first.train(frozen, "--dry-run").stderr
    assert warning not in second.train(frozen, f"train.init_from={first.folder}", "--dry-run").stderr


def test_bfloat16_gives_nearly_the_losses_of_float32(new_run):
    exact, rounded = map(new_run, ["exact", "rounded"])
    exact.train(*SCALES, *TRANSFORMER, "train.steps=1")
    rounded.train(*SCALES, *TRANSFORMER, "train.steps=1", "train.precision=bfloat16")
    losses = [{k: v for k, v in run.metrics()[1].items() if k.endswith("loss")} for run in (exact, rounded)]
    assert losses[1] == pytest.approx(losses[0], rel=0.03)
    assert losses[1] != losses[0]
    # bfloat16 has eight bits, so a loss that was computed in it would end in zeros.
    assert all(np.float32(loss).view(np.uint32) & 0xFFF for loss in losses[1].values())


def test_new_transformer_layers_start_as_the_identity(new_run):
    first, second = map(new_run, ["first", "second"])
    first.train()
    start = [f"train.init_from={first.checkpoints()[-1]}", "train.init_strict=false", "train.steps=1"]
    second.train(*TRANSFORMER, *start)
    assert second.metrics()[0]["val/mel_loss"] == pytest.approx(first.metrics()[-1]["val/mel_loss"], rel=1e-5)


@pytest.fixture
def features(tmp_path):
    """Each frame of "mert", which is stored time last, holds its ten stereo samples."""
    clips = [noisy_tones(seed, 900 + 30 * seed) for seed in range(6)]
    folder = write_clips(tmp_path / "features", clips)
    for number, clip in enumerate(clips):
        np.save(folder / f"{number:02}.npy", 3 * clip.reshape(-1, 20).T.astype(np.float16))
    (folder / "metas.jsonl").write_text("".join(f'{{"id": "{n:02}"}}\n' for n in range(len(clips))))
    arrays = {"storage": "files", "pattern": "{id}.npy", "time_axis": 1}
    columns = {"audio": {"storage": "files", "pattern": "{id}.wav"}, "mert": arrays | {"rate": RATE // 10}}
    split = {"metas": "metas.jsonl", "columns": columns | {"unrated": arrays}}
    description = {"format": "shardwave-dataset", "version": 1, "splits": {"train": split}}
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def test_a_decoder_learns_from_features_at_their_own_rate(shardwave, features, tmp_path):
    run = Run(shardwave, features, tmp_path / "run")
    wider = ["model.latent_dim=24", "model.decoder_dim=32", "loss.waveform=300", "optimizer.lr=0.01"]
    run.train(*FEATURES, *PLAIN, *wider, "schedule.kind=cosine", "train.steps=120", "run.log_every=0")
    assert not any(name.startswith("encoder") for name in run.tensors("model"))
    # Features that were off by one sample against the audio could not give this.
    assert run.metrics()[-1]["val/si_sdr"] > 8
    original, made = (
        soundfile.read(run.folder / f"samples/0-{n}.wav")[0] for n in ("original", "reconstruction")
    )
    assert np.corrcoef(original.ravel(), made.ravel())[0, 1] > 0.9

    shardwave(
        "sample", run.folder, "--source", features, "--column", "mert", "--row", 2, "-o", tmp_path / "heard"
    )
    heard, original = soundfile.read(tmp_path / "heard/2-mert.wav")[0], soundfile.read(features / "02.wav")[0]
    assert np.corrcoef(original.ravel(), heard.ravel())[0, 1] > 0.9
    assert "has no encoder" in shardwave.error(
        "encode", features, tmp_path / "o", "--codec", run.folder, status=2
    )


def test_a_decoder_for_stored_latents_starts_from_its_codec(shardwave, new_run, clips, tmp_path):
    codec = new_run("codec")
    codec.train()
    shardwave("encode", clips, tmp_path / "encoded", "--codec", codec.folder)
    decoder = new_run("decoder", tmp_path / "encoded")
    start = [f"train.init_from={codec.checkpoints()[-1]}", "optimizer.lr=0", "train.steps=1"]
    decoder.train("data.feature_column=vae", "data.seconds=0.045", *start)
    whole = codec.tensors("model")
    assert all(np.array_equal(weight, whole[name]) for name, weight in decoder.tensors("model").items())


@pytest.mark.parametrize(
    ("settings", "finding"),
    [
        (["data.feature_column=mert"], "set them to [5,2]"),
        ([*FEATURES, "data.seconds=0.0405"], "such as 0.04125"),
        ([*FEATURES, "data.sample_rate=8100"], "each of 10.125 samples"),
        ([*FEATURES, "data.feature_column=unrated"], "has no rate"),
        ([*FEATURES, "data.peak_db=-3"], "augmentations"),
        ([*FEATURES, "model.bottleneck=rvq"], "takes the place of the encoder"),
        (["model.n_transformer_layers=1", "model.transformer_heads=2"], "heads of an even width"),
        (["discriminator.scale_widths=[6,8,8]"], "groups of 4"),
        (["discriminator.rates=[7]", "data.sample_rate=48000"], "divisors of the sample rate"),
        (["data.seconds=", "data.global_batch_size=", "data.global_batch_seconds=1"], "set data.seconds"),
    ],
)
def test_what_cannot_work_is_refused_with_a_remedy(shardwave, features, tmp_path, settings, finding):
    assert finding in Run(shardwave, features, tmp_path / "run").error(*settings)


def test_the_rvq_of_the_published_44_khz_model_has_its_size(shardwave, run):
    shape = ["encoder_dim=64", "encoder_rates=2,4,8,8", "latent_dim=1024", "decoder_dim=1536"]
    model = [f"model.{setting}" for setting in [*shape, "decoder_rates=8,8,4,2", "bottleneck=rvq"]]
    plan = run.train(*model, *PLAIN, "discriminator.rates=[2]", "data.channels=1", "--dry-run", "--json")
    assert json.loads(plan.stdout)["parameters"] == {"model": 76_651_890, "discriminator": 5_641_362}


@pytest.mark.parametrize("bottleneck", ["vae", "rvq"])
def test_the_configs_of_the_demo_learn(shardwave, clips, tmp_path, bottleneck):
    settings = [f"data.source={clips}", f"run.dir={tmp_path / 'run'}", "train.threads=1", "data.seconds=0.06"]
    shorter = ["train.steps=30", "run.eval_batches=2", "run.samples=0"]
    result = shardwave.json("train", CONFIGS / f"codec-tiny-{bottleneck}.yaml", *settings, *shorter)
    first = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert result["validation"]["val/mel_loss"] < 0.8 * first["val/mel_loss"]
