"""`suturescope dataset`."""

import typer

from suturescope.cli.options import REPORTS, ClassMap, EmptyIsBackground, Labelled, Reports, parse_class_map
from suturescope.cli.terminal import print_table, printable, say

app = typer.Typer(help="Look at labelled data before training on it.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def check(
    path: Labelled, out: Reports = REPORTS, class_map: ClassMap = None, empty_is_background: EmptyIsBackground = False
) -> None:
    """Show what each case holds, with leaks and oddities, and write a sheet of overlays."""
    from suturescope.labels.check import composition, render_check
    from suturescope.labels.reading import read_dataset
    from suturescope.labels.survey import survey
    from suturescope.reports.pages import save_page

    surveyed = survey(read_dataset(path, parse_class_map(class_map), empty_is_background))
    print_table(*composition(surveyed))
    for kind, lines in (("Leak", surveyed.leaks), ("Oddity", surveyed.dataset.oddities)):
        for line in lines:
            print(printable(f"{kind}: {line}"))
    say(f"Overlays: {save_page(render_check(surveyed), out, f'dataset-{surveyed.dataset.name}')}")
