"""The network and the loss against plain PyTorch, and the tables and samplers against diffusers."""

import diffusers
import generator_runs as runs
import numpy as np
import pytest
import soundfile
import torch
import waveform_reference as reference
from codec_reference import keyed_normal
from waveform_runs import RATE, ROWS, SEED, SMALL, made_up, samples_in, settings

pytestmark = pytest.mark.trainer

SHAPE = (2, 12)
STEPS = SMALL["diffusion"]["diffusion_steps"]


def normals(items, *path):
    values = [[keyed_normal(*path, item, i) for i in range(np.prod(SHAPE))] for item in range(items)]
    return torch.tensor(values).view(items, *SHAPE)


def scheduler_for(options, kind="DDPMScheduler", **more):
    steps = options.get("diffusion_steps", STEPS)
    return getattr(diffusers, kind)(
        num_train_timesteps=steps,
        beta_start=0.1 / steps,
        beta_end=20 / steps,
        beta_schedule="linear" if "noise_schedule" not in options else "squaredcos_cap_v2",
        prediction_type="sample" if options.get("predict_xstart") else "epsilon",
        **more,
    )


@pytest.fixture
def started(shardwave, tmp_path):
    """A run from random weights, as new ones would give only zeros, and the oracle that has them too."""

    def start(options, *more, slots=3):
        torch.manual_seed(0)
        model = SMALL["model"] | {"condition_slot_count": slots}
        network = reference.Network(model, options.get("learn_sigma", True))
        torch.save(
            {"model": network.state_dict() | {"pos_embed": torch.zeros(1, 4, 12)}}, tmp_path / "start.pt"
        )
        run = runs.GeneratorRun(shardwave, tmp_path / "run", settings(tmp_path, shardwave))
        keys = [
            *runs.keys("diffusion", options),
            *runs.keys("model", model),
            "data.shuffle=none",
            "train.steps=1",
        ]
        return run.train(f"train.init_from={tmp_path / 'start.pt'}", *keys, *more), network

    return start


def slots_of(conditions):
    return torch.nn.functional.pad(torch.tensor(conditions).nan_to_num(), (0, 1))


def oracle_terms(network, clean, slots, options, *path):
    betas = scheduler_for(options).betas
    steps = torch.tensor([runs.keyed_below(len(betas), *path, "step", item) for item in range(len(clean))])
    noise = normals(len(clean), *path, "noise")
    return steps, reference.loss_terms(
        lambda x: network(x, steps, slots), clean, steps, noise, betas, options
    )


# With few steps, some item is sure to draw the first one, whose term is a likelihood.
FEW = {"diffusion_steps": 4, "noise_schedule": "cosine"}


@pytest.mark.parametrize(
    ("options", "normalize"),
    [
        ({}, "none"),
        (FEW | {"predict_xstart": True, "rescale_learned_sigmas": True}, "peak"),
        (FEW | {"likelihood": "continuous", "noise_schedule": "squaredcos_cap_v2"}, "std"),
        (FEW | {"use_kl": True}, "none"),
        (FEW | {"use_kl": True, "learn_sigma": False, "predict_xstart": True}, "none"),
        (FEW | {"use_kl": True, "learn_sigma": False, "sigma_small": True, "predict_xstart": True}, "none"),
        ({"learn_sigma": False, "diffusion_steps": 1000}, "none"),
    ],
    ids=str,
)
def test_losses_and_gradients_match_pytorch(started, options, normalize):
    run, network = started(
        options, f"data.global_batch_size={ROWS}", f"data.normalize={normalize}", "run.samples=0"
    )
    waveforms, conditions = made_up()
    clean, slots = torch.tensor(waveforms), slots_of(conditions)
    if normalize == "peak":
        clean = clean / clean.abs().amax((1, 2), keepdim=True)
    elif normalize == "std":
        clean = clean - clean.mean(2, keepdim=True)
        clean = clean / clean.std((1, 2), correction=0, keepdim=True)

    _, terms = oracle_terms(network, clean, slots, options, 0, "evaluate", 0)
    logged = run.lines("val/loss")[0]
    assert {name: logged[f"val/{name}"] for name in terms} == pytest.approx(
        {name: term.item() for name, term in terms.items()}, rel=2e-4
    )

    path = (SEED, "train", 0, "model")
    kept = torch.tensor([[runs.keyed_uniform(*path, "condition", item, 0) >= 0.3] for item in range(ROWS)])
    steps, terms = oracle_terms(network, clean, slots * kept, options, *path)
    assert 0 < kept.sum() < ROWS
    assert options.get("diffusion_steps") != FEW["diffusion_steps"] or {0, 3} <= set(steps.tolist())
    (logged,) = run.lines("loss")
    assert {name: logged[name] for name in terms} == pytest.approx(
        {name: term.item() for name, term in terms.items()}, rel=2e-4
    )
    terms["loss"].backward()
    run.assert_first_gradients(network)


