"""`vocabfree evaluate tag`."""

from pathlib import Path
from typing import Annotated

import anyio
from typer import Argument, Option

from vocabfree.cli import options
from vocabfree.cli.output import print_scores
from vocabfree.cli.store import existing_store
from vocabfree.cli.tag import Grids, LlmModel, LlmUrl, Load, MethodOption, language_model, parse_grids
from vocabfree.encoder.checkpoint import DEFAULT_MODEL
from vocabfree.errors import SettingsError
from vocabfree.evaluation.datasets import read_tagging
from vocabfree.evaluation.tagging import FoundTagScores, TaggingScores, evaluate_tagging
from vocabfree.progress import progress
from vocabfree.settings import Options
from vocabfree.tasks.tag_labels import GRIDS
from vocabfree.tasks.tagger import Tagger


def tag(
    folder: Annotated[Path, Argument(help="With classes.txt, and a labels.csv of file and labels.")],
    labels: Annotated[bool, Option(help="Give the tagger the classes, or have it find tags itself.")] = True,
    as_json: options.AsJson = False,
    grids: Grids = None,
    method: MethodOption = "default",
    load: Load = None,
    llm_url: LlmUrl = None,
    llm_model: LlmModel = None,
    store: options.OptionalStore = None,
    namespace: options.Namespace = "",
    domains: options.Domains = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
) -> None:
    """Score the tagger's tags against true ones."""
    if load and (llm_url or method != "default" or not labels):
        raise SettingsError("--load brings its own labels. Leave out --no-labels, --method and --llm-url.")
    tagged = read_tagging(folder)

    async def evaluate() -> TaggingScores | FoundTagScores:
        found = await existing_store(store) if store else None
        common = Options(store=found, namespace=namespace, domains=domains, model=model, device=device)
        if load:
            tagger = Tagger.load(load, grids=parse_grids(grids), **common)
        else:
            classes, llm = tagged.classes if labels else None, language_model(llm_url, llm_model)
            tagger = Tagger.open(labels=classes, grids=parse_grids(grids) or GRIDS, method=method, llm=llm, **common)
        async with tagger:
            await tagger.prepare()
            with progress(folder.name, len(tagged.images)) as advance:
                return await evaluate_tagging(tagger, tagged, advance)

    print_scores(anyio.run(evaluate).model_dump(), as_json)
