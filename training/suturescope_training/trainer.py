"""The one training loop. It knows nothing of photos or video: a task brings its batches and its loss."""

import copy
import math
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import torch
from torch import Tensor, nn

from suturescope.arrays import Array
from suturescope.errors import InputError
from suturescope_training.cpu_speed import keep_freed_memory, quicken_depthwise
from suturescope_training.optimiser import Optimiser

Batch: TypeAlias = tuple[Array, Array]
"""N x H x W x 3 `uint8` pictures, and whatever targets the loss takes."""
Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]

CHECKPOINT_EVERY_S = 30


@dataclass(frozen=True)
class Recipe:
    loss: Loss
    learning_rate: float = 3e-3
    encoder_rate: float = 1.0
    """The encoder's learning rate, as a share of the decoder's."""
    weight_decay: float = 0.02

    def rate_at(self, progress: float) -> float:
        """Training runs against the clock: the rate warms up, holds, and falls to nothing as the time runs out."""
        return self.learning_rate * min(0.05 + progress / 0.03, 1.0, max(1 - progress, 0) / 0.7 + 0.01)


class Trainer:
    """Fits `network`, and keeps a running average of its weights in `averaged`, which is the model to use.

    With a `checkpoint` file it saves as it goes, and carries on from that file if it is there.
    """

    def __init__(self, network: nn.Module, recipe: Recipe, seconds: float, checkpoint: Path | None = None) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.averaged = copy.deepcopy(self.network).eval().requires_grad_(False)
        keep_freed_memory()
        quicken_depthwise(self.network)
        self.recipe, self.seconds, self.checkpoint = recipe, seconds, checkpoint
        self.steps, self.elapsed_s = 0, 0.0
        self._optimiser = Optimiser(self.network, recipe.encoder_rate, recipe.weight_decay)
        if checkpoint and checkpoint.exists():
            state = torch.load(checkpoint, self.device, weights_only=True)
            self.network.load_state_dict(state["network"])
            self.averaged.load_state_dict(state["averaged"])
            self._optimiser.load_state_dict(state["optimiser"])
            self.steps, self.elapsed_s = state["steps"], state["progress"] * seconds

    @property
    def progress(self) -> float:
        return self.elapsed_s / self.seconds

    def run(self, batches: Iterator[Batch], until: float = 1.0) -> Generator[float, None, None]:
        """Train until this share of the time has passed, yielding each step's loss."""
        self.network.train()
        last = saved = time.monotonic()
        try:
            while self.progress < until:
                loss = self._step(*next(batches))
                now = time.monotonic()
                self.elapsed_s, last = self.elapsed_s + now - last, now
                if now - saved > CHECKPOINT_EVERY_S:
                    self.save()
                    saved = now
                yield loss
        finally:
            self.save()

    def save(self) -> None:
        if self.checkpoint:
            parts = {"network": self.network, "averaged": self.averaged, "optimiser": self._optimiser}
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({**state, "steps": self.steps, "progress": self.progress}, self.checkpoint.with_suffix(".new"))
            self.checkpoint.with_suffix(".new").replace(self.checkpoint)

    def _step(self, pictures: Array, targets: Array) -> float:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_fast_bfloat16(self.device)):
            logits, _ = self.network(torch.from_numpy(pictures).to(self.device))
        loss = self.recipe.loss(logits.contiguous().float(), torch.from_numpy(targets).to(self.device).contiguous())
        if not math.isfinite(value := loss.item()):
            raise InputError(f"training diverged: the loss became {value} at step {self.steps + 1}")
        self.network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step(self.recipe.rate_at(self.progress))
        self.steps += 1
        # The average spans the latest twentieth of the steps so far, however long the run.
        weight = min(1.0, 20 / self.steps)
        for average, current in zip(
            self.averaged.state_dict().values(), self.network.state_dict().values(), strict=True
        ):
            if average.is_floating_point():
                average.lerp_(current, weight)
        return value


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
