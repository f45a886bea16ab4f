"""`suturescope train` and `suturescope evaluate`."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from suturescope.cli.options import (
    REPORTS,
    ClassMap,
    EmptyIsBackground,
    Json,
    Labelled,
    Reports,
    parse_class_map,
    require,
)
from suturescope.cli.terminal import print_json, print_table, progress_bar, say


def train(
    dataset: Labelled,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    task: Annotated[Literal["segmentation", "stitches"] | None, typer.Option(help="Default: from the classes.")] = None,
    arch: Annotated[Literal["compact"], typer.Option(help="The network.")] = "compact",
    minutes: Annotated[float, typer.Option(min=0.01, max=100_000, help="How long the whole command may take.")] = 10,
    start_from: Annotated[str | None, typer.Option("--from", metavar="MODEL", help="Start from this model.")] = None,
    encoder: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Start from encoder weights here.")] = None,
    needle: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="Default: a class named needle.")] = None,
    tissue: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="Default: mucosa or tissue.")] = None,
    terms: Annotated[str, typer.Option(help="The terms of use of the data, for the model's card.")] = "not stated",
    class_map: ClassMap = None,
    empty_is_background: EmptyIsBackground = False,
) -> None:
    """Train a model on your own labels. Run the same command again to resume an interrupted run."""
    started = time.monotonic()
    require("training", "train", "torch", "timm", "onnx", "safetensors", "pycocotools")
    from suturescope.labels.reading import read_dataset
    from suturescope_training import training
    from suturescope_training.evaluation import tables

    request = training.Request(out, task, minutes, start_from, encoder, tuple(needle or ()), tuple(tissue or ()), terms)
    labelled = read_dataset(dataset, parse_class_map(class_map), empty_is_background)
    with progress_bar("Training") as advance:
        card = training.train(labelled, request, say, advance, started)
    if figures := card.figures.get("validation"):
        print_table(*tables(figures)[0])
    say(f"Model {card.id} is in {out}")


def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL")],
    dataset: Labelled,
    json: Json = False,
    out: Reports = REPORTS,
    class_map: ClassMap = None,
    empty_is_background: EmptyIsBackground = False,
) -> None:
    """Measure a model against labels, overall and for each case, and picture its worst frames."""
    from suturescope.labels.reading import read_dataset
    from suturescope.models.folder import load_model
    from suturescope.reports.pages import save_page
    from suturescope_training.evaluation import evaluate_dataset, render_evaluation, tables

    loaded, labelled = (
        load_model(model, threads=1),
        read_dataset(dataset, parse_class_map(class_map), empty_is_background),
    )
    with progress_bar("Evaluating") as advance:
        evaluation = evaluate_dataset(loaded, labelled, advance)
    for note in evaluation.notes:
        say(note)
    if json:
        print_json({"source": str(dataset), "model": loaded.card.id, **evaluation.figures})
    else:
        for table in tables(evaluation.figures):
            print_table(*table)
            print()
    say(f"Report: {save_page(render_evaluation(evaluation, loaded, labelled), out, f'evaluation-{labelled.name}')}")
