"""What a task brings to a training run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from suturescope.labels.dataset import Item
from suturescope.models.card import Card, Task
from suturescope.models.folder import Model
from suturescope_training.trainer import Batch, Recipe


@dataclass(frozen=True)
class Request:
    out: Path
    task: Task | None = None
    """None reads it from the classes."""
    minutes: float = 10
    start_from: str | Path | None = None
    encoder: Path | None = None
    needle: tuple[str, ...] = ()
    tissue: tuple[str, ...] = ()
    terms: str = "not stated"
    drawn: bool = False
    """True where the pictures are phantoms."""


class Lesson(Protocol):
    card: Card
    """The model to be, without its figures."""
    recipe: Recipe
    default_start: str | None
    """A model to start from when the user names none; None starts from the ImageNet encoder."""

    def batches(self, items: Sequence[Item], seed: int) -> Iterator[Batch]: ...

    def finished_card(self, model: Model, card: Card) -> Card:
        """The card with whatever can be known only from the trained network."""
