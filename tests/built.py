"""What the build has, and which tests need what it lacks. SHARDWAVE_BUILD names the build folder.

Only a part that the build was told to leave out keeps tests from running. If anything else is missing,
its import fails.
"""

import importlib.util
import os
import re
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SHARDWAVE_BUILD", Path(__file__).parent.parent / "build")).resolve()


def is_on(option):
    """The pack of scripts/gpu-check has all parts, and no record of its options."""
    record = BUILD / "CMakeCache.txt"
    return not (
        record.exists() and re.search(rf"^{option}:\w+=(?i:OFF|0|FALSE|NO)$", record.read_text(), re.M)
    )


HAS_PACKAGE = is_on("SHARDWAVE_PYTHON")
HAS_TRAINER = is_on("SHARDWAVE_TRAINER")
# scripts/setup installs PyTorch and its frameworks with the trainer. The sanitizers' build then has them too.
HAS_TORCH = HAS_TRAINER or importlib.util.find_spec("torch") is not None

LEFT_OUT = []
if not HAS_PACKAGE:
    LEFT_OUT += ["dataio/metas/test_spellings.py", "dataio/remote/test_same_data_at_urls.py"]
    LEFT_OUT += ["corpora", "examples", "python", "soak", "stored", "transforms"]
    LEFT_OUT += [f"models/test_{name}.py" for name in ("codecs", "published", "text_and_features")]
if not HAS_TRAINER:
    LEFT_OUT += ["trainer"]
if not HAS_TORCH:
    LEFT_OUT += [
        "corpora/test_archives.py",
        "dataio/arrays/test_torch_files.py",
        "dataio/formats/lhotse",
        "examples/test_recipes.py",
        "models",
        "python/test_accelerate.py",
        "python/test_batch_moves.py",
        "python/test_lightning_evaluation.py",
        "python/test_lightning_module.py",
        "python/test_training_loops.py",
        "python/test_transformers_trainer.py",
        "transforms/test_mel.py",
        "transforms/test_reverb.py",
    ]


def package():
    """The package, for a test in a file whose other tests run without it."""
    if not HAS_PACKAGE:
        pytest.skip("this build has no Python package")
    import shardwave

    return shardwave
