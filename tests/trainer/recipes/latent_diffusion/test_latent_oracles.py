"""The latent-diffusion recipe against stable-audio-tools (networks, guidance) and diffusers (samplers)."""

import math

import latent_reference as reference
import numpy as np
import pytest
import torch
from latent_runs import (
    CHANNELS,
    FRAMES,
    LENGTHS,
    RATE,
    SEED,
    SLOTS,
    TIMING,
    TOKENS,
    LatentRun,
    arguments_for,
    memmaps,
    model_json,
    ragged,
    random_rows,
)

pytestmark = pytest.mark.trainer

ROWS = random_rows()
SCALE = 2
ONE_STEP = ["train.steps=1", "data.shuffle=none", "run.samples=0"]
NETWORKS = {
    "stable audio": model_json(["tempo", *TIMING], TIMING, project_cond_tokens=False),
    "unconditional": model_json(embed_dim=96, num_heads=1, depth=1),
    "adaLN": model_json(
        ["tempo"],
        TIMING,
        ["semantic"],
        objective="rectified_flow",
        training={"timestep_sampler": "logit_normal"},
        global_cond_type="adaLN",
        project_global_cond=False,
        attn_kwargs={"qk_norm": True},
    ),
    "masked": model_json(
        ["semantic", "tempo"],
        ["seconds_total"],
        ["semantic"],
        ["tempo", "seconds_start"],
        training={"mask_padding": True, "log_loss_info": True},
        patch_size=2,
    ),
}


