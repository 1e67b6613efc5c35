"""`vocabfree index`."""

from typer import Typer

app = Typer(help="Search a collection of images, and name it without its pixels.", no_args_is_help=True)
