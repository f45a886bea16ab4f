"""A whole training run: survey the labels, learn, validate on held-out patients, finish on all, write the model."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from suturescope.errors import InputError
from suturescope.files import remove, replacing
from suturescope.labels.dataset import Dataset, Item
from suturescope.labels.names import STITCH, class_key
from suturescope.labels.survey import Survey, survey
from suturescope.models.card import Card, Provenance, Task
from suturescope.models.folder import Model, find_model, read_card
from suturescope.networks import ARCHITECTURES, load_network
from suturescope.networks.compact import ENCODER, Compact
from suturescope.networks.engine import TorchEngine
from suturescope_training.evaluation import evaluate
from suturescope_training.export import check_destination, save_model
from suturescope_training.lesson import Lesson, Request
from suturescope_training.splits import Split, split_for_training
from suturescope_training.stitches.lesson import StitchLesson
from suturescope_training.trainer import Trainer
from suturescope_training.video.lesson import VideoLesson

__all__ = ["Request", "train"]

LESSONS: dict[Task, Callable[[Survey, Request, Provenance], Lesson]] = {
    "stitches": StitchLesson,
    "segmentation": VideoLesson,
}
VALIDATE_AT = 0.6
"""The share of the time after which the held-out patients are measured, and then join the rest."""
MOST_VALIDATED = 200


def train(
    dataset: Dataset,
    request: Request,
    say: Callable[[str], None] = lambda message: None,
    on_progress: Callable[[float], None] = lambda share: None,
    started: float | None = None,
) -> Card:
    """Write the model to `request.out`. The minutes count from `started`, a `time.monotonic()`, or else from now."""
    started = started or time.monotonic()
    check_destination(request.out)
    surveyed = survey(dataset)
    split = split_for_training(surveyed)
    surveyed = replace(surveyed, contents={item: surveyed.contents[item] for item in split.everything})
    if not any(contents.shares[1:].any() for contents in surveyed.contents.values()):
        raise InputError(f"{dataset.name}: no picture has anything labelled on it")
    for note in (*surveyed.leaks, *surveyed.dataset.oddities, *split.notes):
        say(note)
    patients = {item.patient for item in split.everything}
    data = f"{dataset.name}: {len(split.everything)} pictures of {len(patients)} patients"
    provenance = Provenance(
        data=data,
        drawn=request.drawn,
        terms=request.terms,
        started_from="",
        minutes=request.minutes,
        steps=0,
        notes=split.notes,
    )
    lesson = LESSONS[request.task or _task_of(dataset)](surveyed, request, provenance)
    network, origin = _starting_network(
        lesson.card, request.start_from or (None if request.encoder else lesson.default_start), request.encoder
    )

    unfinished = request.out.resolve().with_name(f"{request.out.resolve().name}.unfinished")
    work = unfinished / _signature(surveyed, lesson.card, origin)
    work.mkdir(parents=True, exist_ok=True)
    validation = split.validation[:: len(split.validation) // MOST_VALIDATED + 1]
    # What is left once loading is done, less the time to validate and to write the model.
    seconds = request.minutes * 60 - (time.monotonic() - started) - 14 - 0.06 * len(validation)
    trainer = Trainer(network, lesson.recipe, max(seconds, request.minutes * 15), work / "checkpoint.pt")
    if trainer.steps:
        say(f"Resuming at {trainer.progress:.0%}.")
    figures = _run(trainer, lesson, surveyed.dataset, replace(split, validation=validation), work, say, on_progress)

    provenance = provenance.model_copy(update={"started_from": origin, "steps": trainer.steps})
    card = lesson.card.model_copy(update={"trained_on": provenance, "figures": {"validation": figures}})
    card = lesson.finished_card(Model(card, TorchEngine(trainer.averaged, trainer.device)), card)
    card = save_model(trainer.averaged, card, request.out)
    remove(unfinished)
    return card


def _run(
    trainer: Trainer,
    lesson: Lesson,
    dataset: Dataset,
    split: Split,
    work: Path,
    say: Callable[[str], None],
    on_progress: Callable[[float], None],
) -> Any:
    """Both phases. Returns the validation figures, which are kept in `work` for a run that resumes after them."""

    def learn(items: Sequence[Item], until: float) -> None:
        tenth = int(trainer.progress * 10)
        with closing(trainer.run(lesson.batches(items, trainer.steps), until)) as losses:
            for loss in losses:
                on_progress(trainer.progress)
                if int(trainer.progress * 10) > tenth:
                    tenth = int(trainer.progress * 10)
                    say(f"{min(trainer.progress, 1):4.0%}  step {trainer.steps}  loss {loss:.3f}")

    record = work / "validation.json"
    if not record.exists():
        learn(split.learning, VALIDATE_AT)
        figures = evaluate(
            Model(lesson.card, TorchEngine(trainer.averaged, trainer.device)), dataset, split.validation
        ).figures
        del figures["cases"]  # Case names may identify patients, and a model folder travels.
        with replacing(record) as scratch:
            scratch.write_text(json.dumps(figures))
    learn(split.everything, 1.0)
    return json.loads(record.read_text())


def _task_of(dataset: Dataset) -> Task:
    keys = {class_key(name) for name in dataset.classes}
    from_video = any(item.entry.frame is not None for item in dataset.items)
    return (
        "stitches" if STITCH in keys and not from_video and not any("needle" in key for key in keys) else "segmentation"
    )


def _starting_network(card: Card, start_from: str | Path | None, encoder: Path | None) -> tuple[Compact, str]:
    """The network to train, and where its weights came from."""
    if start_from and encoder:
        raise InputError("give --from or --encoder, not both")
    torch.manual_seed(0)
    network = ARCHITECTURES[card.arch](card.outputs, card.stride)
    if not start_from:
        network.load_encoder(encoder)
        return network, f"timm/{ENCODER}"
    folder = find_model(start_from)
    earlier = read_card(folder)
    weights = load_network(folder, earlier).state_dict()
    if (earlier.task, earlier.classes, earlier.stride) != (card.task, card.classes, card.stride):
        weights = {name: value for name, value in weights.items() if not name.startswith("head.")}
    network.load_state_dict(weights, strict=False)
    return network, earlier.id


def _signature(surveyed: Survey, card: Card, origin: str) -> str:
    """A run resumes only with the same pictures, labels and settings."""
    digest = hashlib.sha256((card.model_dump_json() + origin).encode())
    for item, contents in surveyed.contents.items():
        digest.update(ascii(item.patient).encode() + (contents.fingerprint or b"") + contents.shares.tobytes())
    return digest.hexdigest()[:16]
