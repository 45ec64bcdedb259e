"""The codecs of transformers."""

import math
from typing import Any

from torch import Tensor, nn

from .chunks import chunk_convolutions, in_chunks
from .kinds import Codec
from .location import Location
from .refusal import Refusal
from .weights import checksum_of


class QuantizingCodec(Codec):
    def __init__(self, network: Any, codebooks: int) -> None:
        self.network = network
        self.checksum = checksum_of(network.state_dict().values())
        self.sample_rate = network.config.sampling_rate
        self.channels = getattr(network.config, "audio_channels", 1)
        self.codebooks = codebooks
        self.codebook_size = network.config.codebook_size

    def round_in(self, encoder: nn.Module) -> None:
        """Only there, since in 16 bits a quantiser would often miss the nearest code."""
        exact = encoder.forward

        def forward(*arguments: Any, **options: Any) -> Tensor:
            with self.rounding():
                return exact(*arguments, **options).float()  # type: ignore[no-any-return]

        encoder.forward = forward


def chunk_windowed_attention(transformer: Any, config: Any) -> None:
    """Its mask grows with the square of the length, although each layer sees only a window of the past."""
    reach = config.sliding_window * config.num_hidden_layers
    whole = transformer.forward

    def forward(states: Tensor, **options: Any) -> Any:
        outputs: list[Any] = []

        def run(part: Tensor) -> Tensor:
            outputs[:] = [whole(part.transpose(1, 2), **options | {"use_cache": False})]
            return outputs[0].last_hidden_state.transpose(1, 2)  # type: ignore[no-any-return]

        joined = in_chunks(run, states.transpose(1, 2), chunk=reach, reach=(reach, 0), steps=(1, 1))
        outputs[0].last_hidden_state = joined.transpose(1, 2)
        return outputs[0]

    transformer.forward = forward


class Mimi(QuantizingCodec):
    def __init__(self, location: Location) -> None:
        from transformers.models.mimi import modeling_mimi

        if not hasattr(modeling_mimi, "create_sliding_window_causal_mask"):
            raise Refusal(
                "would give wrong codes, since this transformers lets it attend beyond its window",
                "run `pip install --upgrade transformers`",
            )
        network = location.load_transformer("MimiModel")
        super().__init__(network, network.config.num_quantizers)
        self.hop = round(self.sample_rate / network.config.frame_rate)
        for part in network.modules():
            kind = type(part).__name__
            if kind in ("MimiEncoder", "MimiDecoder"):
                chunk_convolutions(part, self)
            if kind == "MimiEncoder":
                self.round_in(part)
            if kind == "MimiTransformerModel" and part.config.sliding_window:
                chunk_windowed_attention(part, part.config)

    def encode(self, audio: Tensor) -> list[Tensor]:
        return [self.network.encode(audio, use_streaming=False).audio_codes]

    def decode(self, values: Tensor) -> Tensor:
        return self.network.decode(values).audio_values  # type: ignore[no-any-return]


class Encodec(QuantizingCodec):
    def __init__(self, location: Location) -> None:
        network = location.load_transformer("EncodecModel")
        config = network.config
        if config.normalize or config.chunk_length_s or config.norm_type != "weight_norm":
            raise Refusal(
                "is an EnCodec that scales its input, so its codes alone do not give the sound",
                "use hf://facebook/encodec_24khz or hf://facebook/encodec_32khz",
            )
        super().__init__(network, config.num_quantizers)
        self.hop = math.prod(config.upsampling_ratios)
        # The LSTMs remember everything, so they get whole rows. At the rate of the frames those are small.
        encoder, decoder = list(network.encoder.layers), list(network.decoder.layers)
        inner, outer = (
            next(i for i, layer in enumerate(layers) if "LSTM" in type(layer).__name__)
            for layers in (encoder, decoder)
        )
        down, up = nn.Sequential(*encoder[:inner]), nn.Sequential(*decoder[outer + 1 :])
        chunk_convolutions(down, self)
        chunk_convolutions(up, self)
        self.round_in(down)
        network.encoder.layers = nn.ModuleList([down, *encoder[inner:]])
        network.decoder.layers = nn.ModuleList([*decoder[: outer + 1], up])

    def encode(self, audio: Tensor) -> list[Tensor]:
        return [self.network.quantizer.encode(self.network.encoder(audio)).transpose(0, 1)]

    def decode(self, values: Tensor) -> Tensor:
        latents = self.network.quantizer.decode(values.transpose(0, 1))
        return self.network.decoder(latents)  # type: ignore[no-any-return]


class Dac(QuantizingCodec):
    def __init__(self, location: Location) -> None:
        network = location.load_transformer("DacModel")
        super().__init__(network, network.config.n_codebooks)
        self.hop = math.prod(network.config.downsampling_ratios)
        chunk_convolutions(network.encoder, self)
        chunk_convolutions(network.decoder, self)
        self.round_in(network.encoder)

    def encode(self, audio: Tensor) -> list[Tensor]:
        return [self.network.encode(self.in_whole_frames(audio)).audio_codes]

    def decode(self, values: Tensor) -> Tensor:
        return self.network.decode(audio_codes=values).audio_values[:, None]  # type: ignore[no-any-return]
