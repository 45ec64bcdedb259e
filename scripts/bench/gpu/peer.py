"""Usage: python -m gpu.peer FOLDER eager|compiled. Trains FOLDER/config.json in PyTorch on FOLDER/batches."""

import importlib
import json
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from steps.draws import Draws, KeyedDraws
from steps.eager import read_batch

from gpu.peers.model import Config, Inputs, Model
from gpu.schedule import STEPS, STEPS_IN_A_LINE, WARM_STEPS


class Phase:
    """Loss scaling, clipping, the fused AdamW and the EMA, none of which waits for the GPU."""

    def __init__(self, name: str, network: torch.nn.Module, config: Config) -> None:
        self.network = network
        self.parameters: list[torch.Tensor] = list(network.parameters())
        optimizer, ema, train = config["optimizer"], config["ema"], config["train"]
        self.clip = optimizer["grad_clip" if name == "model" else f"{name}_grad_clip"] or torch.inf
        betas = (optimizer["beta1"], optimizer["beta2"])
        self.optimizer = torch.optim.AdamW(
            self.parameters, optimizer["lr"], betas, optimizer["eps"], optimizer["weight_decay"], fused=True
        )
        self.scaler = torch.amp.GradScaler(
            config["device"], train["loss_scale"], enabled=train["precision"] == "float16"
        )
        count = (
            0
            if name != "model" or ema["kind"] == "none"
            else len(ema["widths"])
            if ema["kind"] == "posthoc"
            else 1
        )
        self.averages = [[tensor.detach().clone() for tensor in self.parameters] for _ in range(count)]

    def update(self, loss: torch.Tensor) -> torch.Tensor:
        """Returns the gradient's norm."""
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.unscale_(self.optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        with torch.no_grad():
            for average in self.averages:
                torch._foreach_lerp_(average, self.parameters, 1e-4)
        return norm


class Training:
    def __init__(self, folder: Path, compiles: bool) -> None:
        self.folder, self.config = folder, json.loads((folder / "config.json").read_text())
        self.device = torch.device(self.config["device"])
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = self.config["train"]["tf32"]
        torch.backends.cudnn.benchmark = True
        torch.manual_seed(0)
        peer = importlib.import_module(f"gpu.peers.{self.config['recipe'].replace('-', '_')}")
        with self.device:
            self.model: Model = peer.Peer(
                self.config, torch.compile if compiles else lambda function: function
            )
        self.phases = {
            name: Phase(name, network, self.config) for name, network in self.model.networks.items()
        }

    def inputs(self, step: int, is_keyed: bool) -> dict[str, Inputs]:
        """For each phase. They are on the device before the clock starts, noise and all."""
        batch, seed = read_batch(self.folder / "batches" / f"step-{step}"), self.config["train"]["seed"]
        made = {
            name: self.model.inputs(batch, KeyedDraws(seed, step, name) if is_keyed else Draws())
            for name in self.phases
        }
        return {
            name: {key: value.to(self.device) for key, value in own.items()} for name, own in made.items()
        }

    def step(self, inputs: dict[str, Inputs]) -> dict[str, torch.Tensor]:
        precision = getattr(torch, self.config["train"]["precision"])
        figures = {}
        for name, phase in self.phases.items():
            if len(self.phases) > 1:
                for other in self.phases.values():
                    other.network.requires_grad_(other is phase)
            with torch.autocast(self.device.type, precision, enabled=precision != torch.float32):
                loss = self.model.loss(name, inputs[name])
            figures["loss" if name == "model" else f"{name}_loss"] = loss.detach()
            figures[f"{name}/grad_norm"] = phase.update(loss)
        return figures

    def record_first_step(self) -> None:
        networks = self.model.networks.values()
        weights = {name: tensor.contiguous() for net in networks for name, tensor in net.state_dict().items()}
        save_file(weights, self.folder / "first.safetensors")
        self.model.has_dropout = False
        figures = self.step(self.inputs(0, is_keyed=True))
        self.model.has_dropout = True
        (self.folder / "first.json").write_text(
            json.dumps({name: value.item() for name, value in figures.items()})
        )

    def measure(self) -> dict[str, Any]:
        is_gpu, times = self.device.type == "cuda", []
        for first in range(0, STEPS, STEPS_IN_A_LINE):
            inputs = [self.inputs(step, is_keyed=False) for step in range(first, first + STEPS_IN_A_LINE)]
            if first == WARM_STEPS and is_gpu:
                torch.cuda.reset_peak_memory_stats()
            start = time.perf_counter()
            figures = [self.step(own) for own in inputs]
            if not figures[-1]["loss"].isfinite().item():
                sys.exit("the loss is not finite")
            times.append((time.perf_counter() - start) / STEPS_IN_A_LINE)
        warm = WARM_STEPS // STEPS_IN_A_LINE
        return {
            "step_s": statistics.median(times[warm:]),
            "peak_bytes": torch.cuda.max_memory_allocated() if is_gpu else None,
            "warming_s": STEPS_IN_A_LINE * sum(times[:warm]),
        }


def main(folder: Path, mode: str) -> None:
    warnings.simplefilter("ignore")
    training = Training(folder, compiles=mode == "compiled")
    if mode == "eager":
        training.record_first_step()
    (folder / f"{mode}.json").write_text(json.dumps(training.measure()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
