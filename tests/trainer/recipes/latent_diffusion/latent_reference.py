"""The models of the stable-audio-tools package, with a conditioner for tokens added."""

import copy
import importlib
import sys
import warnings
from unittest import mock

import torch
from codec_reference import keyed_normal
from generator_runs import keyed_below, keyed_uniform
from torch import nn

# For other networks, for training and for downloads. A result that passed through one would be no tensor.
NEVER_CALLED = [
    "dac",
    "dac.nn.layers",
    "einops_exts",
    "x_transformers",
    *(
        f"stable_audio_tools.{name}"
        for name in ["inference.generation", "inference.utils", "models.pretrained", "training.utils"]
    ),
]


def import_models():
    absent = [name for name in NEVER_CALLED if name not in sys.modules]
    sys.modules.update({name: mock.MagicMock(name=name) for name in absent})
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return importlib.import_module("stable_audio_tools.models.diffusion")
    finally:
        for name in absent:
            del sys.modules[name]


published = import_models()


class Tokens(nn.Module):
    def __init__(self, width, vocab_size, n_codebooks):
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(vocab_size + 1, width) for _ in range(n_codebooks))
        self.null = vocab_size

    def forward(self, items, device):
        tokens = torch.stack(items)
        summed = sum(table(tokens[..., i]) for i, table in enumerate(self.embeddings))
        return summed, torch.ones(tokens.shape[:2])

    def placed(self, summed):
        _, count, width = summed.shape
        angles = torch.arange(count)[:, None] / 10_000 ** (torch.arange(width // 2) / (width // 2))
        return summed + torch.cat([angles.sin(), angles.cos()], 1)


def build(config):
    """With the package's own first values, and without the autoencoder."""
    config = copy.deepcopy(config)
    del config["model"]["pretransform"]
    conditioning = config["model"]["conditioning"]
    ours = [entry for entry in conditioning["configs"] if entry["type"] == "semantic"]
    conditioning["configs"] = [entry for entry in conditioning["configs"] if entry not in ours]
    model = published.create_diffusion_cond_from_config(config)
    for entry in ours:
        model.conditioner.conditioners[entry["id"]] = Tokens(conditioning["cond_dim"], **entry["config"])
    return model


def disturbed(config):
    """Nothing is left at zero, so every part shows in the output."""
    torch.manual_seed(0)
    model = build(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


def predict(model, x, time, metas, drop_context=False, drop_prepend=False, **guidance):
    """For one item of (frames, channels), which has no padding."""
    tensors = model.conditioner([metas], "cpu")
    if "semantic" not in tensors:
        inputs = model.get_conditioning_inputs(tensors)
    else:
        tokens = model.conditioner.conditioners["semantic"]
        summed, mask = tensors["semantic"]
        concat = (
            tokens([torch.full_like(metas["semantic"], tokens.null)], "cpu")[0] if drop_context else summed
        )
        inputs = model.get_conditioning_inputs(tensors | {"semantic": (tokens.placed(summed), mask)})
        inputs["input_concat_cond"] = concat.transpose(1, 2) if model.input_concat_ids else None
    for name, dropped in (("cross_attn_cond", drop_context), ("prepend_cond", drop_prepend)):
        if dropped and inputs[name] is not None:
            inputs[name] = 0 * inputs[name]
    return model.model(x.T[None], torch.tensor([float(time)]), **inputs, **guidance)[0].T


class Draws:
    """The trainer's random values below one key."""

    def __init__(self, *path):
        self.path = path

    def normal(self, purpose, slot, shape):
        count = torch.Size(shape).numel()
        return torch.tensor([keyed_normal(*self.path, purpose, slot, i) for i in range(count)]).view(shape)

    def uniform(self, *path):
        return keyed_uniform(*self.path, *path)

    def stratified_times(self, slots):
        strata = list(range(slots))
        for i in range(1, slots):
            other = keyed_below(i + 1, *self.path, "stratum", i)
            strata[i], strata[other] = strata[other], strata[i]
        return [(stratum + self.uniform("time", slot, 0)) / slots for slot, stratum in enumerate(strata)]
