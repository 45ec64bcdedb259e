"""The codec, its discriminators and its losses in plain PyTorch, as an oracle for the C++ trainer."""

import math
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional


def normed(layer):
    # The newer parametrisation API does not use the names weight_g and weight_v.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return nn.utils.weight_norm(layer)


def conv(inputs, outputs, kernel, **options):
    options.setdefault("padding", "same")
    return normed(nn.Conv1d(inputs, outputs, kernel, **options))


class Snake(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(1, width, 1))

    def forward(self, x):
        return x + torch.sin(self.alpha * x) ** 2 / (self.alpha + 1e-9)


class Block(nn.Module):
    def __init__(self, *layers, residual=False):
        super().__init__()
        self.block = nn.Sequential(*layers)
        self.residual = residual

    def forward(self, x):
        return x + self.block(x) if self.residual else self.block(x)


def units(width):
    return [
        Block(
            Snake(width),
            conv(width, width, 7, dilation=d),
            Snake(width),
            conv(width, width, 1),
            residual=True,
        )
        for d in (1, 3, 9)
    ]


class Attention(nn.Module):
    """One layer of the transformers around the bottleneck, with rotary positions as complex products."""

    def __init__(self, width, heads, window):
        super().__init__()
        self.heads, self.window = heads, window
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        x = x.mT
        q, k, v = self.qkv(functional.layer_norm(x, x.shape[-1:])).unflatten(2, (3, self.heads, -1)).unbind(2)
        places, half = torch.arange(x.shape[1]), q.shape[-1] // 2
        turns = torch.exp(1j * places[:, None, None] * 10_000 ** -(torch.arange(half) / half))
        q, k = (torch.complex(*part.chunk(2, -1)) * turns for part in (q, k))
        scores = torch.einsum("bihd,bjhd->bhij", q, k.conj()).real / math.sqrt(2 * half)
        scores = scores.masked_fill((places[:, None] - places).abs() > self.window, -math.inf)
        x = x + self.out(torch.einsum("bhij,bjhd->bihd", scores.softmax(-1), v).flatten(2))
        return (x + self.mlp(functional.layer_norm(x, x.shape[-1:]))).mT


def transformer(model):
    layers = [
        Attention(model["latent_dim"], model["transformer_heads"], model["transformer_window"])
        for _ in range(model.get("n_transformer_layers", 0))
    ]
    return nn.ModuleDict({"layers": nn.Sequential(*layers)})


