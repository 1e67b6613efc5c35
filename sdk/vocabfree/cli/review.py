"""`vocabfree review`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from vocabfree.classification.classifier import Classifier
from vocabfree.cli.examples import print_report
from vocabfree.cli.options import MODEL, AsJson, RequiredStore, command
from vocabfree.cli.output import counted, say
from vocabfree.cli.store import announce_new_store
from vocabfree.progress import progress
from vocabfree.reporting.review import DOMAIN, apply_verdicts, read_review

app = Typer()


@command(app, "namespace", "profile", *MODEL)
async def review(
    file: Annotated[Path, Argument(help="The file that a report's Save button downloads.")],
    store: RequiredStore,
    photos: Annotated[Path | None, Option(metavar="DIR", help="Where the photos are, if they have moved.")] = None,
    domain: Annotated[str, Option(help="The group to add the examples to.")] = DOMAIN,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Apply the labels that were accepted or changed in a report, as examples and corrections."""
    saved = read_review(file)
    await announce_new_store(store)
    async with Classifier.open(store=store, **options) as classifier:
        with progress("Photos", len(saved.photos)) as advance:
            report = await apply_verdicts(classifier, saved, photos, domain, advance)
    if not as_json:
        say(f"Corrected {counted(report.corrected, 'label')}.")
    print_report(report, as_json)
