"""The arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vocabfree.errors import SettingsError
from vocabfree.images.sources import find_images
from vocabfree.settings import Granularity

MASK, OVERLAY = ".mask.png", ".overlay.png"

Paths = Annotated[list[Path], Argument(metavar="PATH...", help="Image files, or folders of them.", readable=False)]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ReportFile = Annotated[
    Path | None, Option(metavar="FILE", help="Also write a web page that shows the images by label.")
]
CsvFile = Annotated[Path | None, Option(metavar="FILE", help="Also write a row for each image, for a spreadsheet.")]
GranularityOption = Annotated[Granularity, Option(help="coarse, basic and fine give animal, dog and beagle.")]

_STORE = "A folder, qdrant+http(s)://host:port/collection or qdrant+file://folder."
OptionalStore = Annotated[str | None, Option(help=f"Where captions and memory are kept. {_STORE}")]
RequiredStore = Annotated[str, Option(help=_STORE)]
Namespace = Annotated[str, Option(help="The tenant, in a store that several share.")]
Model = Annotated[str, Option(help="An open_clip model: a Hugging Face repository, architecture:tag or a folder.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1 or mps. By default, the best there is.")]
Memory = Annotated[bool, Option(help="Let earlier images keep names consistent.")]
Bank = Annotated[bool, Option(help="Use the built-in concepts as well as the captions.")]
Domains = Annotated[list[str] | None, Option("--domain", help="Use only this domain's captions. Can be repeated.")]
Exclude = Annotated[list[str] | None, Option(help="A name never to give. Can be repeated.")]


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