class Codec(nn.Module):
    def __init__(self, model, channels):
        super().__init__()
        self.hop = math.prod(model["encoder_rates"])
        width, latent = model["encoder_dim"], model["latent_dim"]
        down = [conv(channels, width, 7)]
        for s in model["encoder_rates"]:
            strided = conv(width, 2 * width, 2 * s, stride=s, padding=math.ceil(s / 2))
            down.append(Block(*units(width), Snake(width), strided))
            width *= 2
        self.encoder = Block(*down, Snake(width), conv(width, latent, 3))
        self.quantizer = nn.ModuleDict(
            {"in_proj": conv(latent, 2 * model["vae_dim"], 1), "out_proj": conv(model["vae_dim"], latent, 1)}
        )
        width = model["decoder_dim"]
        up = [conv(latent, width, 7)]
        for s in model["decoder_rates"]:
            transposed = nn.ConvTranspose1d(
                width, width // 2, 2 * s, s, math.ceil(s / 2), output_padding=s % 2
            )
            up.append(Block(Snake(width), normed(transposed), *units(width // 2)))
            width //= 2
        tail = [Snake(width), conv(width, channels, 7), nn.Tanh()]
        self.decoder = nn.ModuleDict({"model": nn.Sequential(*up, *tail)})
        self.encoder_transformer, self.decoder_transformer = transformer(model), transformer(model)

    def encode(self, audio):
        hidden = self.encoder(functional.pad(audio, (0, -audio.shape[-1] % self.hop)))
        mean, scale = self.quantizer["in_proj"](self.encoder_transformer["layers"](hidden)).chunk(2, dim=1)
        return mean, functional.softplus(scale) + 1e-4

    def decode(self, latents):
        return self.decoder["model"](self.decoder_transformer["layers"](self.quantizer["out_proj"](latents)))

    def forward(self, audio, noise_like):
        mean, std = self.encode(audio)
        kl = (mean**2 + std**2 - torch.log(std**2) - 1).sum(1).mean()
        return self.decode(mean + std * noise_like(mean))[..., : audio.shape[-1]], kl


def stft(x, window):
    return torch.stft(x, window, window // 4, window=torch.hann_window(window), return_complex=True)


def leaky(inputs, outputs, kernel, stride=1):
    padding = (kernel[0] // 2, kernel[1] // 2)
    return nn.Sequential(normed(nn.Conv2d(inputs, outputs, kernel, stride, padding)), nn.LeakyReLU(0.1))


class Period(nn.Module):
    def __init__(self, period, widths):
        super().__init__()
        self.period = period
        strides = [3] * (len(widths) - 1) + [1]
        shapes = zip([1, *widths[:-1]], widths, strides, strict=True)
        self.convs = nn.ModuleList(leaky(i, o, (5, 1), (s, 1)) for i, o, s in shapes)
        self.conv_post = normed(nn.Conv2d(widths[-1], 1, (3, 1), padding=(1, 0)))

    def forward(self, x):
        x = functional.pad(x, (0, self.period - x.shape[-1] % self.period), mode="reflect")
        maps = [x.view(len(x), 1, -1, self.period)]
        for layer in [*self.convs, self.conv_post]:
            maps.append(layer(maps[-1]))
        return maps[1:]


class Bands(nn.Module):
    def __init__(self, window, edges, width):
        super().__init__()
        self.window = window
        self.edges = [int(edge * (window // 2 + 1)) for edge in edges]
        self.band_convs = nn.ModuleList(
            nn.ModuleList(
                [
                    leaky(2, width, (3, 9)),
                    *(leaky(width, width, (3, 9), (1, 2)) for _ in range(3)),
                    leaky(width, width, (3, 3)),
                ]
            )
            for _ in edges[1:]
        )
        self.conv_post = normed(nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, x):
        hop = self.window // 4
        x = functional.pad(x, (3 * hop // 2, 3 * hop // 2 + -x.shape[-1] % hop), mode="reflect")
        spectrum = stft(x[:, 0], self.window)[..., 2:-2].transpose(1, 2)
        picture = torch.stack([spectrum.real, spectrum.imag], dim=1)
        maps, ends = [], []
        for low, high, layers in zip(self.edges[:-1], self.edges[1:], self.band_convs, strict=True):
            band = picture[..., low:high]
            for layer in layers:
                band = layer(band)
                maps.append(band)
            ends.append(band)
        return [*maps, self.conv_post(torch.cat(ends, dim=-1))]


class Discriminator(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.discriminators = nn.ModuleList(
            [Period(p, config["period_widths"]) for p in config["periods"]]
            + [Bands(w, config["band_edges"], config["band_width"]) for w in config["fft_sizes"]]
        )

    def forward(self, audio):
        x = audio.reshape(-1, 1, audio.shape[-1])
        x = x - x.mean(-1, keepdim=True)
        x = 0.8 * x / (x.abs().amax(-1, keepdim=True) + 1e-9)
        return [judge(x) for judge in self.discriminators]


def mel_bank(rate, window, bands):
    nyquist = rate / 2
    top = 3 * nyquist / 200 if nyquist < 1000 else 15 + 27 * math.log(nyquist / 1000, 6.4)
    mels = np.linspace(0, top, bands + 2)
    hz = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    bins = np.fft.rfftfreq(window, 1 / rate)
    rows = [np.interp(bins, hz[i : i + 3], [0, 2 / (hz[i + 2] - hz[i]), 0]) for i in range(bands)]
    return torch.tensor(np.array(rows), dtype=torch.float32)


class MelLoss:
    def __init__(self, rate, windows, bands):
        self.banks = [(w, mel_bank(rate, w, b)) for w, b in zip(windows, bands, strict=True)]

    def mono(self, a, b):
        def log_mel(x, window, bank):
            return (bank @ stft(x, window).abs()).clamp(min=1e-5).log10()

        return sum(functional.l1_loss(log_mel(a, *scale), log_mel(b, *scale)) for scale in self.banks)

    def __call__(self, a, b):
        return (self.mono(a.flatten(0, 1), b.flatten(0, 1)) + self.mono(a.mean(1), b.mean(1))) / 2


def discriminator_loss(fake, real):
    return sum((f[-1] ** 2).mean() + ((1 - r[-1]) ** 2).mean() for f, r in zip(fake, real, strict=True))


def adversarial_loss(fake):
    return sum(((1 - maps[-1]) ** 2).mean() for maps in fake)


def feature_loss(fake, real):
    pairs = (pair for f, r in zip(fake, real, strict=True) for pair in zip(f[:-1], r[:-1], strict=True))
    return sum(functional.l1_loss(f, r.detach()) for f, r in pairs)


def scramble(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def random_key(seed, *path):
    """The bits of RandomKey(seed).with(path[0]).with(path[1])..."""
    bits = scramble((seed + 0x9E3779B97F4A7C15) % 2**64)
    for part in path:
        for position in [len(part), *part.encode()] if isinstance(part, str) else [part]:
            bits = random_key(bits ^ scramble(position))
    return bits


def keyed_normal(seed, *path):
    radius, angle = ((random_key(seed, *path, *more) >> 11) / 2**53 for more in ([], [1]))
    return math.sqrt(-2 * math.log(1 - radius)) * math.cos(2 * math.pi * angle)
