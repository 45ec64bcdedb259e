"""A run of any recipe, with readers for what it leaves behind, and the trainer's keyed draws."""

import json

import numpy as np
from codec_reference import random_key
from safetensors.numpy import load_file


class GeneratorRun:
    """`arguments` are a config and keys."""

    def __init__(self, shardwave, folder, arguments):
        self.shardwave = shardwave
        self.folder = folder
        self.arguments = ["train", *arguments, f"run.dir={folder}"]
        self.samplings = 0

    def train(self, *more, **options):
        self.shardwave(*self.arguments, *more, **options)
        return self

    def error(self, *more, status=2):
        return self.shardwave.error(*self.arguments, *more, status=status)

    def tensors(self, group="model"):
        return load_file(max(self.folder.glob("checkpoints/step-*")) / f"{group}.safetensors")

    def lines(self, key):
        """Those of metrics.jsonl that have `key`."""
        lines = map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines())
        return [line for line in lines if key in line]

    def sample(self, count, *more):
        """Returns their folder."""
        self.samplings += 1
        output = self.folder.with_name(f"{self.folder.name}-samples-{self.samplings}")
        self.shardwave("sample", self.folder, "-o", output, "--count", count, *more)
        return output

    def assert_first_gradients(self, network):
        """After one update without clipping, AdamW's first moments are a tenth of the gradients."""
        moments = self.tensors("model-optimizer")
        largest = max(float(parameter.grad.abs().max()) for parameter in network.parameters())
        for name, parameter in network.named_parameters():
            expected = parameter.grad.numpy()
            tolerance = 1e-3 * np.abs(expected).max() + 1e-6 * largest
            np.testing.assert_allclose(
                10 * moments[f"{name}.exp_avg"], expected, atol=tolerance, err_msg=name
            )


def keys(section, values):
    return [f"{section}.{key}={str(value).lower()}" for key, value in values.items()]


def keyed_below(count, *path):
    return random_key(*path) * count >> 64


def keyed_uniform(*path):
    return (random_key(*path) >> 11) / 2**53
