"""The codec recipe against the same mathematics in plain PyTorch."""

import json
import shutil

import codec_reference as reference
import numpy as np
import pytest
import soundfile
import torch
from codec_runs import CONFIGS, RATE, SMALL, noisy_tones, write_clips

pytestmark = pytest.mark.trainer

FRAMES = round(SMALL["data"]["seconds"] * RATE)
SLOTS = SMALL["data"]["global_batch_size"]
RATES = {"model": 0.01, "discriminator": 0.02}
# One limit is reached and one is not.
CLIPS = {"model": 2, "discriminator": 1000}
WEIGHTS = {"mel_loss": 15, "waveform_loss": 3, "kl_loss": 0.01, "feature_loss": 2, "adversarial_loss": 0.7}
DISCRIMINATOR_WEIGHT = 0.5
WEIGHT_DECAY = 0.1
AS_THE_ORACLE = [
    f"optimizer.lr={RATES['model']}",
    f"optimizer.discriminator_lr={RATES['discriminator']}",
    f"optimizer.grad_clip={CLIPS['model']}",
    f"optimizer.weight_decay={WEIGHT_DECAY}",
    f"loss.adversarial={WEIGHTS['adversarial_loss']}",
    f"loss.discriminator={DISCRIMINATOR_WEIGHT}",
    "run.checkpoint_every=1",
    "run.eval_batches=1",
]


def noise(seed, *path):
    def like(mean):
        values = [
            [reference.keyed_normal(seed, *path, "latent", slot, i) for i in range(mean[0].numel())]
            for slot in range(len(mean))
        ]
        return torch.tensor(values).view(mean.shape)

    return like


class Oracle:
    """The networks and optimisers as one of the run's checkpoints holds them."""

    def __init__(self, run, index, channels):
        self.networks = {
            "model": reference.Codec(SMALL["model"], channels),
            "discriminator": reference.Discriminator(SMALL["discriminator"]),
        }
        self.mel = reference.MelLoss(RATE, SMALL["loss"]["mel_windows"], SMALL["loss"]["mel_bands"])
        self.optimizers = {}
        for name, network in self.networks.items():
            network.load_state_dict(
                {key: torch.tensor(value) for key, value in run.tensors(name, index).items()}
            )
            saved = run.tensors(f"{name}-optimizer", index)
            optimizer = torch.optim.AdamW(
                network.parameters(),
                betas=(0.8, 0.99),
                eps=SMALL["optimizer"]["eps"],
                weight_decay=WEIGHT_DECAY,
            )
            for key, parameter in network.named_parameters():
                moments = {
                    moment: torch.tensor(saved[f"{key}.{moment}"]) for moment in ("exp_avg", "exp_avg_sq")
                }
                optimizer.state[parameter] = {"step": torch.tensor(float(saved["step"])), **moments}
            self.optimizers[name] = optimizer

    def terms(self, audio, noise_like):
        fake, kl = self.networks["model"](audio, noise_like)
        on_fake, on_real = map(self.networks["discriminator"], (fake, audio))
        return {
            "mel_loss": self.mel(fake, audio),
            "waveform_loss": (fake - audio).abs().mean(),
            "kl_loss": kl,
            "feature_loss": reference.feature_loss(on_fake, on_real),
            "adversarial_loss": reference.adversarial_loss(on_fake),
            "discriminator_loss": reference.discriminator_loss(on_fake, on_real),
        }

    def update(self, name, loss, step):
        optimizer = self.optimizers[name]
        rate = RATES[name] * (1 - 0.5 ** (step + 1)) * 0.99**step
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(self.networks[name].parameters(), CLIPS[name])
        optimizer.step()
        return {f"{name}/grad_norm": norm.item(), f"{name}/lr": rate}

    def train(self, audio, step, judged_noise="discriminator"):
        """Returns the step's metrics."""
        seed = SMALL["train"]["seed"]
        fake, _ = self.networks["model"](audio, noise(seed, "train", step, judged_noise))
        judged = reference.discriminator_loss(*map(self.networks["discriminator"], (fake.detach(), audio)))
        metrics = self.update("discriminator", DISCRIMINATOR_WEIGHT * judged, step)
        terms = self.terms(audio, noise(seed, "train", step, "model"))
        loss = sum(weight * terms[name] for name, weight in WEIGHTS.items())
        metrics |= self.update("model", loss, step)
        losses = terms | {"loss": loss, "discriminator_loss": judged}
        return metrics | {name: value.item() for name, value in losses.items()}


def assert_close(actual, expected, name):
    expected = expected.detach().numpy()
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=1e-3 * np.abs(expected).max() + 1e-7, err_msg=name
    )