def crop(row, start=0, frames=FRAMES, row_frames=FRAMES):
    """The scaled latents and the conditions."""
    tokens = ROWS["semantic"][row, start * TOKENS // FRAMES : (start + frames) * TOKENS // FRAMES]
    metas = {
        "semantic": torch.tensor(tokens.astype(np.int64)),
        "tempo": ROWS["metas"][row]["tempo"],
        "seconds_start": start // RATE,
        "seconds_total": math.ceil(row_frames / RATE),
    }
    return torch.tensor(ROWS["vae"][row, start : start + frames]) / SCALE, metas


def exercises(config, draws, lengths):
    """For each slot: the latents, their conditions, the time, and the weights of input and target."""
    times = draws.stratified_times(SLOTS)
    for slot in range(SLOTS):
        latents, metas = crop(slot, 0, lengths[slot], lengths[slot])
        time = times[slot]
        if config["training"].get("timestep_sampler") == "logit_normal":
            time = draws.normal("time", slot, ()).sigmoid().item()
        cos, sin = math.cos(time * math.pi / 2), math.sin(time * math.pi / 2)
        is_v = config["model"]["diffusion"]["diffusion_objective"] == "v"
        mixing = torch.tensor([[cos, sin], [-sin, cos]] if is_v else [[1 - time, time], [-1, 1]])
        noisy, target = torch.einsum(
            "ij,jtc->itc", mixing, torch.stack([latents, draws.normal("noise", slot, latents.shape)])
        )
        yield latents, metas, time, mixing, noisy, target


def trivial_error(latents, mixing, noisy, target):
    """Linear regression of the target on the input, from their joint Gaussian in each channel."""
    means = mixing[:, :1] * latents.mean(0)
    variances = torch.stack([latents.var(0, correction=0), torch.ones(CHANNELS)])
    slope = (mixing[0] * mixing[1]) @ variances / (mixing[0] ** 2 @ variances)
    return (means[1] + slope * (noisy - means[0]) - target) ** 2


def start_from(model, shardwave, folder, config, source, *more):
    torch.save({"state_dict": model.state_dict()}, folder / "model.ckpt")
    arguments = [
        *arguments_for(folder, config, source),
        *ONE_STEP,
        f"train.init_from={folder / 'model.ckpt'}",
    ]
    return LatentRun(shardwave, folder, arguments).train("optimizer.lr=0", *more)


@pytest.mark.parametrize("name", NETWORKS)
def test_losses_and_gradients_match_the_published_network(shardwave, tmp_path, name):
    config = NETWORKS[name]
    is_masked = config["training"].get("mask_padding")
    lengths = LENGTHS if is_masked else [FRAMES] * SLOTS
    source = (ragged if is_masked else memmaps)(tmp_path / "data", ROWS)
    model = reference.disturbed(config)
    run = start_from(model, shardwave, tmp_path, config, source, "train.micro_batch_size=2")

    draws = reference.Draws(SEED, "train", 0, "model")
    drops = [
        [draws.uniform(f"drop {route}", slot, 0) < 0.4 for route in ("context", "prepend")]
        for slot in range(SLOTS)
    ]
    assert len({tuple(drop) for drop in drops}) >= 3
    items = list(exercises(config, draws, lengths))
    errors = [
        (reference.predict(model, noisy, time, metas, *drop) - target) ** 2
        for (_, metas, time, _, noisy, target), drop in zip(items, drops, strict=True)
    ]
    loss = torch.cat(errors).mean()
    loss.backward()
    assert run.series("loss") == pytest.approx([loss.item()], rel=1e-5)
    assert run.series("std_data") == pytest.approx([np.mean([item[0].std(correction=0) for item in items])])
    moments = run.tensors("model-optimizer")
    assert set(run.tensors("model")) == set(dict(model.named_parameters()))
    for key, parameter in model.named_parameters():
        expected = parameter.grad.numpy()
        # Whole rows start at 0 s, and a query has no choice among one key.
        is_idle = key.endswith(
            ("seconds_start.embedder.embedding.0.weights", "to_q.weight", "attend_norm.gamma")
        )
        assert np.any(expected) or is_idle, key
        gradient = moments[f"{key}.exp_avg"] / 0.1
        np.testing.assert_allclose(gradient, expected, atol=1e-7 + 2e-4 * abs(expected).max(), err_msg=key)
    if config["training"].get("log_loss_info"):
        levels = [int(10 * item[3][0, 1]) for item in items]
        for level in range(10):
            chosen = [error for error, own in zip(errors, levels, strict=True) if own == level]
            expected = [torch.cat(chosen).mean().item()] if chosen else []
            assert run.series(f"loss_noise_{level}") == pytest.approx(expected, rel=1e-5)

    held_out = list(exercises(config, reference.Draws(0, "evaluate", 0), lengths))
    errors = [
        reference.predict(model, noisy, time, metas) - target for _, metas, time, _, noisy, target in held_out
    ]
    trivial = [
        trivial_error(latents, mixing, noisy, target) for latents, _, _, mixing, noisy, target in held_out
    ]
    assert run.series("val/loss") == pytest.approx([torch.cat(errors).square().mean().item()], rel=1e-5)
    assert run.series("val/trivial_loss") == pytest.approx([torch.cat(trivial).mean().item()], rel=1e-4)


def test_first_values_follow_the_published_network(shardwave, tmp_path):
    config = NETWORKS["adaLN"]
    arguments = arguments_for(tmp_path, config, memmaps(tmp_path / "data", ROWS))
    ours = LatentRun(shardwave, tmp_path, arguments).train(*ONE_STEP, "optimizer.lr=0").tensors("model")
    torch.manual_seed(0)
    for key, parameter in reference.build(config).named_parameters():
        size = parameter.square().mean().sqrt().item()
        assert np.sqrt(np.mean(ours[key] ** 2)) == pytest.approx(size, rel=3 / parameter.numel() ** 0.5), key


def test_a_training_checkpoint_gives_its_ema(shardwave, tmp_path):
    config = NETWORKS["stable audio"]
    model = reference.disturbed(config)
    average = {key: value + 1 for key, value in model.model.state_dict().items()}
    state = (
        {f"diffusion.{key}": value for key, value in model.state_dict().items()}
        | {f"diffusion_ema.ema_model.{key}": value for key, value in average.items()}
        | {"diffusion_ema.step": torch.tensor(9), "diffusion.pretransform.model.weight": torch.ones(2)}
    )
    torch.save({"state_dict": state, "global_step": 9}, tmp_path / "last.ckpt")
    run = LatentRun(shardwave, tmp_path, arguments_for(tmp_path, config, memmaps(tmp_path / "data", ROWS)))
    run.train(*ONE_STEP, "optimizer.lr=0", f"train.init_from={tmp_path / 'last.ckpt'}")
    expected = model.state_dict() | {f"model.{key}": value for key, value in average.items()}
    for key, ours in run.tensors("model").items():
        np.testing.assert_array_equal(ours, expected[key], err_msg=key)


STEPS = 5
CROP = 8


def with_ddim(network, x, fresh, eta=0):
    from diffusers import DDIMScheduler

    scheduler = DDIMScheduler(STEPS, prediction_type="v_prediction", clip_sample=False)
    scheduler.alphas_cumprod = torch.cos(torch.arange(1, STEPS + 1) / STEPS * math.pi / 2) ** 2
    scheduler.set_timesteps(STEPS)
    for i, level in enumerate(scheduler.timesteps):
        v = network(x, (level + 1) / STEPS)
        x = scheduler.step(v, level, x, eta=eta, variance_noise=fresh(i)).prev_sample
    return x


def with_dpm(network, x, fresh, algorithm, least=0.5, most=50, rho=1, start=0):
    from diffusers import DPMSolverMultistepScheduler

    scheduler = DPMSolverMultistepScheduler(prediction_type="v_prediction", algorithm_type=algorithm)
    scheduler.set_timesteps(STEPS)
    sigmas = torch.exp(torch.linspace(1, 0, STEPS) ** rho * math.log(most / least) + math.log(least))
    scheduler.sigmas = torch.cat([sigmas, torch.zeros(1)])
    x = (start + most * x) / math.hypot(1, most)
    for i, level in enumerate(scheduler.timesteps):
        v = network(x, math.atan(sigmas[i]) * 2 / math.pi)
        x = scheduler.step(v, level, x, variance_noise=fresh(i)).prev_sample
    return x


def with_euler(network, x, fresh):
    from diffusers import FlowMatchEulerDiscreteScheduler

    scheduler = FlowMatchEulerDiscreteScheduler()
    scheduler.set_timesteps(sigmas=np.linspace(1, 0, STEPS + 1)[:-1])
    for level in scheduler.timesteps:
        x = scheduler.step(network(x, level / 1000), level, x).prev_sample
    return x


SAMPLERS = {
    "sde": ([], lambda *given, start: with_dpm(*given, "sde-dpmsolver++")),
    "2m": (
        ["sampler=dpmpp-2m", "sigma_min=0.1", "sigma_max=3", "rho=2", "variation=true"],
        lambda *given, start: with_dpm(*given, "dpmsolver++", 0.1, 3, 2, start),
    ),
    "ddim": (["sampler=ddim"], lambda *given, start: with_ddim(*given)),
    "noisy ddim": (["sampler=ddim", "eta=0.7"], lambda *given, start: with_ddim(*given, 0.7)),
    "euler": ([], lambda *given, start: with_euler(*given)),
}


@pytest.fixture(scope="module")
def samplers(shardwave, tmp_path_factory):
    """A model and its run for each objective, on crops of rows that have no rate."""

    def pair(objective):
        folder = tmp_path_factory.mktemp(objective)
        demo = {"demo_cfg_scales": [1, 2.5]}
        config = model_json(["semantic"], TIMING, [], ["tempo"], objective, {"demo": demo}, depth=1)
        model = reference.disturbed(config)
        source = memmaps(folder / "data", ROWS)
        return model, start_from(model, shardwave, folder, config, source, f"data.frames={CROP}")

    return {objective: pair(objective) for objective in ("v", "rectified_flow")}


@pytest.mark.parametrize("name", SAMPLERS)
def test_guided_samples_of_crops_match_diffusers(samplers, name):
    model, run = samplers["rectified_flow" if name == "euler" else "v"]
    keys, oracle = SAMPLERS[name]
    keys = [
        f"sample.{key}" for key in [*keys, f"steps={STEPS}", "guidance_rescale=0.6", "conditions.tempo=70,90"]
    ]
    lines = run.samples(3, "--seed", 3, *keys)

    def check(line):
        number, row = line["number"], line["row"]
        (start,) = np.flatnonzero((ROWS["vae"][row] == line["original"][0]).all(1))
        latents, metas = crop(row, int(start), CROP)
        metas["tempo"] = [70, 90][number % 2]
        for scale in (1, 2.5):
            expected = oracle(
                lambda x, time, scale=scale: reference.predict(
                    model, x, time, metas, cfg_scale=scale, scale_phi=0.6
                ),
                reference.Draws(3, "sample").normal("start", number, latents.shape),
                lambda step: reference.Draws(3, "sample", step).normal("step", number, latents.shape),
                start=latents,
            )
            np.testing.assert_allclose(line[f"sample-cfg{scale}"], SCALE * expected, atol=1e-3)
        return start

    with torch.no_grad():
        starts = [check(line) for line in lines]
    assert len(starts) == 3
    assert max(starts) >= RATE
