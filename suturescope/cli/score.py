"""`suturescope score`."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from suturescope.cli.options import REPORTS, ClassMap, Json, ModelName, Reports, Server, make_folder, parse_class_map
from suturescope.cli.terminal import print_json, print_table, printable, progress_bar, say
from suturescope.errors import InputError

if TYPE_CHECKING:
    from suturescope.results import PhotoResult


def score(
    photos: Annotated[list[Path] | None, typer.Argument(metavar="PHOTO_OR_FOLDER...", show_default=False)] = None,
    labels: Annotated[
        list[Path] | None, typer.Option(help="Score the shapes in a COCO or CVAT export instead.")
    ] = None,
    out: Reports = REPORTS,
    json: Json = False,
    expected_stitches: Annotated[
        int | None, typer.Option(help="How many were placed; missing ones are errors.")
    ] = None,
    thresholds: Annotated[
        str | None, typer.Option(help="published (default), published-cleaned, strict, or a file.")
    ] = None,
    model: ModelName = None,
    class_map: ClassMap = None,
    server: Server = None,
) -> None:
    """Find the stitches in photos of opened anastomoses and count five ALI errors."""
    from suturescope.ali.thresholds import load_thresholds
    from suturescope.scoring import Scorer, find_photos

    if server:
        from suturescope.client.scorer import RemoteScorer

        if model or thresholds:
            raise InputError("with --server, the site's own model and thresholds apply")
        scorer: Scorer = RemoteScorer(expected_stitches=expected_stitches, out=out, address=server)
    else:
        scorer = Scorer(model, load_thresholds(thresholds or "published"), expected_stitches, out)
    results: Iterable[PhotoResult]
    if labels:
        files = [*labels, *(photos or [])]
        if model:
            raise InputError("--labels runs no model, so it can't be combined with --model")
        results = [result for file in files for result in scorer.score_labels(file, parse_class_map(class_map))]
        count = len(results)
    elif photos:
        files = find_photos(photos)
        results, count = map(scorer.score, files), len(files)
        scorer.unscored("")  # A wrong model is a wrong call, to be refused before anything is written.
    else:
        raise InputError("give photos or folders to score, or --labels FILE")
    make_folder(out)
    raise typer.Exit(0 if show_results(results, count, out, json) else 1)


def show_results(results: Iterable["PhotoResult"], count: int, out: Path, json: bool) -> bool:
    """Print results as they come, and write a batch's CSV. Returns whether every input was scored."""
    from suturescope.ali.rules import RULES
    from suturescope.reports.spreadsheets import SCORE_COLUMNS, csv_rows, score_row, unused_path

    rows, all_scored, sheet = [], True, unused_path(out / "scores.csv")
    with ExitStack() as stack:
        advance = stack.enter_context(progress_bar("Scoring", count > 1))
        write = stack.enter_context(csv_rows(sheet, SCORE_COLUMNS)) if count > 1 else None
        for done, result in enumerate(results, 1):
            if result.status != "scored":
                all_scored = False
                say(f"{result.source}: {result.reason}")
            if json:
                print_json(result.to_dict())
            else:
                rows.append(_table_row(result))
            if write:
                write(score_row(result))
            advance(done / count)
    if not json:
        print_table(["Photo", "Stitches", *(rule.title.replace(" ", "\n") for rule in RULES.values()), "Total"], rows)
        if count == 1:
            _print_findings(result)
    if count > 1:
        say(f"Reports are in {out}, and every score is in {sheet}")
    elif result.report:
        say(f"Report: {result.report}")
    return all_scored


def _table_row(result: "PhotoResult") -> list[object]:
    from suturescope.ali.advice import total_text
    from suturescope.ali.rules import RULES

    if assessment := result.assessment:
        return [
            result.source,
            len(assessment.anastomosis.stitches),
            *assessment.errors.values(),
            total_text(assessment),
        ]
    return [result.source, None, *[None] * len(RULES), result.status.replace("_", " ")]


def _print_findings(result: "PhotoResult") -> None:
    from suturescope.ali.advice import measurement
    from suturescope.ali.rules import RULES

    if not (assessment := result.assessment):
        return
    print()
    for finding in assessment.findings:
        doubt = ", borderline" if finding.borderline else ""
        print(printable(f"{RULES[finding.error].title}, {finding.subject}: {measurement(finding)}{doubt}"))
    if assessment.anastomosis.estimated:
        print("The vessel's ends can't be seen, so its width is estimated from the stitches.")
