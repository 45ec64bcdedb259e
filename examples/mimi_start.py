"""Writes first weights for `configs/nar-mimi.yaml` from Mimi's own codebooks.

    python examples/mimi_start.py mimi-start.safetensors
    shardwave train nar-mimi data.source=ENCODED run.dir=RUN

Minutes of speech have about eight frames for each code, too few to learn which codes sound alike. These
tables know it. The config keeps them as they are, so the model learns where a frame lies in Mimi's space, and
names the code that is nearest to that.
"""

import sys
from typing import Any

import safetensors.torch
import torch
import transformers

POSITIONS, HEAD_SIZE, HIDDEN = 768, 96, 512
# The model's 256 features, in four parts.
ACOUSTIC, SEMANTIC, PLACE, CONSTANT = slice(0, 32), slice(32, 208), slice(208, 254), slice(254, 256)


def principal(vectors: torch.Tensor, part: slice) -> torch.Tensor:
    """In the directions in which they spread the most, with a mean square of 1."""
    turned: torch.Tensor = (
        vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[: part.stop - part.start].T
    )
    return turned / turned.square().mean().sqrt()


def placed(values: torch.Tensor, part: slice) -> torch.Tensor:
    whole = torch.zeros(*values.shape[:-1], CONSTANT.stop)
    whole[..., part] = values
    return whole


def attention_to_neighbours(frequencies: torch.Tensor) -> torch.Tensor:
    """The queries, keys and values of two heads, which look at the frame before and the frame after."""
    weights = torch.zeros(3, 2, HEAD_SIZE, CONSTANT.stop)
    size = PLACE.stop - PLACE.start
    for head, shift in enumerate((-1, 1)):
        cos, sin = (shift * frequencies).cos().diag(), (shift * frequencies).sin().diag()
        weights[0, head, :size, PLACE] = 3 * torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
        weights[1, head, :size, PLACE] = 3 * torch.eye(size)
        weights[2, head, :, SEMANTIC] = torch.eye(HEAD_SIZE, SEMANTIC.stop - SEMANTIC.start)
    return weights.flatten(0, 2)


def usual_start() -> dict[str, torch.Tensor]:
    """The other tensors, as the recipe would start them."""
    width, layer = CONSTANT.stop, "transformer.layers.0"
    rows = {
        "text_embedding": 256,
        "positional_embedding_text": POSITIONS,
        "eos_embedding": 1,
        "codec_index_embedding": 1,
    }
    weights = {f"{name}.weight": 0.02 * torch.randn(count, width) for name, count in rows.items()}
    for name, shape in (
        ("attention_output", (width, 2 * HEAD_SIZE)),
        ("mlp_input", (HIDDEN, width)),
        ("mlp_output", (width, HIDDEN)),
    ):
        weights |= {
            f"{layer}.{name}.weight": 0.02 * torch.randn(shape),
            f"{layer}.{name}.bias": torch.zeros(shape[0]),
        }
    for name in (f"{layer}.attention_ln", f"{layer}.mlp_ln", "transformer.output_norm"):
        weights[f"{name}.gamma"] = torch.ones(width)
    return weights


def main() -> None:
    library: Any = transformers
    library.logging.disable_progress_bar()
    quantizer = library.MimiModel.from_pretrained("kyutai/mimi").quantizer
    semantic = principal(quantizer.semantic_residual_vector_quantizer.layers[0].codebook.embed, SEMANTIC)
    acoustic = principal(quantizer.acoustic_residual_vector_quantizer.layers[0].codebook.embed, ACOUSTIC)

    frequencies = 0.2 + 2.9 * torch.rand((PLACE.stop - PLACE.start) // 2, generator=torch.manual_seed(0))
    angles = torch.arange(POSITIONS)[:, None] * frequencies
    # The constant is large, so that the norms leave the other parts nearly linear.
    positions = placed(torch.cat([angles.cos(), angles.sin()], 1), PLACE) + placed(
        torch.full([2], 12.0), CONSTANT
    )
    weights = {
        "audio_embedding.weight": torch.cat(
            [placed(semantic, SEMANTIC), torch.zeros(len(acoustic), CONSTANT.stop)]
        ),
        "positional_embedding_audio.weight": positions,
        "transformer.layers.0.attention.weight": attention_to_neighbours(frequencies),
        "prediction.weight": placed(acoustic, ACOUSTIC),
        "prediction.bias": -acoustic.square().sum(1) / 2,
    }
    safetensors.torch.save_file(weights | usual_start(), sys.argv[1])


if __name__ == "__main__":
    main()
