"""`suturescope segment` and `suturescope frames`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from suturescope.cli.options import Json, ModelName, Server
from suturescope.cli.terminal import print_json, print_table, progress_bar, say
from suturescope.errors import InputError

if TYPE_CHECKING:
    from suturescope.segmentation.result import VideoResult

Video = Annotated[
    list[Path], typer.Argument(metavar="VIDEO...", help="A video, its parts in order, or a folder of frames.")
]
Starts = Annotated[list[str] | None, typer.Option("--start", metavar="T", help="Seconds or H:MM:SS. Repeatable.")]
Ends = Annotated[list[str] | None, typer.Option("--end", metavar="T", help="One for each --start.")]
Blank = Annotated[list[str] | None, typer.Option(metavar="X,Y,W,H", help="Black this box out everywhere. Repeatable.")]
FolderFps = Annotated[float, typer.Option(min=0.001, help="The frame rate of a folder of frames.")]


def segment(
    video: Video,
    out: Annotated[Path, typer.Option(help="The folder for the outputs.")],
    model: ModelName = None,
    fps: Annotated[str, typer.Option(metavar="N|all", help="Frames to take each second.")] = "10",
    starts: Starts = None,
    ends: Ends = None,
    masks: Annotated[str, typer.Option(metavar="compact|png", help="One file, or a PNG a frame.")] = "compact",
    overlay: Annotated[bool, typer.Option(help="Write overlay.mp4.")] = True,
    crop: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="The scene. Default: inside any black bars.")
    ] = None,
    blank: Blank = None,
    allow_unfamiliar: Annotated[bool, typer.Option("--allow-unfamiliar", help="Segment and show it, marked.")] = False,
    folder_fps: FolderFps = 10.0,
    json: Json = False,
    server: Server = None,
) -> None:
    """Segment needle and tissue in a recording, and measure how they meet."""
    from suturescope.media.active_area import Box
    from suturescope.media.timeline import Sampling
    from suturescope.segmentation.options import Options
    from suturescope.segmenting import segment_recording

    sampling = Sampling(_parse_fps(fps), tuple(_parse_intervals(starts, ends)))
    boxes = tuple(Box.parse(box) for box in blank or [])
    options = Options(sampling, masks, overlay, Box.parse(crop) if crop else None, boxes, allow_unfamiliar)
    with progress_bar("Segmenting") as advance:
        if server:
            from suturescope.client import Client

            if model:
                raise InputError("with --server, the site's own model applies")
            with Client(server) as client:
                result = client.segment(video, out, options, folder_fps=folder_fps, on_progress=advance)
        else:
            result = segment_recording(video, out, model, options, folder_fps, advance)
    show_result(result, json)
    raise typer.Exit(0 if result.status == "segmented" else 1)


def show_result(result: "VideoResult", json: bool) -> None:
    fields = result.to_dict()
    if json:
        print_json(fields)
    elif measures := fields["measures"]:
        rows = [(name, len(value) if name == "episodes" else round(value, 1)) for name, value in measures.items()]
        print_table([result.source, result.status], [("frames", result.frames), *rows])
    if result.reason:
        say(f"{result.source}: {result.reason}")
    if result.unfamiliar:
        say("This footage is unfamiliar to the model: do not trust these masks or measures.")
    if result.report:
        say(f"Report: {result.report}")


def frames(
    video: Video,
    out: Annotated[Path, typer.Option(metavar="ZIP", help="The archive to upload to CVAT.")],
    count: Annotated[int, typer.Option(help="How many frames.")] = 60,
    model: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Pick what it is unsure of, with its masks.")
    ] = None,
    starts: Starts = None,
    ends: Ends = None,
    blank: Blank = None,
    folder_fps: FolderFps = 10.0,
) -> None:
    """Pick sharp, varied frames to label in CVAT."""
    from suturescope.media.active_area import Box
    from suturescope.media.video import open_recording
    from suturescope.models.folder import load_model
    from suturescope.picking import pick_frames

    try:
        recording = open_recording(video, folder_fps)
    except InputError as error:
        say(f"{video[0]}: {error}")
        raise typer.Exit(1) from error
    with progress_bar("Picking frames") as advance:
        picked = pick_frames(
            recording,
            video[0],
            out,
            count,
            model=load_model(model, "segmentation", threads=1) if model else None,
            intervals=_parse_intervals(starts, ends),
            blank=[Box.parse(box) for box in blank or []],
            on_progress=advance,
        )
    print_table(["Archive", "Frames"], [(picked.archive, len(picked.frames))])
    say(f"Timeline: {picked.timeline}")
    if picked.damage:
        say(f"{video[0]}: {picked.damage}; the frames come from before the damage")
        raise typer.Exit(1)


def _parse_fps(text: str) -> float | None:
    try:
        return None if text.casefold() == "all" else float(text)
    except ValueError as error:
        raise InputError(f"--fps takes a number or all, not {text!r}") from error


def _parse_intervals(starts: list[str] | None, ends: list[str] | None) -> list[tuple[float, float]]:
    from suturescope.media.timeline import parse_time

    firsts, lasts = [parse_time(text) for text in starts or ["0"]], [parse_time(text) for text in ends or []]
    if len(firsts) - len(lasts) not in (0, 1):
        raise InputError("give one --end for each --start; only the last may be left out")
    return list(zip(firsts, [*lasts, math.inf], strict=False))
