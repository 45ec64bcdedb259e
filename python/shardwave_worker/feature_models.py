"""wav2vec2, HuBERT and Whisper's encoder. They attend to all of their input, so a long row is cut into
windows of a fixed length, which is part of what the features are."""

import math
from typing import Any

import torch
from torch import Tensor

from .batches import by_length
from .kinds import FeatureModel
from .location import Location
from .weights import checksum_of

WINDOW_SECONDS = 30
WINDOWS_AT_ONCE = {"cpu": 1, "cuda": 8}


class WindowedModel(FeatureModel):
    # The samples that one frame needs, and the frames of a window.
    _field: int
    _window: int

    def __init__(self, network: Any, location: Location, extractor_class: str, **usual: int) -> None:
        import transformers

        extractor = getattr(transformers, extractor_class)
        has_own = location.file("preprocessor_config.json") or location.file("processor_config.json")
        self._extractor = location.load(extractor) if has_own else extractor(**usual)
        self.network = network
        self.checksum = checksum_of(network.state_dict().values())
        self.sample_rate = self._extractor.sampling_rate
        self.width = network.config.hidden_size
        self.layers = network.config.num_hidden_layers

    def inputs_of(self, window: Tensor) -> Tensor:
        raise NotImplementedError

    def encode(self, rows: list[Tensor], layer: int | None) -> list[Tensor]:
        span = (self._window - 1) * self.hop + max(self._field, self.hop)
        inputs, kept = [], []
        for place, row in enumerate(rows):
            frames = max(0, len(row) - self._field) // self.hop + 1
            for first in range(0, frames, self._window):
                # The last window ends with the row, so that it is as long as the others.
                start = max(0, min(first, frames - self._window))
                end = None if start + self._window >= frames else start * self.hop + span
                inputs.append(self.inputs_of(row[start * self.hop : end].cpu()))
                kept.append((place, slice(first - start, frames - start)))

        def run(batch: Tensor) -> list[Tensor]:
            with self.rounding():
                output = self.network(batch.to(self.network.device), output_hidden_states=layer is not None)
            return [output.last_hidden_state if layer is None else output.hidden_states[layer]]

        longest = max(values.shape[-1] for values in inputs)
        parts: list[list[Tensor]] = [[] for _ in rows]
        results = by_length(run, inputs, longest * WINDOWS_AT_ONCE[self.network.device.type])
        for (place, frames_kept), (states,) in zip(kept, results, strict=True):
            parts[place].append(states[frames_kept])
        return [torch.cat(of_row) for of_row in parts]


class Wav2Vec2(WindowedModel):
    def __init__(self, location: Location, class_name: str = "Wav2Vec2Model") -> None:
        # Without masking there is no vector for masked frames, which published weights often lack.
        network = location.load_transformer(class_name, mask_time_prob=0.0, mask_feature_prob=0.0)
        super().__init__(network, location, "Wav2Vec2FeatureExtractor")
        strides, kernels = network.config.conv_stride, network.config.conv_kernel
        self.hop = math.prod(strides)
        self._field = 1 + sum((kernel - 1) * math.prod(strides[:i]) for i, kernel in enumerate(kernels))
        self._window = WINDOW_SECONDS * self.sample_rate // self.hop

    def inputs_of(self, window: Tensor) -> Tensor:
        samples = torch.nn.functional.pad(window, (0, max(0, self._field - len(window)))).numpy()
        batch = self._extractor(samples, sampling_rate=self.sample_rate, return_tensors="pt")
        return batch.input_values[0]  # type: ignore[no-any-return]


class Whisper(WindowedModel):
    def __init__(self, location: Location) -> None:
        encoder = location.load_transformer("WhisperModel").encoder
        super().__init__(
            encoder, location, "WhisperFeatureExtractor", feature_size=encoder.config.num_mel_bins
        )
        self.hop = 2 * self._extractor.hop_length
        self._field = 1
        self._window = encoder.config.max_source_positions

    def inputs_of(self, window: Tensor) -> Tensor:
        batch = self._extractor(
            window.numpy(),
            sampling_rate=self.sample_rate,
            max_length=self._window * self.hop,
            return_tensors="pt",
        )
        return batch.input_features[0]  # type: ignore[no-any-return]
