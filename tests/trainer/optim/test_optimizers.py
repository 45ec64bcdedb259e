"""Updates against PyTorch's and schedulefree's, and what precision and micro-batches may change."""

import json

import codec_reference as reference
import numpy as np
import pytest
import torch
from codec_runs import RATE, SMALL, assert_same_up_to_rounding, noisy_tones, write_clips

pytestmark = pytest.mark.trainer

SLOTS = SMALL["data"]["global_batch_size"]
CLIP = noisy_tones(0, round(SMALL["data"]["seconds"] * RATE))
PLAIN = ["discriminator.periods=[]", "discriminator.fft_sizes=[]", "loss.mel=0", "schedule.kind=constant"]
PLAIN += ["schedule.warmup=0", "optimizer.grad_clip=0.5", "run.eval_batches=0", "run.samples=0"]
GROUPS = ["optimizer.weight_decay=0.3", "optimizer.decay_min_axes=2", "optimizer.groups.slow.match=decoder.*"]
GROUPS += ["optimizer.groups.slow.lr_scale=0.25", "optimizer.groups.slow.weight_decay=0.1"]
ADAM = {"betas": (0.8, 0.99), "eps": SMALL["optimizer"]["eps"]}


def groups_of(model, lr):
    def settings(name, tensor):
        if name.startswith("decoder."):
            return {"lr": lr / 4, "weight_decay": 0.1}
        return {"lr": lr, "weight_decay": 0.3 if tensor.ndim >= 2 else 0}

    return [{"params": [tensor], **settings(name, tensor)} for name, tensor in model.named_parameters()]


def update(model, optimizer, step):
    def noise(mean):
        path = (SMALL["train"]["seed"], "train", step, "model", "latent")
        draws = [
            [reference.keyed_normal(*path, slot, i) for i in range(mean[0].numel())] for slot in range(SLOTS)
        ]
        return torch.tensor(draws).view(mean.shape)

    audio = torch.tensor(CLIP.T).expand(SLOTS, -1, -1)
    fake, kl = model(audio, noise)
    optimizer.zero_grad()
    (3 * (fake - audio).abs().mean() + 0.01 * kl).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    optimizer.step()


def assert_has_weights_of(run, model):
    weights = run.tensors("model")
    for name, expected in model.state_dict().items():
        np.testing.assert_allclose(weights[name], expected, rtol=0, atol=2e-5, err_msg=name)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return reference.Codec(SMALL["model"], 2)


@pytest.fixture
def same(new_run, tmp_path):
    """Every crop of its data is the one clip, whatever the order."""
    return new_run("same-run", write_clips(tmp_path / "same", [CLIP] * SLOTS))


def test_adamw_with_groups_matches_pytorch(same, model, tmp_path):
    torch.save(model.state_dict(), tmp_path / "first.pt")
    same.train(*PLAIN, *GROUPS, "optimizer.lr=0.01", f"train.init_from={tmp_path}/first.pt")
    optimizer = torch.optim.AdamW(groups_of(model, 0.01), **ADAM)
    for step in range(4):
        update(model, optimizer, step)
    assert_has_weights_of(same, model)


@pytest.mark.parametrize(("step_power", "rate_power"), [(0, 2), (1, 0.5)])
def test_schedule_free_matches_its_package(same, model, tmp_path, step_power, rate_power):
    from schedulefree import AdamWScheduleFree

    torch.save(model.state_dict(), tmp_path / "first.pt")
    powers = [f"optimizer.average_step_power={step_power}", f"optimizer.average_rate_power={rate_power}"]
    ours = ["optimizer.kind=schedule_free", "schedule.warmup_steps=2", "train.steps=6", "run.eval_every=2"]
    same.train(*PLAIN, *GROUPS, *powers, *ours, "optimizer.lr=0.01", f"train.init_from={tmp_path}/first.pt")
    optimizer = AdamWScheduleFree(
        groups_of(model, 0.01), warmup_steps=3, r=step_power, weight_lr_power=rate_power, **ADAM
    )
    optimizer.train()
    for step in range(6):
        update(model, optimizer, step)
    state = same.tensors("model-optimizer")
    for name, parameter in model.named_parameters():
        np.testing.assert_allclose(state[f"{name}.y"], parameter.detach(), atol=2e-5, err_msg=name)
        np.testing.assert_allclose(
            state[f"{name}.z"], optimizer.state[parameter]["z"], atol=2e-5, err_msg=name
        )
    optimizer.eval()
    assert_has_weights_of(same, model)