@pytest.mark.parametrize("more", [[], ["train.micro_batch_size=2"]])
def test_one_generator_pass_gives_both_phases_the_same_noise(new_run, tmp_path, more):
    clip = noisy_tones(0, FRAMES)
    run = new_run("run", write_clips(tmp_path / "same", [clip] * SLOTS))
    run.train(*AS_THE_ORACLE, "train.one_generator_pass=true", *more)
    expected = Oracle(run, -2, 2).train(torch.tensor(clip.T).expand(SLOTS, -1, -1), 3, judged_noise="model")
    assert run.metrics()[-2] == pytest.approx({"step": 4} | expected, rel=1e-4)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_step_an_evaluation_and_a_sample_match_pytorch(new_run, tmp_path, channels):
    # Every crop of this dataset is the one clip, whatever the order.
    clip = noisy_tones(0, FRAMES)[:, :channels]
    audio = torch.tensor(clip.T).expand(SLOTS, -1, -1)
    run = new_run("run", write_clips(tmp_path / "same", [clip] * SLOTS))
    run.train(*AS_THE_ORACLE)
    *_, trained, validated = run.metrics()

    # The last step, by which no bias is zero and no Snake frequency is one.
    oracle = Oracle(run, -2, channels)
    before = {name: run.tensors(name, -2) for name in oracle.networks}
    assert trained == pytest.approx({"step": 4} | oracle.train(audio, step=3), rel=1e-4)
    assert trained["model/grad_norm"] > CLIPS["model"]
    for name, network in oracle.networks.items():
        weights, moments = run.tensors(name), run.tensors(f"{name}-optimizer")
        for key, parameter in network.named_parameters():
            state = oracle.optimizers[name].state[parameter]
            assert_close(moments[f"{key}.exp_avg"], state["exp_avg"], key)
            assert_close(moments[f"{key}.exp_avg_sq"], state["exp_avg_sq"], key)
            assert_close(weights[key] - before[name][key], parameter - torch.tensor(before[name][key]), key)

    terms = oracle.terms(audio, noise(0, "evaluate", 0))
    # test_codec_published.py checks their values.
    assert np.isfinite(
        [validated.pop(f"val/{name}") for name in ("mel_distance", "stft_distance", "si_sdr")]
    ).all()
    assert validated == pytest.approx(
        {"step": 4} | {f"val/{k}": v.item() for k, v in terms.items()}, rel=1e-4
    )

    expected, _ = oracle.networks["model"](audio[:1], noise(0, "sample"))
    for name, sound in {"original": clip, "reconstruction": expected[0].T.detach().numpy()}.items():
        written, rate = soundfile.read(run.folder / f"samples/0-{name}.wav", always_2d=True)
        assert rate == RATE
        np.testing.assert_allclose(written, sound, atol=1e-4)


def test_first_weights_are_spread_like_pytorchs(run):
    run.train("train.steps=1", "optimizer.lr=0", "model.encoder_dim=16")
    weights = run.tensors("model")
    layer = "encoder.block.2.block.4"
    direction = weights[f"{layer}.weight_v"]
    bound = direction[0].size ** -0.5
    assert np.quantile(direction / bound, [0, 0.25, 0.5, 1]) == pytest.approx([-1, -0.5, 0, 1], abs=0.03)
    assert weights[f"{layer}.weight_g"].ravel() == pytest.approx(
        np.linalg.norm(direction, axis=(1, 2)), rel=1e-5
    )
    assert not weights[f"{layer}.bias"].any()
    assert (weights["encoder.block.3.alpha"] == 1).all()


def test_the_full_config_has_the_published_size(shardwave, clips, tmp_path):
    config = CONFIGS / "codec.yaml"
    plan = shardwave(
        "train", config, f"data.source={clips}", f"run.dir={tmp_path / 'run'}", "--dry-run", "--json"
    )
    assert json.loads(plan.stdout)["parameters"] == {"model": 388_630_148, "discriminator": 42_519_760}
    assert not (tmp_path / "run").exists()


def test_the_tiny_config_learns(shardwave, clips, tmp_path):
    data = tmp_path / "data"
    shardwave("prepare", clips, data, "--val-fraction", "0.3")
    settings = [f"data.source={data}", f"data.cache_dir={tmp_path / 'cache'}", f"run.dir={tmp_path / 'run'}"]
    shorter = ["train.steps=40", "data.seconds=0.06", "run.eval_batches=1"]
    result = shardwave("train", CONFIGS / "codec-tiny.yaml", *settings, *shorter, "--nproc", "2", "--json")
    first = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert json.loads(result.stdout)["validation"]["val/mel_loss"] < 0.8 * first["val/mel_loss"]
    assert "warning" not in result.stderr


def test_without_discriminators_there_is_one_phase(run):
    run.train("discriminator.periods=[]", "discriminator.fft_sizes=[]")
    assert {file.stem for file in run.checkpoints()[-1].glob("*.safetensors")} == {"model", "model-optimizer"}
    assert "adversarial_loss" not in run.metrics()[1]


@pytest.mark.slow
def test_the_full_config_completes_a_step(shardwave, tmp_path):
    clips = write_clips(tmp_path / "clips", [noisy_tones(seed, 2000) for seed in range(2)])
    short = ["data.seconds=0.08", "data.global_batch_size=1", "train.steps=1", "run.eval_batches=1"]
    settings = [f"data.source={clips}", f"run.dir={tmp_path / 'run'}", "run.samples=0", *short]
    shardwave("train", CONFIGS / "codec.yaml", *settings)
    _, trained, validated = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert 0 < trained["model/grad_norm"] < np.inf
    assert 0 < trained["discriminator/grad_norm"] < np.inf
    assert np.isfinite(validated["val/mel_distance"])
    shutil.rmtree(tmp_path / "run")  # 5 GB.
