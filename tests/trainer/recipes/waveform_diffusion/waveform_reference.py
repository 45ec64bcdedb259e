"""The waveform transformer and the Gaussian diffusion loss in plain PyTorch, as an oracle."""

import math
from collections import OrderedDict

import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch.nn import functional


def named(**modules):
    return nn.Sequential(OrderedDict(modules))


def silu_mlp(inputs, width):
    return named(mlp=nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width)))


def waves(positions, count):
    """As complex numbers."""
    angles = positions[:, None].double() / 10000 ** (torch.arange(count) / count)
    return torch.exp(1j * angles).to(torch.complex64)


def adapted(tokens, shift, scale):
    return functional.layer_norm(tokens, tokens.shape[-1:], eps=1e-6) * (1 + scale) + shift


class Block(nn.Module):
    def __init__(self, width, heads, ratio):
        super().__init__()
        self.heads = heads
        self.attn = named(qkv=nn.Linear(width, 3 * width), proj=nn.Linear(width, width))
        inner = int(width * ratio)
        self.mlp = named(fc1=nn.Linear(width, inner), act=nn.GELU("tanh"), fc2=nn.Linear(inner, width))
        self.adaLN_modulation = nn.Sequential(nn.SiLU(), nn.Linear(width, 6 * width))

    def forward(self, x, condition):
        shift1, scale1, gate1, shift2, scale2, gate2 = self.adaLN_modulation(condition).chunk(6, -1)
        q, k, v = self.attn.qkv(adapted(x, shift1, scale1)).unflatten(2, (3, self.heads, -1)).unbind(2)
        odds = (torch.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(q.shape[-1])).softmax(-1)
        x = x + gate1 * self.attn.proj(torch.einsum("bhqk,bkhd->bqhd", odds, v).flatten(2))
        return x + gate2 * self.mlp(adapted(x, shift2, scale2))


class Network(nn.Module):
    def __init__(self, model, learn_sigma):
        super().__init__()
        width, self.patch = model["hidden_size"], model["patch_size"]
        outputs = model["in_channels"] * (2 if learn_sigma else 1)
        self.x_embedder = named(proj=nn.Conv1d(model["in_channels"], width, self.patch, stride=self.patch))
        self.t_embedder = silu_mlp(256, width)
        slots = model["condition_slot_count"]
        self.c_embedder = silu_mlp(slots, width) if slots else None
        self.blocks = nn.ModuleList(
            Block(width, model["num_heads"], model["mlp_ratio"]) for _ in range(model["depth"])
        )
        self.final_layer = named(
            adaLN_modulation=nn.Sequential(nn.SiLU(), nn.Linear(width, 2 * width)),
            linear=nn.Linear(width, self.patch * outputs),
        )

    def forward(self, x, steps, slots):
        tokens = self.x_embedder(x).transpose(1, 2)
        places = waves(torch.arange(tokens.shape[1]), tokens.shape[2] // 2)
        tokens = tokens + torch.cat([places.imag, places.real], 1)
        times = waves(steps, 128)
        condition = self.t_embedder(torch.cat([times.real, times.imag], 1))
        if self.c_embedder:
            condition = condition + self.c_embedder(slots)
        for block in self.blocks:
            tokens = block(tokens, condition[:, None])
        shift, scale = self.final_layer.adaLN_modulation(condition[:, None]).chunk(2, -1)
        patches = self.final_layer.linear(adapted(tokens, shift, scale)).unflatten(2, (self.patch, -1))
        return patches.permute(0, 3, 1, 2).flatten(2)


def loss_terms(predict, clean, steps, noise, betas, options):
    """`predict` takes the noisy signal. All but the network is in float64."""
    clean, noise, betas = clean.double(), noise.double(), betas.double()
    signals = torch.cumprod(1 - betas, 0)
    befores = functional.pad(signals[:-1], (1, 0), value=1)
    variances = betas * (1 - befores) / (1 - signals)
    variances[0] = variances[1]
    beta, signal, before, variance = (
        table[steps, None, None] for table in (betas, signals, befores, variances)
    )
    first = (steps == 0)[:, None, None]

    noisy = signal.sqrt() * clean + (1 - signal).sqrt() * noise
    output = predict(noisy.float()).double()
    prediction, values = output[:, : clean.shape[1]], output[:, clean.shape[1] :]
    mse = functional.mse_loss(prediction, clean if options.get("predict_xstart") else noise)
    learns = options.get("learn_sigma", True)
    if not learns and not options.get("use_kl"):
        return {"loss": mse, "mse": mse}

    def mean_from(x0):
        return (beta * before.sqrt() * x0 + (1 - before) * (1 - beta).sqrt() * noisy) / (1 - signal)

    estimate = prediction if options.get("use_kl") else prediction.detach()
    if not options.get("predict_xstart"):
        estimate = noisy / signal.sqrt() - (1 / signal - 1).sqrt() * estimate
    if learns:
        own_variance = beta ** ((values + 1) / 2) * variance ** ((1 - values) / 2)
    else:
        own_variance = variance if options.get("sigma_small") else torch.where(first, variance, beta)
    own = Normal(mean_from(estimate), own_variance.sqrt())

    def cdf(x):
        u = (x - own.mean) / own.stddev
        return torch.sigmoid(2 * math.sqrt(2 / math.pi) * (u + 0.044715 * u**3))

    upper, lower = cdf(clean + 1 / 255), cdf(clean - 1 / 255)
    mass = torch.where(clean < -0.999, upper, torch.where(clean > 0.999, 1 - lower, upper - lower))
    likelihood = (
        own.log_prob(clean) if options.get("likelihood") == "continuous" else mass.clamp(min=1e-12).log()
    )
    divergence = kl_divergence(Normal(mean_from(clean), variance.sqrt()), own)
    vb = torch.where(first, -likelihood, divergence).mean() / math.log(2)
    weight = len(betas) / 1000 if options.get("rescale_learned_sigmas") else 1
    return {"loss": len(betas) * vb if options.get("use_kl") else mse + weight * vb, "mse": mse, "vb": vb}
