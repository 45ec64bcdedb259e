"""The flow network and its objectives in plain PyTorch, as an oracle. It takes one clip, without padding."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional


class Conv(nn.Conv1d):
    def __init__(self, inputs, outputs, kernel, bias=True):
        super().__init__(inputs, outputs, kernel, padding="same", bias=bias)

    def forward(self, x):
        return super().forward(x.T).T


def mixing(inputs, outputs, kernel, bias=True):
    return nn.Linear(inputs, outputs, bias) if kernel == 1 else Conv(inputs, outputs, kernel, bias)


class Gated(nn.Module):
    def __init__(self, width, hidden, kernel):
        super().__init__()
        self.w1 = mixing(width, hidden, kernel, bias=False)
        self.w2 = mixing(hidden, width, kernel, bias=False)
        self.w3 = mixing(width, hidden, kernel, bias=False)

    def forward(self, x):
        return self.w2(functional.silu(self.w1(x)) * self.w3(x))


class Time(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, time):
        angles = time * 10000 ** (-torch.arange(128, dtype=time.dtype) / 128)
        return self.mlp(torch.cat([angles.cos(), angles.sin()]))


def modulation(width, parts):
    return nn.Sequential(nn.SiLU(), nn.Linear(width, parts * width))


def modulated(x, shift, scale):
    return functional.layer_norm(x, x.shape[1:]) * (1 + scale) + shift


def rotated(heads):
    """(time, heads, size), with neighbours as complex numbers."""
    time, _, size = heads.shape
    angles = torch.outer(torch.arange(time).double(), 10000 ** (-torch.arange(0, size, 2).double() / size))
    pairs = torch.complex(heads[..., ::2], heads[..., 1::2]) * torch.exp(1j * angles)[:, None]
    return torch.view_as_real(pairs).flatten(2)


def attention(q, k, v):
    weights = (torch.einsum("qhd,khd->hqk", q, k) / q.shape[2] ** 0.5).softmax(2)
    return torch.einsum("hqk,khd->qhd", weights, v).flatten(1)


class Block(nn.Module):
    def __init__(self, model, kernel, last=False):
        super().__init__()
        self.heads, self.rotary = model["heads"], model.get("rotary", True)
        width = self.heads * model["head_size"]
        norms = {name: nn.RMSNorm(model["head_size"], torch.finfo().eps) for name in ("q_norm", "k_norm")}
        self.attn = nn.ModuleDict({"qkv": nn.Linear(width, 3 * width), **norms})
        self.adaLN_modulation = modulation(width, 2 if last else 6)
        if not last:
            self.linear1 = mixing(width, width, kernel)
            self.ffn = Gated(width, model["ffn_width"], kernel)

    def qkv(self, x, c):
        shift, scale = self.adaLN_modulation(c).split(len(c))[:2]
        mixed = self.attn.qkv(modulated(x, shift, scale))
        q, k, v = (mixed[:, part::3].reshape(len(x), self.heads, -1) for part in range(3))
        q, k = self.attn.q_norm(q), self.attn.k_norm(k)
        return (rotated(q), rotated(k), v) if self.rotary else (q, k, v)

    def finish(self, x, c, attended):
        _, _, gate1, shift, scale, gate2 = self.adaLN_modulation(c).chunk(6)
        x = x + gate1 * self.linear1(attended)
        return x + gate2 * self.ffn(modulated(x, shift, scale))


class Network(nn.Module):
    """`model` is that section of a config. Use it in float64."""

    def __init__(self, model):
        super().__init__()
        self.model = model
        width, hidden, channels = model["heads"] * model["head_size"], model["ffn_width"], model["latent_dim"]
        text_dim = pooled_dim = model["text_dim"]
        self.register_buffer("latent_mean", torch.zeros(1, 1, channels))
        self.register_buffer("latent_std", torch.ones(1, 1, channels))
        if model.get("text") == "learned":
            parts = {"bytes": nn.Embedding(258, text_dim), "context": Conv(text_dim, text_dim, 5)}
            self.text_embedding = nn.ModuleDict(parts)
        else:
            self.pooling = model.get("pooled_text", "stored")
            if self.pooling != "token_mean":
                pooled_dim = model["pooled_text_dim"] + text_dim * (self.pooling == "both")
            self.register_buffer("empty_string_feat", torch.zeros(model["text_tokens"], text_dim))
            self.register_buffer("empty_string_feat_c", torch.zeros(pooled_dim))
        self.audio_input_proj = nn.Sequential(Conv(channels, width, 7), nn.SELU(), Gated(width, hidden, 7))
        self.text_input_proj = nn.Sequential(nn.Linear(text_dim, width), Gated(width, hidden, 1))
        self.text_cond_proj = nn.Sequential(nn.Linear(pooled_dim, width), Gated(width, hidden, 1))
        self.t_embed = Time(width)
        self.r_embed = Time(width) if model["objective"] == "meanflow" else None
        count = model["joint_blocks"]
        self.joint_blocks = nn.ModuleList(
            nn.ModuleDict({"latent_block": Block(model, 3), "text_block": Block(model, 1, i == count - 1)})
            for i in range(count)
        )
        self.fused_blocks = nn.ModuleList(Block(model, 3) for _ in range(model["audio_blocks"]))
        self.final_layer = nn.ModuleDict(
            {"adaLN_modulation": modulation(width, 2), "conv": Conv(width, channels, 7)}
        )

    def text_of(self, row=None):
        """The tokens and the pooled vector of a row, or of the empty string."""
        if self.model.get("text") == "learned":
            length = self.model["text_tokens"]
            said = [*(row["text"] if row else "").encode()[: length - 1], 256]
            tokens = self.text_embedding.bytes(torch.tensor(said + [257] * (length - len(said))))
            tokens = tokens + functional.silu(self.text_embedding.context(tokens))
            return tokens, tokens[: len(said)].mean(0)
        if row is None:
            return self.empty_string_feat, self.empty_string_feat_c
        tokens, pooled = (torch.tensor(row[name]).double() for name in ("text_features", "text_features_c"))
        choices = {
            "stored": pooled,
            "token_mean": tokens.mean(0),
            "both": torch.cat([tokens.mean(0), pooled]),
        }
        return tokens, choices[self.pooling]

    def forward(self, z, r, t, text):
        c = self.t_embed(t) + self.text_cond_proj(text[1]) + (self.r_embed(r) if self.r_embed else 0)
        audio, tokens = self.audio_input_proj(z), self.text_input_proj(text[0])
        for block in self.joint_blocks:
            both = zip(block.latent_block.qkv(audio, c), block.text_block.qkv(tokens, c), strict=True)
            attended = attention(*map(torch.cat, both))
            audio = block.latent_block.finish(audio, c, attended[: len(z)])
            if block is not self.joint_blocks[-1]:
                tokens = block.text_block.finish(tokens, c, attended[len(z) :])
        for block in self.fused_blocks:
            audio = block.finish(audio, c, attention(*block.qkv(audio, c)))
        return self.final_layer.conv(modulated(audio, *self.final_layer.adaLN_modulation(c).chunk(2)))


def flow_matching_error(network, x, e, t, text):
    return (network((1 - t) * x + t * e, t, t, text) - (e - x)).square().mean()


def meanflow_error(network, x, e, r, t, text, w, k):
    z = (1 - t) * x + t * e
    with torch.no_grad():
        g = w * (e - x) + k * network(z, t, t, text) + (1 - w - k) * network(z, t, t, network.text_of())
    # By two passes in reverse mode, where the trainer makes one in forward mode.
    u, change = torch.autograd.functional.jvp(
        lambda *point: network(*point, text),
        (z, r, t),
        (g, torch.zeros_like(r), torch.ones_like(t)),
        create_graph=True,
    )
    return (u - (g - (t - r) * change).detach()).square().mean()


@torch.no_grad()
def sample(network, x, text, steps, guidance, min_sigma):
    times = torch.linspace(1, -min_sigma, steps + 1, dtype=x.dtype)
    for t, r in pairwise(times):
        u = network(x, r, t, text)
        if guidance >= 1:
            u = guidance * u + (1 - guidance) * network(x, r, t, network.text_of())
        x = x - (t - r) * u
    return x * network.latent_std[0] + network.latent_mean[0]