def test_a_run_takes_over_from_pytorch_with_its_optimizer(same, model, tmp_path):
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0, **ADAM)
    for step in (50, 51):
        update(model, optimizer, step)
    wrapped = {f"module._orig_mod.{name}": tensor for name, tensor in model.state_dict().items()}
    torch.save(
        {"iter": 2, "codec_model": wrapped, "generator_optimizer": optimizer.state_dict()}, tmp_path / "a.pt"
    )
    same.train(*PLAIN, "optimizer.lr=0.01", f"train.init_from={tmp_path}/a.pt", "train.init_optimizer=true")
    for step in range(4):
        update(model, optimizer, step)
    assert_has_weights_of(same, model)


def test_micro_batches_equal_one_batch_and_are_reduced_once(run, new_run):
    def counts(of):
        events = json.loads((of.folder / "profile/step-00000002/trace.json").read_text())["traceEvents"]
        return [
            sum(event.get("name") == name for event in events) for name in ("forward", "c10d::allreduce_")
        ]

    alone, pair = new_run("alone"), new_run("pair")
    alone.train()
    pair.train("profile.steps=2", "--nproc", "2")
    run.train("profile.steps=2", "--nproc", "2", "train.micro_batch_size=1")
    assert_same_up_to_rounding(run, alone)
    # Two phases, and rank 0 has two of the five crops.
    assert (counts(pair), counts(run)) == ([2, 2], [4, 2])


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_autocast_stays_near_float32_and_keeps_float32_weights(run, new_run, precision):
    exact = new_run("exact")
    exact.train()
    run.train(f"train.precision={precision}", "train.loss_scale=4")
    for line, expected in zip(run.metrics(), exact.metrics(), strict=True):
        for key in {"loss", "val/mel_loss", "discriminator/grad_norm"} & set(expected):
            assert line[key] != expected[key]
            assert line[key] == pytest.approx(expected[key], rel=0.1)
    assert {values.dtype.name for values in run.tensors("model").values()} == {"float32"}


def test_an_overflow_halves_the_loss_scale_and_holds_back_the_schedule_and_the_ema(run):
    run.train("train.precision=float16", "train.loss_scale=1048576", "train.steps=24", "ema.kind=fixed")
    lines = [line for line in run.metrics() if "loss" in line]
    assert lines[0]["model/skipped"] == 1
    scale, applied = 2.0**20, 0
    for line in lines:
        assert line["model/loss_scale"] == scale
        assert line["model/lr"] == pytest.approx(1e-3 * (1 - 0.5 ** (applied + 1)) * 0.99**applied)
        scale /= 1 + line["model/skipped"]
        applied += 1 - line["model/skipped"]
    state = json.loads((run.folder / "last/checkpoint.json").read_text())["state"]["learner"]
    assert 0 < applied == state["ema_updates"] == run.tensors("model-optimizer")["step"]


def test_a_gradient_that_one_rank_spoils_is_skipped_by_all_or_fatal(new_run, tmp_path):
    clips = [noisy_tones(seed, 400) for seed in range(10)]
    clips[9] = np.full_like(clips[9], 1e10)
    source = write_clips(tmp_path / "loud", clips)
    settings = [
        "data.shuffle=none",
        "loss.kl=1000",
        "run.eval_batches=0",
        "run.samples=0",
        "run.checkpoint_every=1",
    ]
    fatal, skipping = new_run("fatal", source), new_run("skipping", source)
    assert "data.skip_steps=[1,2]" in fatal.train(*settings, check=False).stderr.splitlines()[-1]
    assert (
        "data.skip_steps=[1,2,3,4]"
        in fatal.train(*settings, "data.skip_steps=1,2", "train.steps=6", check=False).stderr
    )

    result = skipping.train(*settings, "train.on_nonfinite=skip", "run.keep_checkpoints=0", "--nproc", "2")
    assert "not finite in step 2, so its update is skipped" in result.stderr
    assert [line["model/skipped"] for line in skipping.metrics()] == [0, 1, 0, 1]
    first, second, third = (skipping.tensors("model", i)["encoder.block.0.bias"] for i in range(3))
    assert np.array_equal(first, second)
    assert np.isfinite(third).all()
    assert not np.array_equal(second, third)


def test_skipping_has_an_end(run):
    result = run.train(
        "optimizer.lr=1e30", "train.on_nonfinite=skip", "train.most_skipped=2", "train.steps=9", check=False
    )
    assert result.returncode == 1
    assert "train.most_skipped" in result.stderr.splitlines()[-1]


def test_the_rate_can_follow_the_ranks(run):
    run.train("optimizer.scale_by_ranks=true", "train.steps=1", "--nproc", "2")
    assert run.metrics()[1]["model/lr"] == pytest.approx(2 * 1e-3 * 0.5)
