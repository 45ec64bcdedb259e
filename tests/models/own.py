"""Models as a user writes them. OWN_FAULT makes one fail on its third call, and OWN_LOG notes each start."""

import os
import signal
import subprocess
import time

import torch


class Framing(torch.nn.Module):
    """A frame is four samples, times a weight."""

    sample_rate, hop, latent_dim = 800, 4, 4

    def __init__(self, weight=2.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor(weight))
        self.calls = 0
        print("a model may print")
        if "OWN_LOG" in os.environ:
            with open(os.environ["OWN_LOG"], "a") as log:
                print(os.getpid(), file=log)

    def encode(self, audio):
        self.calls += 1
        fault = os.environ.get("OWN_FAULT") if self.calls == 3 else None
        if fault == "raises":
            raise ValueError("no more\nof this")
        if fault == "hangs":
            with open(os.environ["OWN_LOG"], "a") as log:
                print("hanging", file=log)
            time.sleep(600)
        if fault == "dies":
            if os.fork() == 0:  # It keeps the socket open.
                time.sleep(600)
            os.kill(os.getpid(), signal.SIGKILL)
        return self.weight * audio[:, 0].unflatten(1, (-1, 4)).transpose(1, 2)

    def decode(self, latents):
        return (latents / self.weight).transpose(1, 2).flatten(1)[:, None]


def with_a_helper():
    with subprocess.Popen(["sleep", "600"]) as helper:
        helper.terminate()
    return Framing()


def heavier():
    return Framing(3.0)


def wrong_hop():
    model = Framing()
    model.hop = 8
    return model


class Vocoder:
    sample_rate, hop, latent_dim = 800, 4, 4

    def decode(self, latents):
        return (latents / 4).transpose(1, 2).flatten(1)[:, None]


class Lengths:
    token_width, pooled_width = 6, 4

    def encode_text(self, texts, tokens):
        lengths = torch.tensor([float(len(text)) for text in texts])
        return {
            "tokens": lengths[:, None, None].expand(-1, tokens, 6),
            "pooled": -lengths[:, None].expand(-1, 4),
        }


class Levels:
    sample_rate, hop, width = 800, 10, 1

    def features(self, audio):
        return audio.unfold(1, 10, 10).abs().mean(2, keepdim=True)
