"""`vocabfree review`."""

from typer import Typer

app = Typer()
