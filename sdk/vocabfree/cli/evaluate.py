"""`vocabfree evaluate`."""

import typer

from vocabfree.cli import evaluate_classify, evaluate_segment, evaluate_tag

app = typer.Typer(help="Score results against a labelled folder.", no_args_is_help=True)
app.command()(evaluate_classify.classify)
app.command()(evaluate_segment.segment)
app.command()(evaluate_tag.tag)
