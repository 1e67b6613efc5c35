"""`vocabfree evaluate`."""

import typer

from vocabfree.cli import evaluate_classify

app = typer.Typer(help="Score results against a labelled folder.", no_args_is_help=True)
app.command()(evaluate_classify.classify)
