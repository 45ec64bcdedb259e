"""The codec against the published descript-audio-codec package, with the same weights and input."""

import codec_reference as reference
import numpy as np
import published_dac as published
import pytest
import soundfile
import torch
from codec_runs import RATE, noisy_tones, write_clips

pytestmark = [
    pytest.mark.trainer,
    pytest.mark.filterwarnings("ignore:stft_data changed shape", "ignore:.*weight_norm.* is deprecated"),
]
dac, AudioSignal = published.dac, published.AudioSignal

SHAPE = {"encoder_dim": 4, "encoder_rates": [2, 4], "decoder_dim": 16, "decoder_rates": [4, 2]}
CODES = {"codebook_size": 16, "codebook_dim": 3}
STAGES = 3
SLOTS = 4
SEED = 7
WINDOWS, BANDS = [32, 128, 1024], [5, 20, 160]
WEIGHTS = {
    "mel_loss": 15,
    "waveform_loss": 3,
    "commitment_loss": 0.25,
    "codebook_loss": 1,
    "feature_loss": 2,
    "adversarial_loss": 1,
}


def saved_model(file, **changes):
    """With no bias at zero and no Snake frequency at one."""
    torch.manual_seed(0)
    model = dac.DAC(**(SHAPE | changes), **CODES, n_codebooks=STAGES, quantizer_dropout=0.5, sample_rate=RATE)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("weight_g"):
                parameter.mul_(1 + 0.5 * torch.rand_like(parameter))
            elif not name.endswith("weight_v"):
                parameter.add_(0.02 * torch.randn_like(parameter))
    model.save(file, package=False)
    return model


def stages_of_the_dropping_slots(phase):
    key = (SEED, "train", 0, phase)

    def below(count, *path):
        return reference.random_key(*key, *path) * count >> 64

    places = list(range(SLOTS))
    for i in range(1, SLOTS):
        other = below(i + 1, "dropping", i)
        places[i], places[other] = places[other], places[i]
    # The package drops stages in the first half of the batch, and our slots all hold the same clip.
    return torch.tensor([1 + below(STAGES, "stages", slot) for slot in np.argsort(places).tolist()])


def losses_of(model, gan, real):
    result = model(real.audio_data)
    fake = AudioSignal(result["audio"], RATE)
    mel = dac.nn.loss.MelSpectrogramLoss(
        BANDS, WINDOWS, mag_weight=0, pow=1, mel_fmin=[0] * len(BANDS), mel_fmax=[None] * len(BANDS)
    )
    adversarial, feature = gan.generator_loss(fake, real)
    return fake, {
        "mel_loss": mel(fake, real),
        "waveform_loss": dac.nn.loss.L1Loss()(fake, real),
        "commitment_loss": result["vq/commitment_loss"],
        "codebook_loss": result["vq/codebook_loss"],
        "feature_loss": feature,
        "adversarial_loss": adversarial,
    }


def assert_gradients(run, phase, network, loss):
    """With beta1 = 0, AdamW's first moment is the gradient."""
    moments = run.tensors(f"{phase}-optimizer")
    names, parameters = zip(*network.named_parameters(), strict=True)
    for name, expected in zip(names, torch.autograd.grad(loss, parameters), strict=True):
        error = np.linalg.norm(moments[f"{name}.exp_avg"] - expected.numpy())
        assert error <= 1e-4 * expected.norm().item() + 1e-7, name


