"""`vocabfree prepare`."""

import sys

import anyio

from vocabfree.captions.parse import parse_captions
from vocabfree.cli import options
from vocabfree.cli.output import print_line, printable
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.runtime.cache import cache_root
from vocabfree.tasks.classifier import Classifier
from vocabfree.tasks.segmenter import Segmenter
from vocabfree.tasks.tagger import Tagger


def prepare(model: options.Model = DEFAULT_MODEL, device: options.Device = None) -> None:
    """Fetch and build everything, for a container or a machine with no network."""
    for task in (Classifier, Segmenter, Tagger):
        print(f"Preparing the {task.__name__}...", file=sys.stderr)
        anyio.run(task.open(model=model, device=device).prepare)
    print("Preparing the caption parser...", file=sys.stderr)
    parse_captions(["a photo"])
    print_line(printable(f"Ready. The cache is {cache_root()}."))
