"""The `vocabfree` command."""

import io
import os
import sys

import typer

from vocabfree.cli import (
    calibrate,
    captions,
    classify,
    detect,
    evaluate,
    examples,
    index,
    memory,
    prepare,
    review,
    segment,
    store,
    tag,
)
from vocabfree.cli.output import printable
from vocabfree.errors import VocabfreeError

app = typer.Typer(
    help="Name what is in an image without a list of classes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for single in (classify, segment, tag, detect, review, calibrate, prepare):
    app.add_typer(single.app)
for group in (index, captions, examples, memory, store, evaluate):
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2])


def main() -> None:
    """Exits with 1 if an image failed, and with 2 if the command could not do its work."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Windows redirects in a code page, which lacks most scripts.
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # transformers draws its own into logs too
    try:
        app()
    except VocabfreeError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
