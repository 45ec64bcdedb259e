"""A training step of each recipe against the same step in eager PyTorch, and its wait for data."""

from functools import partial

from suite.results import Row

from steps.compare import compare

ROWS: dict[str, Row] = {
    "codec-step": partial(compare, "codec", 1.3),
    "latent-diffusion-step": partial(compare, "latent-diffusion", 1.0),
    "flow-step": partial(compare, "flow", 1.0),
    "nar-step": partial(compare, "nar", 1.0),
    "waveform-diffusion-step": partial(compare, "waveform-diffusion", 1.0),
}