def own_weights(run, network):
    network.load_state_dict({name: torch.tensor(value) for name, value in run.tensors().items()})
    return network.requires_grad_(False)


def assert_close(samples, expected):
    np.testing.assert_allclose(samples, expected, atol=2e-4 * float(expected.abs().max()))


@pytest.mark.parametrize(
    ("options", "variance", "respacing", "steps", "clip"),
    [
        ({}, "learned_range", "", range(STEPS), True),
        ({"diffusion_steps": 1000}, "learned_range", "10", range(0, 1000, 111), False),
        ({"learn_sigma": False, "noise_schedule": "cosine"}, "fixed_large", "2,3", [0, 19, 20, 30, 39], True),
        (
            {"learn_sigma": False, "sigma_small": True, "predict_xstart": True},
            "fixed_small",
            "ddim5",
            range(0, 40, 8),
            False,
        ),
    ],
    ids=["all-steps", "respaced", "large", "small"],
)
def test_ancestral_sampling_matches_diffusers(
    started, monkeypatch, options, variance, respacing, steps, clip
):
    run, network = started(options, "data.condition_fields=[]", "run.samples=0", slots=0)
    keys = runs.keys("sample", {"respacing": respacing, "clip": clip, "batch_size": 2})
    folder = run.sample(3, "--seed", 5, "--weights", "live", *keys)

    network = own_weights(run, network)
    scheduler = scheduler_for(options, variance_type=variance, clip_sample=clip)
    scheduler.set_timesteps(timesteps=list(reversed(steps)))
    draws = (normals(3, 5, "sample", index, "step") for index in reversed(range(len(steps))))
    monkeypatch.setattr("diffusers.schedulers.scheduling_ddpm.randn_tensor", lambda *_, **__: next(draws))
    x = normals(3, 5, "sample", "start")
    for step in scheduler.timesteps:
        x = scheduler.step(network(x, step.expand(3), None), step, x).prev_sample

    samples = samples_in(folder)
    assert_close(samples, x)
    for item, sample in enumerate(samples):
        sound, rate = soundfile.read(folder / f"{item}-sample.wav")
        assert rate == RATE
        np.testing.assert_allclose(sound.T, sample / max(1, np.abs(sample).max()), atol=1e-4)


def test_guided_ddim_matches_diffusers(started):
    run, network = started({}, "run.samples=0")
    network = own_weights(run, network)
    of_rows = slots_of(made_up()[1][:3])
    given = torch.tensor([0.5, -2, 0]).expand(3, 3)
    for eta, guidance, clip, slots in [
        (0, 1, False, of_rows),
        (0.6, 2.5, True, of_rows),
        (1, 0.5, False, given),
    ]:
        keys = {"sampler": "ddim", "respacing": "ddim8", "eta": eta, "guidance": guidance, "clip": clip}
        keys |= {"conditions": [0.5, -2]} if slots is given else {}
        folder = run.sample(3, "--seed", 5, "--weights", "live", *runs.keys("sample", keys))

        scheduler = scheduler_for({}, "DDIMScheduler", clip_sample=clip)
        scheduler.set_timesteps(8)
        x = normals(3, 5, "sample", "start")
        for index, step in zip(reversed(range(8)), scheduler.timesteps, strict=True):
            full, empty = (network(x, step.expand(3), values)[:, :2] for values in (slots, 0 * slots))
            noise = normals(3, 5, "sample", index, "step")
            guided = empty + guidance * (full - empty)
            x = scheduler.step(
                guided, step, x, eta, use_clipped_model_output=True, variance_noise=noise
            ).prev_sample
        assert_close(samples_in(folder), x)
