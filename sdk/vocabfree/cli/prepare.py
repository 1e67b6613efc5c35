"""`vocabfree prepare`."""

from importlib.util import find_spec
from typing import Any

from typer import Typer, echo

from vocabfree.captions.parse import parse_names
from vocabfree.classification.classifier import Classifier
from vocabfree.cli.options import MODEL, command
from vocabfree.cli.output import say
from vocabfree.detection.detector import Detector
from vocabfree.runtime.cache import cache_root
from vocabfree.segmentation.segmenter import Segmenter
from vocabfree.tagging.tagger import Tagger

app = Typer()


@command(app, *MODEL)
async def prepare(**options: Any) -> None:
    """Fetch and build everything, for a container or a machine with no network."""
    for task in (Classifier, Segmenter, Tagger, Detector):
        echo(f"Preparing the {task.__name__}...", err=True)
        await task.open(**options).prepare()
    if find_spec("spacy"):
        echo("Preparing the caption parser...", err=True)
        parse_names(["a photo"])
    else:
        echo("The caption parser is left out, since the extra [parse] is not installed.", err=True)
    say(f"Ready. The cache is {cache_root()}.")
