"""The peer's process: it makes a recipe's data and first weights, and trains on shardwave's batches."""

import copy
import json
import math
import time
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from suite.heap import keep_freed_memory
from torch.utils.flop_counter import FlopCounterMode

from steps.draws import Draws, KeyedDraws
from steps.recipe import OPTIMIZER, SEED, Batch, Recipe, Updater
from steps.turn import CHECKED_STEPS, Turn


@cache
def recipe_named(name: str) -> Recipe:
    torch.manual_seed(0)
    recipe: Recipe = import_module(f"steps.{name.replace('-', '_')}").Training()
    return recipe


@cache
def first_weights(name: str) -> dict[str, dict[str, torch.Tensor]]:
    return {phase: copy.deepcopy(net.state_dict()) for phase, net in recipe_named(name).networks.items()}


def prepare(name: str, folder: Path, threads: int) -> tuple[str, str]:
    """Writes the data, the first weights and config.json. Returns the size, and what PyTorch runs."""
    warnings.simplefilter("ignore")
    keep_freed_memory()
    torch.set_num_threads(threads)
    recipe = recipe_named(name)
    weights = {key: tensor for state in first_weights(name).values() for key, tensor in state.items()}
    torch.save(weights, folder / "first.pt")
    config = {
        "recipe": name,
        "device": "cpu",
        **{f"optimizer.{key}": value for key, value in OPTIMIZER.items()},
        "schedule": {"kind": "constant", "warmup": 0, "warmup_steps": 0},
        "ema": {"kind": "fixed", "decay": recipe.ema_decay} if recipe.ema_decay else {"kind": "none"},
        "train.seed": SEED,
        "train.threads": threads,
        "train.init_from": str(folder / "first.pt"),
        "run": {"log_every": 1, "eval_batches": 0, "samples": 0},
        **recipe.write_data(folder, np.random.default_rng(0)),
    }
    (folder / "config.json").write_text(json.dumps(config))
    count = sum(tensor.numel() for net in recipe.networks.values() for tensor in net.parameters())
    return f"{count / 1e6:.0f} million parameters; {recipe.size}", recipe.peer


def read_batch(folder: Path) -> Batch:
    batch: Batch = {file.stem: torch.from_numpy(np.load(file)) for file in folder.glob("*.npy")}
    texts = folder / "texts.json"
    return batch | (json.loads(texts.read_text()) if texts.exists() else {})


def restarted(name: str) -> dict[str, Updater]:
    recipe = recipe_named(name)
    for phase, network in recipe.networks.items():
        network.load_state_dict(first_weights(name)[phase])
    return {phase: Updater(phase, net, recipe.ema_decay) for phase, net in recipe.networks.items()}


def train(name: str, batches: Path, steps: int) -> Turn:
    """Its batches are in memory, so it never waits for data."""
    recipe, updaters = recipe_named(name), restarted(name)
    loaded = [read_batch(batches / f"step-{step}") for step in range(steps)]
    checked = [recipe.step(loaded[step], KeyedDraws(SEED, step), updaters) for step in range(CHECKED_STEPS)]
    step_s, cpu_start = [], time.process_time()
    for batch in loaded[CHECKED_STEPS:]:
        start = time.perf_counter()
        recipe.step(batch, Draws(), updaters)
        step_s.append(time.perf_counter() - start)
    return Turn(checked, step_s, (time.process_time() - cpu_start) / len(step_s))


def count_operations(name: str, batches: Path) -> int:
    """Of the matrix products, convolutions and attention in the first step that is timed."""

    def attention(queries: list[int], keys: list[int], *_: Any, **__: Any) -> int:
        return 4 * math.prod(queries) * keys[2]

    def attention_backward(_: list[int], queries: list[int], keys: list[int], *__: Any, **___: Any) -> int:
        return 2 * attention(queries, keys)

    formulas = {
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: attention,
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward: attention_backward,
    }
    batch, updaters = read_batch(batches / f"step-{CHECKED_STEPS}"), restarted(name)
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        recipe_named(name).step(batch, Draws(), updaters)
    return int(counter.get_total_flops())


def product_rate() -> float:
    """Operations a second in the quickest of a few large float32 matrix products, on all threads."""
    size = 1536
    left, right, out = torch.randn(3, size, size)
    times = []
    for _ in range(4):
        start = time.perf_counter()
        torch.mm(left, right, out=out)
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)
