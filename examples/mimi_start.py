"""Writes first weights for `configs/nar-mimi.yaml` from Mimi's own codebooks.

    python examples/mimi_start.py start.safetensors
    shardwave train nar-mimi data.source=ENCODED run.dir=RUN train.init_from=start.safetensors

Minutes of speech have about eight frames for each code, too few to learn which codes sound alike. These tables
know it. The config keeps them as they are, so the model learns where a frame lies in Mimi's space, and each
level names the code that comes nearest to what the levels before have left over.
"""

import sys
from typing import Any

import safetensors.torch
import torch
import transformers

LEVELS, POSITIONS, HEAD_SIZE = 7, 768, 96
# The model's 256 features, in four parts.
ACOUSTIC, SEMANTIC, PLACE, CONSTANT = slice(0, 96), slice(96, 208), slice(208, 254), slice(254, 256)
# The higher, the more the loss is the squared distance from the true code.
SHARPNESS = float(__import__("os").environ.get("SH", 1))


def principal(vectors: torch.Tensor, part: slice, going_by: torch.Tensor) -> torch.Tensor:
    """In the directions in which `going_by` spreads the most, and scaled so that it has a mean square of 1."""
    directions = torch.linalg.svd(going_by, full_matrices=False).Vh[: part.stop - part.start].T
    return vectors @ directions / (going_by @ directions).square().mean().sqrt()  # type: ignore[no-any-return]


def placed(values: torch.Tensor, part: slice) -> torch.Tensor:
    whole = torch.zeros(*values.shape[:-1], CONSTANT.stop)
    whole[..., part] = values
    return whole


def attention_to_neighbours(frequencies: torch.Tensor) -> torch.Tensor:
    """The queries, keys and values of two heads, which begin by looking at the frame before and the frame after."""
    weights = torch.zeros(3, 2, HEAD_SIZE, CONSTANT.stop)
    size = PLACE.stop - PLACE.start
    for head, shift in enumerate((-1, 1)):
        cos, sin = (shift * frequencies).cos().diag(), (shift * frequencies).sin().diag()
        weights[0, head, :size, PLACE] = 3 * torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
        weights[1, head, :size, PLACE] = 3 * torch.eye(size)
        weights[2, head, :, SEMANTIC] = torch.eye(HEAD_SIZE, SEMANTIC.stop - SEMANTIC.start)
    return weights.flatten(0, 2)


def main() -> None:
    library: Any = transformers
    library.logging.disable_progress_bar()
    quantizer = library.MimiModel.from_pretrained("kyutai/mimi").quantizer
    semantic = quantizer.semantic_residual_vector_quantizer.layers[0].codebook.embed
    layers = quantizer.acoustic_residual_vector_quantizer.layers[:LEVELS]
    acoustic = torch.stack([layer.codebook.embed for layer in layers])
    acoustic = principal(acoustic, ACOUSTIC, acoustic[0])
    semantic = principal(semantic, SEMANTIC, semantic)

    frequencies = 0.2 + 2.9 * torch.rand((PLACE.stop - PLACE.start) // 2, generator=torch.manual_seed(0))
    angles = torch.arange(POSITIONS)[:, None] * frequencies
    # The constant is large, so that the norms leave the other parts nearly linear.
    positions = placed(torch.cat([angles.cos(), angles.sin()], 1), PLACE) + placed(
        torch.full([2], 12.0), CONSTANT
    )
    weights = {
        "audio_embedding.weight": torch.cat([placed(semantic, SEMANTIC), *placed(-acoustic, ACOUSTIC)]),
        "positional_embedding_audio.weight": positions,
        "transformer.layers.0.attention.weight": attention_to_neighbours(frequencies),
    }
    for level, codes in enumerate(acoustic):
        weights[f"prediction.{level}.weight"] = SHARPNESS * placed(codes, ACOUSTIC)
        weights[f"prediction.{level}.bias"] = -SHARPNESS * codes.square().sum(1) / 2
    safetensors.torch.save_file(weights, sys.argv[1])


if __name__ == "__main__":
    main()