def test_losses_gradients_and_scores_match_with_all_three_kinds_of_discriminator(
    new_run, tmp_path, monkeypatch
):
    model = saved_model(tmp_path / "weights.pth")
    clip = noisy_tones(0, 1083)[:, :1]
    run = new_run("run", write_clips(tmp_path / "same", [clip] * SLOTS))
    run.train(
        *(f"model.{key}={value}" for key, value in (SHAPE | CODES).items()),
        *["model.bottleneck=rvq", f"model.codebooks={STAGES}", "model.latent_dim=16"],
        *["discriminator.periods=[3]", "discriminator.period_widths=[32,128,512,1024,1024]"],
        "discriminator.rates=[2]",
        *["discriminator.fft_sizes=[128]", "discriminator.band_edges=[0,0.1,0.25,0.5,0.75,1]"],
        "discriminator.band_width=32",
        *[f"loss.mel_windows={WINDOWS}", f"loss.mel_bands={BANDS}"],
        *["optimizer.lr=0", "optimizer.discriminator_lr=0", "optimizer.beta1=0", "optimizer.grad_clip=0"],
        *[f"data.seconds={len(clip) / RATE}", f"data.global_batch_size={SLOTS}", "run.eval_batches=1"],
        *["train.steps=1", f"train.init_from={tmp_path / 'weights.pth'}"],
    )
    *_, trained, validated = run.metrics()
    for name, weight in run.tensors("model").items():
        np.testing.assert_array_equal(weight, model.state_dict()[name], err_msg=name)
    judges = dac.model.Discriminator(rates=[2], periods=[3], fft_sizes=[128], sample_rate=RATE)
    judges.load_state_dict({key: torch.tensor(value) for key, value in run.tensors("discriminator").items()})
    gan = dac.nn.loss.GANLoss(judges)
    real = AudioSignal(torch.tensor(clip.T).repeat(SLOTS, 1, 1), RATE)

    draws = [stages_of_the_dropping_slots(phase) for phase in ("discriminator", "model")]
    assert all(draw[: SLOTS // 2].min() < STAGES for draw in draws)
    monkeypatch.setattr(torch, "randint", lambda *_: draws.pop(0))
    judged = gan.discriminator_loss(AudioSignal(model(real.audio_data)["audio"].detach(), RATE), real)
    assert_gradients(run, "discriminator", judges, judged)
    _, terms = losses_of(model, gan, real)
    assert_gradients(run, "model", model, sum(WEIGHTS[name] * term for name, term in terms.items()))
    for name, term in (terms | {"discriminator_loss": judged}).items():
        assert trained[name] == pytest.approx(term.item(), rel=1e-4), name

    with torch.no_grad():
        real = real[0]
        fake, terms = losses_of(model.eval(), gan, real)
        terms |= {
            "discriminator_loss": gan.discriminator_loss(fake, real),
            "mel_distance": dac.nn.loss.MelSpectrogramLoss()(fake, real),
            "stft_distance": dac.nn.loss.MultiScaleSTFTLoss()(fake, real),
            "si_sdr": -dac.nn.loss.SISDRLoss()(real, fake),
        }
    expected = {f"val/{name}": term.item() for name, term in terms.items()}
    assert validated == pytest.approx({"step": 1} | expected, rel=1e-4)


@pytest.mark.parametrize("divisor", [1, 3])
def test_a_scale_discriminator_resamples_alike_at_any_rate(new_run, tmp_path, divisor):
    # 1000 Hz become 333 Hz. The reconstruction is read from 16 bits, hence the wider tolerance.
    clip = noisy_tones(0, 320)[:, :1]
    source = tmp_path / "same"
    source.mkdir()
    soundfile.write(source / "clip.wav", clip, 1000, subtype="FLOAT")
    run = new_run("run", source)
    run.train(
        *["discriminator.periods=[]", "discriminator.fft_sizes=[]", f"discriminator.rates=[{divisor}]"],
        *["discriminator.scale_widths=[4,8,8]", "data.seconds=0.32", "data.global_batch_size=1"],
        *["train.steps=3", "optimizer.discriminator_lr=0.05", "model.bottleneck=rvq", "run.eval_batches=1"],
    )
    judges = dac.model.Discriminator(rates=[divisor], periods=[], fft_sizes=[], sample_rate=1000)
    conv = dac.model.discriminator.WNConv1d
    judges.discriminators[0].convs = torch.nn.ModuleList(
        [conv(1, 4, 15, padding=7), conv(4, 8, 41, 4, padding=20), conv(8, 8, 5, padding=2)]
    )
    judges.discriminators[0].conv_post = conv(8, 1, 3, padding=1, act=False)
    judges.load_state_dict({key: torch.tensor(value) for key, value in run.tensors("discriminator").items()})
    fake = soundfile.read(run.folder / "samples/0-reconstruction.wav", dtype="float32")[0]
    signals = [AudioSignal(torch.tensor(sound).view(1, 1, -1), 1000) for sound in (fake, clip)]
    _, feature = dac.nn.loss.GANLoss(judges).generator_loss(*signals)
    assert run.metrics()[-1]["val/feature_loss"] == pytest.approx(feature.item(), rel=1e-3)


@pytest.mark.parametrize("rates", [[2, 4], [2, 5]])
def test_a_file_that_it_saved_encodes_and_decodes_alike(shardwave, tmp_path, rates):
    weights = tmp_path / "weights.pth"
    model = saved_model(weights, encoder_rates=rates, decoder_rates=rates[::-1]).eval()
    clip = noisy_tones(1, 2003)[:, :1]
    source = write_clips(tmp_path / "clips", [clip])
    with torch.no_grad():
        result = model(torch.tensor(clip.T)[None])
        coarse = model.decode(model.quantizer.from_codes(result["codes"][:, :2])[0])
    # At an odd stride the package loses a sample, which changes the end.
    same = slice(None if rates[1] % 2 == 0 else 1800)

    shardwave("encode", source, tmp_path / "encoded", "--codec", weights, "--chunk-seconds", 0.05)
    codes = shardwave.array(tmp_path / "encoded", 0, "--column", "codec")
    np.testing.assert_array_equal(codes, result["codes"][0].T)
    assert len(np.unique(codes)) > 4

    shardwave("sample", weights, "--input", source / "00.wav", "-o", tmp_path / "heard.wav")
    heard, rate = soundfile.read(tmp_path / "heard.wav")
    assert (rate, len(heard)) == (RATE, len(clip))
    np.testing.assert_allclose(heard[same], result["audio"][0, 0, same], atol=1e-4)

    np.save(tmp_path / "coarse.npy", codes[None, :, :2])
    (column,) = shardwave.json("inspect", tmp_path / "coarse.npy")["splits"]["train"]["columns"]
    arguments = ["--source", tmp_path / "coarse.npy", "--column", column, "-o", tmp_path / "coarse.wav"]
    shardwave("sample", weights, *arguments)
    np.testing.assert_allclose(
        soundfile.read(tmp_path / "coarse.wav")[0][same], coarse[0, 0, same], atol=1e-4
    )


def test_other_pytorch_files_are_refused(shardwave, clips, tmp_path):
    model = saved_model(tmp_path / "weights.pth")
    torch.save(model.state_dict(), tmp_path / "bare.pth")
    saved = torch.load(tmp_path / "weights.pth")
    del saved["state_dict"]["decoder.model.0.bias"]
    torch.save(saved, tmp_path / "short.pth")
    for name, finding in {"bare": "not a model saved by", "short": "decoder.model.0.bias"}.items():
        assert finding in shardwave.error(
            "encode", clips, tmp_path / "out", "--codec", tmp_path / f"{name}.pth"
        )
