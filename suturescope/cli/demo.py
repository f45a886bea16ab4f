"""`suturescope demo`."""

from pathlib import Path
from typing import Annotated

import typer

from suturescope.cli.options import make_folder
from suturescope.cli.score import show_results
from suturescope.cli.terminal import say
from suturescope.cli.video import show_result


def demo(
    out: Annotated[Path, typer.Option(help="The folder for samples and reports.")] = Path("suturescope-demo"),
) -> None:
    """Draw some samples, run them, and say where the reports are."""
    from suturescope.scoring import Scorer
    from suturescope.segmenting import segment
    from suturescope_training.phantoms.samples import write_sample_clip, write_sample_photos

    make_folder(out / "samples")
    say("The samples are drawn, not real. One is no anastomosis, to show a refusal.")
    photos = write_sample_photos(out / "samples")
    show_results(Scorer(out=out).score_all(photos), len(photos), out, json=False)
    print()
    show_result(segment(write_sample_clip(out / "samples"), out / "clip"), json=False)
