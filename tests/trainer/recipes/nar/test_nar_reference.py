"""The network, loss and filling against plain PyTorch, and the tokens against sentencepiece."""

import collections
import math
import random

import generator_runs as runs
import nar_reference as reference
import numpy as np
import pytest
import sentencepiece
import torch
from nar_runs import SEED, SMALL, made_up, small_config, train_tokenizer, write_column

pytestmark = pytest.mark.trainer
cross_entropy = torch.nn.functional.cross_entropy

LEVELS = range(1, SMALL["model"]["codebooks"])
# As they are stored, and cleaned.
ODD_TEXTS = {
    " \u201cmother\u201d-stone\u3002 ": '"mother" stone.',
    "\u2018\u2019\uff0c\uff1b\uff1f\uff01\uff08\uff09\uff1a\u3001\u300a\u300b\u3010\u3011-": "'',;?!():/<>[]",
    "another<sil>  \uff4eotes \u00e9\u00e9there": "another<sil>  \uff4eotes \u00e9\u00e9there",
    "-": "",
}
ROWS = made_up([20, 7, 2, 9, 1, 16, 13, 8, 19, 5, 18, 12])
ROWS[: len(ODD_TEXTS)] = [(text, codes) for text, (_, codes) in zip(ODD_TEXTS, ROWS, strict=False)]


class Oracle:
    def __init__(self, folder, model, pieces, clean):
        torch.manual_seed(0)
        self.network = reference.Network(SMALL["model"] | model)
        torch.save({"model": self.network.state_dict()}, folder / "start.pt")
        self.keys = [*runs.keys("model", model), *runs.keys("tokenizer", {"clean": clean})]
        self.keys.append(f"train.init_from={folder / 'start.pt'}")
        self.processor = None
        if pieces:
            self.keys.append(f"tokenizer.model={train_tokenizer(folder / 'pieces.model')}")
            self.processor = sentencepiece.SentencePieceProcessor(str(folder / "pieces.model"))
        self.texts = [ODD_TEXTS.get(text, text) if clean else text for text, _ in ROWS]
        self.masks = model.get("mask_padding", True)

    def tokens(self, item, path=None):
        text = self.texts[item]
        if self.processor is None:
            return list(text.encode())
        if path is None or runs.keyed_uniform(*path, "text", item) >= 0.7:
            return self.processor.encode(text)
        return reference.sampled_pieces(
            self.processor, text, 0.1, lambda i: runs.keyed_uniform(*path, "text", item, "pieces", i)
        )

    def logits_and_targets(self, path, level=None):
        """Of a training step, or with a `level` of an evaluation."""
        all_tokens = [self.tokens(item, None if level else path) for item in range(len(ROWS))]
        longest = max(
            len(tokens) + codes.shape[1] + 3 for tokens, (_, codes) in zip(all_tokens, ROWS, strict=True)
        )
        logits, targets = [], []
        for item, (_, codes) in enumerate(ROWS):

            def dropout(layer, x, item=item):
                if level:
                    return x
                key = (*path, layer, "dropout", item)
                kept = torch.tensor([runs.keyed_uniform(*key, i) >= 0.25 for i in range(x.numel())])
                return x * kept.view(x.shape) / 0.75

            own_level = level or 1 + runs.keyed_below(len(LEVELS), *path, "level", item)
            split = split_of(item, path)
            length = 0 if self.masks else longest
            logits.append(
                self.network(all_tokens[item], torch.tensor(codes), split, own_level, dropout, length)
            )
            targets.append(torch.tensor(codes[own_level, split:]))
        return torch.cat(logits), torch.cat(targets)


def split_of(item, path):
    half = ROWS[item][1].shape[1] // 2
    return 3 + runs.keyed_below(half - 2, *path, "split", item) if half > 3 else max(1, half)


def figures(logits, targets):
    return {
        "loss": cross_entropy(logits, targets).item(),
        "accuracy": (logits.argmax(1) == targets).double().mean().item(),
    }


def start(shardwave, tmp_path, oracle, *more):
    source = write_column(tmp_path / "codes", train=ROWS)
    keys = [
        f"data.source={source}",
        f"data.global_batch_size={len(ROWS)}",
        "data.shuffle=none",
        "train.steps=1",
    ]
    return runs.GeneratorRun(shardwave, tmp_path / "run", [small_config(tmp_path), *keys]).train(
        *oracle.keys, *more
    )


