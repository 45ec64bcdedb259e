"""One run in Weights & Biases, whose steps are those of the training."""

import json
import tempfile
from pathlib import Path
from typing import Any

import wandb

from .refusal import Refusal


def start(config: dict[str, Any], metrics_file: str, **options: Any) -> None:
    settings = wandb.Settings(silent=True, console="off", disable_git=True, x_disable_meta=True)
    try:
        run: Any = wandb.init(resume="allow", settings=settings, **options)
    except wandb.errors.UsageError as error:
        raise Refusal(
            f"cannot start ({str(error).rstrip('.')})", "run `wandb login`, or set WANDB_MODE=offline"
        ) from error
    run.config.update(config, allow_val_change=True)
    # What a killed job had not sent yet, or the past of a fork.
    with open(metrics_file, "rb") as lines:
        for line in lines:
            log(json.loads(line))


def log(line: dict[str, Any]) -> None:
    """A run that resumes from its last checkpoint repeats steps, which are there already."""
    step = line.pop("step")
    if wandb.run and step >= wandb.run.step:
        wandb.log({name: float("nan") if value is None else value for name, value in line.items()}, step=step)


def log_sound(wav: Any, step: int, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sound.wav")
        file.write_bytes(wav)
        log({"step": step, f"audio/{name}": wandb.Audio(str(file))})


def finish(exit_code: int) -> None:
    wandb.finish(exit_code)
