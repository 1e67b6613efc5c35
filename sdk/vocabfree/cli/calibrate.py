"""`vocabfree calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from rich.console import Console
from rich.text import Text
from typer import Argument, Option, Typer

from vocabfree.cli.options import MODEL, AsJson, command
from vocabfree.cli.output import print_json, print_row
from vocabfree.evaluation import calibration
from vocabfree.models.profile import is_profile
from vocabfree.runtime.files import replacing_own, writing

app = Typer()

_WIDTHS = (24, 10, 22, 8)


@command(app, "profile", *MODEL)
async def calibrate(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="Labelled with classes, tags or masks.")],
    out: Annotated[Path, Option(metavar="FILE", help="The profile to write, for --profile.")],
    hold_out: Annotated[
        list[Path] | None,
        Option(metavar="FOLDER", help="Judge on this, not on a third of the images. Can be repeated."),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Fit an encoder's profile to labelled folders, and report on what was left out of the fit."""
    with writing(out), replacing_own(out, "profile", is_profile) as file, Console(stderr=True).status("") as status:
        profile, rows = await calibration.calibrate(
            folders, hold_out or [], lambda step: status.update(Text(step)), **options
        )
        file.write(f"{profile.model_dump_json(indent=2)}\n".encode())
    if not as_json:
        print_row(["folder", "images", "measure", "before", "after"], _WIDTHS, bold=True)
    for row in rows:
        for name in () if as_json else row.after:
            figures = (f"{each[name]:.3g}" for each in (row.before, row.after))
            print_row([Path(row.folder).name, "held out" if row.is_held_out else "fitted", name, *figures], _WIDTHS)
        if as_json:
            print_json(row._asdict())
