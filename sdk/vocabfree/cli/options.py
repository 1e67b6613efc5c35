"""The arguments and options that several commands take. Each is spelt once, here."""

import inspect
from collections.abc import Callable, Coroutine
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import anyio
import typer
from typer import Argument, Option

from vocabfree.errors import SettingsError
from vocabfree.images.sources import find_images
from vocabfree.settings import DEFAULT_MODEL, Granularity

MASK, OVERLAY = ".mask.png", ".overlay.png"

Paths = Annotated[list[Path], Argument(metavar="PATH...", help="Image files, or folders of them.", readable=False)]
LabelsFile = Annotated[Path | None, Option(metavar="FILE", help="Use only the names in this list or table.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ReportFile = Annotated[Path | None, Option(metavar="FILE", help="Also write a web page of the images by label.")]
CsvFile = Annotated[Path | None, Option(metavar="FILE", help="Also write a row for each image, for a spreadsheet.")]
Xmp = Annotated[bool, Option("--xmp", help="Also write keywords to an XMP sidecar beside each image.")]
OneDomain = Annotated[str | None, Option(help="Only this domain.")]
ToDomain = Annotated[str | None, Option(help="The group to add them to. Without it, an export's own, or 'default'.")]

_STORE = "A folder, qdrant+http(s)://host:port/collection or qdrant+file://folder."
RequiredStore = Annotated[str, Option(help=_STORE)]

# The options that are arguments of a task's `open`: each with its type, its description and its default.
_OPEN: dict[str, tuple[Any, Any, Any]] = {
    "granularity": (Granularity, Option(help="coarse, basic and fine give animal, dog and beagle."), "auto"),
    "exclude": (list[str], Option(help="A name never to give. Can be repeated."), ()),
    "memory": (bool, Option(help="Let earlier images keep names consistent."), True),
    "store": (str | None, Option(help=f"Where captions, examples and memory are kept. {_STORE}"), None),
    "namespace": (str, Option(help="The tenant, in a store that several share."), ""),
    "domains": (list[str] | None, Option("--domain", help="Use only this domain's knowledge. Can be repeated."), None),
    "bank": (bool, Option(help="Use the built-in concepts as well as the captions."), True),
    "profile": (Path | None, Option(metavar="FILE", help="The encoder's profile, from `vocabfree calibrate`."), None),
    "model": (str, Option(help="An open_clip model: a hub repository, architecture:tag or a folder."), DEFAULT_MODEL),
    "device": (str | None, Option(help="cpu, cuda, cuda:1 or mps. By default, the best there is."), None),
}
MODEL = ("model", "device")
KNOWLEDGE = ("store", "namespace", "domains", "bank", "profile", *MODEL)
TASK = tuple(_OPEN)


def command[Command: Callable[..., Coroutine[Any, Any, None]]](
    app: typer.Typer, *shared: str, name: str | None = None
) -> Callable[[Command], Command]:
    """Makes an async function a command, which gets the `shared` options in its `**options`."""

    def register(function: Command) -> Command:
        @wraps(function)
        def run(**arguments: Any) -> None:
            anyio.run(partial(function, **arguments))

        parameters = [each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD]
        for each in shared:
            kind, option, default = _OPEN[each]
            annotation = Annotated[kind, option]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            )
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        app.command(name or function.__name__)(run)
        return function

    return register


def image_files(paths: list[Path], out: Path | None = None) -> list[Path]:
    """Leaves out the masks and overlays that `segment` wrote, unless one is named and is not in its folder `out`."""
    files = []
    for path in paths:
        for file in find_images(path):
            is_wanted = file == path and (out is None or file.parent.resolve() != out.resolve())
            if is_wanted or not file.name.endswith((MASK, OVERLAY)):
                files.append(file)
    if files:
        return files
    raise SettingsError(f"There are no images in {', '.join(map(str, paths))}.")
