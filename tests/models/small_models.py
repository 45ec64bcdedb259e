"""The libraries' own classes with small random weights, and clips to give them."""

import importlib
import json
import sys
import warnings
from unittest import mock

import numpy as np
import pytest
import soundfile
import tokenizers
import torch
import transformers
from torch import nn

RATE = 800
TEXTS = ["a dog barks", "", "rain on a roof and then a bell and a dog", "wind", "a bell"]


def write_speech(folder, lengths, rate=RATE, channels=1):
    """A manifest with texts. Returns it, and the clips as (1, channels, samples)."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    clips = [0.3 * rng.standard_normal((length, channels), np.float32) for length in lengths]
    with open(folder / "clips.jsonl", "w") as manifest:
        for i, clip in enumerate(clips):
            soundfile.write(folder / f"{i}.wav", clip, rate, "FLOAT")
            print(json.dumps({"path": f"{i}.wav", "text": TEXTS[i % len(TEXTS)]}), file=manifest)
    return folder / "clips.jsonl", [torch.tensor(clip.T)[None] for clip in clips]


def lively(model, seed=0, gain=1.5):
    """Some codebooks start as zeros, and some layers so small that the input hardly shows."""
    torch.manual_seed(seed)
    for name, tensor in model.state_dict().items():
        if name.endswith(("embed", "embed_sum", "codebook.weight", "layer_scale.scale")):
            tensor.copy_(torch.randn_like(tensor))
        elif tensor.dim() > 1 and tensor.is_floating_point() and "embed" not in name:
            tensor.copy_(gain * torch.randn_like(tensor) / tensor[0].numel() ** 0.5)
    return model.eval().requires_grad_(False)


def saved(model, folder, *others):
    for part in (model, *others):
        part.save_pretrained(folder)
    return folder


def mimi(seed=0):
    config = transformers.MimiConfig(
        sampling_rate=RATE,
        frame_rate=RATE / 12,
        upsampling_ratios=[3, 2],
        hidden_size=16,
        num_filters=4,
        codebook_size=32,
        codebook_dim=8,
        vector_quantization_hidden_dimension=8,
        num_quantizers=4,
        upsample_groups=16,
        num_hidden_layers=2,
        intermediate_size=16,
        num_attention_heads=2,
        num_key_value_heads=2,
        head_dim=8,
        sliding_window=5,
    )
    return lively(transformers.MimiModel(config), seed)


def encodec(**changes):
    config = transformers.EncodecConfig(
        sampling_rate=RATE,
        upsampling_ratios=[5, 2],
        hidden_size=8,
        num_filters=4,
        codebook_size=32,
        target_bandwidths=[0.4, 1.6],
        **changes,
    )
    return lively(transformers.EncodecModel(config))


def dac():
    config = transformers.DacConfig(
        sampling_rate=RATE,
        downsampling_ratios=[2, 5],
        encoder_hidden_size=4,
        decoder_hidden_size=16,
        n_codebooks=3,
        codebook_size=32,
    )
    return lively(transformers.DacModel(config), gain=0.7)


def tokenizer():
    words = ["<s>", "<pad>", "</s>", "<unk>", *sorted({word for text in TEXTS for word in text.split()})]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    core.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A </s>", special_tokens=[("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>")


def tokens_of(texts, count):
    return tokenizer()(texts, padding="max_length", truncation=True, max_length=count, return_tensors="pt")


def t5(width=6, seed=0):
    torch.manual_seed(seed)
    config = transformers.T5Config(vocab_size=20, d_model=width, d_kv=4, d_ff=8, num_layers=2, num_heads=2)
    return transformers.T5EncoderModel(config).eval().requires_grad_(False)


def clap(pooled_width=4):
    text = {"vocab_size": 20, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1}
    text |= {"intermediate_size": 8, "layer_norm_eps": 1e-5}
    audio = {"depths": [1], "num_attention_heads": [1], "patch_embeds_hidden_size": 4, "hidden_size": 4}
    config = transformers.ClapConfig(text_config=text, audio_config=audio, projection_dim=pooled_width)
    torch.manual_seed(0)
    return lively(transformers.ClapModel(config))


def pooled_by(model, texts, count):
    return model.get_text_features(**tokens_of(texts, count)).pooler_output


def save_as_laion(model, file):
    weights = {f"text_branch.{name}": value for name, value in model.text_model.state_dict().items()}
    for place, layer in (("0", model.text_projection.linear1), ("2", model.text_projection.linear2)):
        weights |= {f"text_projection.{place}.{name}": value for name, value in layer.state_dict().items()}
    torch.save({"epoch": np.float64(15), "state_dict": {f"module.{k}": v for k, v in weights.items()}}, file)
    tokenizer().save_pretrained(file.parent)
    return file


def oobleck_config(latent_dim=3, strides=(2, 4), snake=True, tanh=False):
    """The part `model` of an autoencoder's JSON."""
    shared = {"channels": 4, "c_mults": [1, 2], "strides": list(strides), "use_snake": snake}
    return {
        "encoder": {"type": "oobleck", "config": shared | {"in_channels": 2, "latent_dim": 2 * latent_dim}},
        "decoder": {
            "type": "oobleck",
            "config": shared | {"out_channels": 2, "latent_dim": latent_dim, "final_tanh": tanh},
        },
        "bottleneck": {"type": "vae"},
        "latent_dim": latent_dim,
        "downsampling_ratio": int(np.prod(strides)),
        "io_channels": 2,
    }


def stable_audio_autoencoder(config, seed=0):
    """From the package, which is installed without what these layers never call."""
    layers = mock.MagicMock()
    layers.WNConv1d = lambda *a, **k: nn.utils.weight_norm(nn.Conv1d(*a, **k))
    layers.WNConvTranspose1d = lambda *a, **k: nn.utils.weight_norm(nn.ConvTranspose1d(*a, **k))
    others = ["dac", "dac.nn.quantize", "torchaudio", "alias_free_torch", "vector_quantize_pytorch"]
    others += [f"stable_audio_tools.{name}" for name in ("inference.sampling", "inference.utils")]
    others += [f"stable_audio_tools.models.{name}" for name in ("diffusion", "pretrained")]
    stand_ins = {name: mock.MagicMock() for name in others} | {"dac.nn.layers": layers}
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, module in stand_ins.items():
            patch.setitem(sys.modules, name, module)
        package = importlib.import_module("stable_audio_tools.models.autoencoders")
        torch.manual_seed(seed)
        model = package.create_autoencoder_from_config({"sample_rate": RATE, "model": config})
    for parameter in model.requires_grad_(False).parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


def posterior_of(autoencoder, audio, hop):
    mean, scale = autoencoder.encoder(nn.functional.pad(audio, (0, -audio.shape[-1] % hop))).chunk(2, 1)
    return mean, nn.functional.softplus(scale) + 1e-4


def assert_sound(file, expected, rate=RATE):
    """`expected` is (channels, samples), and may lack a few at its end."""
    sound, own_rate = soundfile.read(file, always_2d=True)
    assert own_rate == rate
    assert 0 <= len(sound) - expected.shape[1] <= 8
    assert expected.std() > 1e-3
    np.testing.assert_allclose(sound.T[:, : expected.shape[1]], expected, atol=1e-4, rtol=1e-3)
