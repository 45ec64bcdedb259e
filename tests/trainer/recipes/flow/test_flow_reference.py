"""The flow recipe against the same mathematics in plain PyTorch, on the same weights and noise."""

import math

import flow_reference as reference
import generator_runs as runs
import numpy as np
import pytest
import torch
from codec_reference import keyed_normal
from flow_runs import FRAMES, POOLED_DIM, SEED, SMALL, FlowRun, learned, random_rows, stored

pytestmark = pytest.mark.trainer

SLOTS = SMALL["data"]["global_batch_size"]
MEANFLOW = {
    "equal_times": 0.75,
    "guidance_w": 0.3,
    "guidance_k": 0.9,
    "adaptive_gamma": 0,
    "adaptive_offset": 1e-3,
}
DEFAULTS = {
    "meanflow": {
        "loss": {"time_mean": -0.4, "time_scale": 1, **MEANFLOW},
        "sample": {"guidance": 1, "min_sigma": 0},
    },
    "flow_matching": {"loss": {"time_mean": 0, "time_scale": 1}, "sample": {"guidance": 4.5, "min_sigma": 0}},
}
CASES = {
    "flow-matching": {"model": {"objective": "flow_matching"}},
    "meanflow": {"model": {"objective": "meanflow"}, "sample": {"steps": 1}},
    "flow-matching-padded": {
        "model": {"objective": "flow_matching", "text": "learned", "rotary": False},
        "loss": {"time_mean": 0.5, "time_scale": 1.5},
        "sample": {"guidance": 0.5, "min_sigma": 0.1},
    },
    "meanflow-padded": {
        "model": {"objective": "meanflow", "text": "learned"},
        "loss": {"equal_times": 0.3, "adaptive_gamma": 0.5, "adaptive_offset": 0.2},
        "sample": {"guidance": 2},
    },
    "meanflow-unguided": {
        "model": {"objective": "meanflow", "pooled_text": "both"},
        "loss": {"equal_times": 0, "guidance_w": 1, "guidance_k": 0},
    },
    "meanflow-equal-times": {
        "model": {"objective": "meanflow", "pooled_text": "token_mean"},
        "loss": {"equal_times": 1, "guidance_w": 2, "guidance_k": 0.25},
    },
}


def random_network(model):
    """No weight is zero, so every layer has an effect."""
    torch.manual_seed(0)
    network = reference.Network(SMALL["model"] | {"pooled_text_dim": POOLED_DIM} | model)
    for name, tensor in network.state_dict().items():
        if tensor.dim() == 1 or "." not in name:
            tensor.add_(0.2 * torch.randn_like(tensor))
    return network


class Draws:
    """What the trainer's Noise gives one slot."""

    def __init__(self, key, slot):
        self.key, self.slot = key, slot

    def normal(self, purpose, *shape):
        values = [keyed_normal(*self.key, purpose, self.slot, i) for i in range(math.prod(shape))]
        return torch.tensor(values).double().view(shape)

    def uniform(self, purpose):
        return runs.keyed_uniform(*self.key, purpose, self.slot, 0)

    def place(self, purpose):
        order = list(range(SLOTS))
        for i in range(1, SLOTS):
            other = runs.keyed_below(i + 1, *self.key, purpose, i)
            order[i], order[other] = order[other], order[i]
        return order[self.slot]


class Oracle:
    def __init__(self, network, rows, loss):
        self.network, self.rows, self.loss = network.double(), rows, loss

    def clips(self, key):
        for slot, row in enumerate(self.rows):
            draws, shape = Draws(key, slot), row["mean"].shape
            x = torch.tensor(row["mean"]) + torch.tensor(row["std"]) * draws.normal("posterior", *shape)
            x = (x - self.network.latent_mean[0]) / self.network.latent_std[0]
            yield row, draws, x, draws.normal("noise", *shape)

    def objective(self, *key):
        network, loss = self.network, self.loss
        errors, bins = [], []
        for row, draws, x, e in self.clips(key):
            text = network.text_of(None if draws.uniform("text_dropout") < loss["text_dropout"] else row)
            times = torch.sigmoid(loss["time_mean"] + loss["time_scale"] * draws.normal("time", 2))
            if network.r_embed:
                t = times.max()
                r = t if draws.place("equal_times") < int(loss["equal_times"] * SLOTS) else times.min()
                w, k = loss["guidance_w"], loss["guidance_k"]
                errors.append(reference.meanflow_error(network, x, e, r.clone(), t, text, w, k))
            else:
                t = times[0]
                errors.append(reference.flow_matching_error(network, x, e, t, text))
            bins.append(int(5 * t))
        d = torch.stack(errors)
        divisor = (
            (d.detach() + loss["adaptive_offset"]) ** (1 - loss["adaptive_gamma"]) if network.r_embed else 1
        )
        by_time = {f"raw_loss_t{bin}": d[torch.tensor(bins) == bin].mean() for bin in bins}
        return {"loss": (d / divisor).mean(), "raw_loss": d.mean(), **by_time}

    def velocity_losses(self, *key):
        held = self.loss.get("guidance_w", 1) / (1 - self.loss.get("guidance_k", 0))
        errors = []
        for row, draws, x, e in self.clips(key):
            t = torch.sigmoid(draws.normal("time"))
            z = (1 - t) * x + t * e
            with_text, without = (self.network(z, t, t, self.network.text_of(text)) for text in (row, None))
            white = (t - (1 - t)) / (t**2 + (1 - t) ** 2) * z
            guesses = torch.stack([(with_text + (held - 1) * without) / held, without, white])
            errors.append((guesses - (e - x)).square().mean((1, 2)))
        names = ("velocity_loss", "no_text_loss", "baseline_loss")
        return dict(zip(names, torch.stack(errors).mean(0), strict=True))


