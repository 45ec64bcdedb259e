"""A Whisper with random weights and a tokenizer of single letters, which need no download."""

import string

import torch
import transformers
from transformers.models.whisper.tokenization_whisper import LANGUAGES

LETTERS = [*string.ascii_lowercase, "Ġ"]
# The tokenizer finds a language by its distance from the start token.
SPECIALS = ["endoftext", "startoftranscript", *LANGUAGES, "translate", "transcribe", "notimestamps"]
IDS = {token: number for number, token in enumerate([*LETTERS, *(f"<|{name}|>" for name in SPECIALS)])}


def tiny_whisper(frames=3000, dropout=0.0):
    end, start = IDS["<|endoftext|>"], IDS["<|startoftranscript|>"]
    tokens = {"pad_token_id": end, "bos_token_id": end, "eos_token_id": end, "decoder_start_token_id": start}
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 16}
    config = transformers.WhisperConfig(
        vocab_size=len(IDS),
        d_model=8,
        dropout=dropout,
        init_std=0.3,
        max_source_positions=frames // 2,
        max_target_positions=32,
        begin_suppress_tokens=None,
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
        **tokens,
    )
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config)
    model.generation_config = transformers.GenerationConfig(
        max_length=12,
        is_multilingual=True,
        lang_to_id={"<|en|>": IDS["<|en|>"]},
        task_to_id={"transcribe": IDS["<|transcribe|>"]},
        no_timestamps_token_id=IDS["<|notimestamps|>"],
        **tokens,
    )
    return model


def save_tiny_whisper(folder):
    tiny_whisper(dropout=0.1).save_pretrained(folder)
    tokenizer = transformers.WhisperTokenizer(vocab=IDS, merges=[])
    tokenizer.add_special_tokens({"additional_special_tokens": list(IDS)[len(LETTERS) :]})
    tokenizer.save_pretrained(folder)
    return folder