@pytest.mark.parametrize(
    ("model", "pieces", "clean", "more"),
    [
        ({}, True, True, []),
        # Some micro-batches have no frame to predict, or no text.
        ({"share_code_table": False}, False, True, ["train.micro_batch_size=1"]),
        ({"mask_padding": False}, False, False, []),
    ],
    ids=["pieces", "own-tables", "unmasked"],
)
def test_losses_and_gradients_match_pytorch(shardwave, tmp_path, model, pieces, clean, more):
    oracle = Oracle(tmp_path, model, pieces, clean)
    run = start(shardwave, tmp_path, oracle, *more)

    by_level = {level: oracle.logits_and_targets((0, "evaluate", 0), level) for level in LEVELS}
    logits, targets = map(torch.cat, zip(*by_level.values(), strict=True))
    expected = figures(logits, targets)
    frequencies = []
    for level, pair in by_level.items():
        expected |= {f"{name}_level_{level}": value for name, value in figures(*pair).items()}
        counts = 1 + np.bincount(np.concatenate([codes[level] for _, codes in ROWS]), minlength=11)
        frequencies.append(torch.tensor(counts).log().expand(len(pair[1]), -1))
    expected |= {
        f"baseline_{name}": value for name, value in figures(torch.cat(frequencies), targets).items()
    }
    logged = run.lines("val/loss")[0]
    assert {name: logged[f"val/{name}"] for name in expected} == pytest.approx(expected, rel=1e-5)

    path = (SEED, "train", 0, "model")
    assert pieces == any(oracle.tokens(item, path) != oracle.tokens(item) for item in range(len(ROWS)))
    logits, targets = oracle.logits_and_targets(path)
    (logged,) = run.lines("loss")
    assert {name: logged[name] for name in ("loss", "accuracy")} == pytest.approx(
        figures(logits, targets), rel=1e-5
    )
    cross_entropy(logits, targets).backward()
    run.assert_first_gradients(oracle.network)


def test_filling_matches_pytorch(shardwave, tmp_path):
    oracle = Oracle(tmp_path, {}, pieces=True, clean=True)
    run = start(shardwave, tmp_path, oracle, "optimizer.lr=0")
    for prompt_frames in (None, 0, 8):
        key = f"sample.prompt_frames={'' if prompt_frames is None else prompt_frames}"
        folder = run.sample(len(ROWS), "--seed", 5, key)
        for item, (_, codes) in enumerate(ROWS):
            split = (
                split_of(item, (5, "sample")) if prompt_frames is None else min(prompt_frames, codes.shape[1])
            )
            filled = torch.tensor(codes)
            for level in LEVELS:
                filled[level, split:] = oracle.network(oracle.tokens(item), filled, split, level).argmax(1)
            np.testing.assert_array_equal(np.load(folder / f"{item}-sample.npy"), filled.T)
            np.testing.assert_array_equal(np.load(folder / f"{item}-original.npy"), codes.T)


def test_sampled_segmentations_have_the_librarys_distribution(tmp_path):
    """The losses above show that the trainer draws what `sampled_pieces` does."""
    processor = sentencepiece.SentencePieceProcessor(str(train_tokenizer(tmp_path / "pieces.model")))
    text, draws = "another note \u00e9 mother then", 4000
    rng = random.Random(0)
    sentencepiece.set_random_generator_seed(0)
    ours = collections.Counter(
        tuple(reference.sampled_pieces(processor, text, 0.1, lambda _: rng.random())) for _ in range(draws)
    )
    theirs = collections.Counter(
        tuple(processor.encode(text, enable_sampling=True, alpha=0.1, nbest_size=-1)) for _ in range(draws)
    )
    kinds = ours.keys() | theirs.keys()
    assert len(kinds) > 8
    chi_square = sum((ours[kind] - theirs[kind]) ** 2 / (ours[kind] + theirs[kind]) for kind in kinds)
    assert chi_square < len(kinds) + 8 * math.sqrt(2 * len(kinds))