def assert_logged(line, terms, prefix=""):
    expected = {prefix + name: value.item() for name, value in terms.items()}
    assert {key for key in line if key.startswith(f"{prefix}raw_loss")} <= set(expected)
    assert {key: line[key] for key in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_losses_gradients_and_samples_match_pytorch(shardwave, tmp_path, case):
    model = case["model"]
    config = {
        name: SMALL[name] | defaults | case.get(name, {})
        for name, defaults in DEFAULTS[model["objective"]].items()
    }
    is_learned = model.get("text") == "learned"
    rows = random_rows([FRAMES, 1, 5, 2, 7, 4] if is_learned else [FRAMES] * SLOTS)
    data = (learned if is_learned else stored)(tmp_path / "data", rows)
    if model.get("pooled_text") == "token_mean":
        data.remove(f"model.pooled_text_dim={POOLED_DIM}")
    network = random_network(model)
    torch.save(network.state_dict(), tmp_path / "start.pth")
    given = [f"{name}.{key}={value}" for name, section in case.items() for key, value in section.items()]
    run = FlowRun(shardwave, tmp_path / "run", *data, *given, f"train.init_from={tmp_path / 'start.pth'}")
    run.train("train.steps=1", "data.shuffle=none", "optimizer.grad_clip=0", "run.eval_batches=1")

    oracle = Oracle(network, rows, config["loss"])
    held_out = oracle.objective(0, "evaluate", 0) | oracle.velocity_losses(0, "evaluate", 0)
    assert_logged(run.lines("val/loss")[0], held_out, "val/")
    terms = oracle.objective(SEED, "train", 0, "model")
    assert_logged(run.lines("loss")[0], terms)

    terms["loss"].backward()
    run.assert_first_gradients(network)

    network.load_state_dict({name: torch.tensor(value) for name, value in run.tensors().items()})

    def expected(slot, row, shape):
        start = Draws((3, "sample"), slot).normal("start", *shape)
        return reference.sample(network, start, network.text_of(row), **config["sample"]).numpy()

    for slot, found in enumerate(run.latents(SLOTS, "--seed", 3)):
        np.testing.assert_allclose(found, expected(slot, rows[slot], rows[slot]["mean"].shape), atol=2e-4)
    if is_learned:
        for slot, found in enumerate(run.latents(2, "--seed", 3, "--prompt", "né", "sample.frames=11")):
            np.testing.assert_allclose(found, expected(slot, {"text": "né"}, (11, 3)), atol=2e-4)


@pytest.mark.parametrize("wrapper", ["none", "checkpoint", "ema"])
def test_meanflow_starts_from_the_flow_matching_weights_that_meanaudio_saves(shardwave, tmp_path, wrapper):
    weights = random_network({"objective": "flow_matching", "pooled_text": "token_mean"}).state_dict()
    saved = {name: tensor for name, tensor in weights.items() if name != "empty_string_feat_c"}
    saved |= {"t_embed.freqs": torch.ones(128), "latent_rot": torch.ones(1, FRAMES, 2, 2, 2)}
    wrapped = {
        "none": saved,
        "checkpoint": {"it": 5, "weights": saved, "optimizer": {"state": {0: {"exp_avg": torch.ones(2)}}}},
        "ema": {f"ema_model.{name}": tensor for name, tensor in saved.items()} | {"step": torch.tensor(5)},
    }
    torch.save(wrapped[wrapper], tmp_path / "start.pth")
    data = stored(tmp_path / "data", random_rows([FRAMES] * SLOTS))
    run = FlowRun(shardwave, tmp_path / "run", *data[:2], "model.pooled_text=token_mean", "optimizer.lr=0")
    found = run.train("train.steps=1", f"train.init_from={tmp_path / 'start.pth'}").tensors()

    weights["empty_string_feat_c"] = weights["empty_string_feat"].mean(0)
    weights |= {f"r{name[1:]}": tensor for name, tensor in weights.items() if name.startswith("t_embed.")}
    assert set(found) == set(weights)
    for name, tensor in weights.items():
        np.testing.assert_allclose(found[name], tensor.numpy(), atol=1e-7, err_msg=name)
