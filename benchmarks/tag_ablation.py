"""mAP / F1 under each setting: python benchmarks/tag_ablation.py [SECTION...]

`tokens` takes minutes, and `llm` needs a server: LLM_URL=http://localhost:8000/v1 LLM_MODEL=name.
"""

import os
import sys
import time
from itertools import islice

import anyio
from vocabfree.pipeline.tag_finding import find_tags

from tag_sets import DATA, prepared, tagged, vectors
from vocabfree import InMemoryStore, Tagger, read_captions
from vocabfree.evaluation import FoundTagMetrics, TaggingMetrics
from vocabfree.tagging.fitting import Example, fit_corrections

METHODS = ("default", "rcnn")


def score(results, images, classes) -> str:
    """mAP and F1 over these classes."""
    metrics = TaggingMetrics(classes)
    for (tags, scores), image in zip(results, images, strict=True):
        metrics.add(scores=scores, chosen=[tag.label for tag in tags], truth=set(image.tags) & set(classes))
    result = metrics.result()
    return f"{result.map:.1f} / {result.f1:.1f}"


def row(title, name="coco", grids=(1,), methods=METHODS, step=1, **options) -> None:
    classes, start = tagged(name).classes[::step], time.perf_counter()
    taggers = [prepared(classes, method=method, **options) for method in methods]
    seconds = time.perf_counter() - start
    results = [[tagger.tag(each, grids, False, ()) for tagger in taggers] for each in vectors(name, grids)]
    cells = [score(each, tagged(name).images, classes) for each in zip(*results, strict=True)]
    print("", title, *cells, f"prepared in {seconds:.1f} s", sep=" | ", flush=True)


def descriptions() -> None:
    row("the name alone", describe=[], templates=["a photo of a {}"])
    row("two templates", describe=[])
    for kind in ("synonyms", "attributes", "subclasses", "superclasses", "scenes"):
        row(f"+ {kind}", describe=[kind])
    row("+ synonyms and subclasses", describe=["synonyms", "subclasses"])
    row("+ all five", describe=["synonyms", "attributes", "subclasses", "superclasses", "scenes"])


def captions() -> None:
    store, corpus = InMemoryStore(), read_captions(DATA / "captions/coco_captions_train2017_sample.csv.gz")
    anyio.run(Tagger.open(store=store).add_captions, islice(corpus, 1000))
    row("+ 1,000 captions of other photos", describe=["captions"], store=store)


def integration() -> None:
    for each in ("mean", "eigenvector", "reconstruction"):
        row(each, integration=each)


def tokens() -> None:
    """On every second class, which halves the wait."""
    for each in ("mean", "reconstruction", "tokens"):
        row(each, methods=["rcnn"], step=2, integration=each)


def llm() -> None:
    from vocabfree_adapters.openai_chat import OpenAIChat

    row("offline", "voc20")
    row("language model", "voc20", llm=OpenAIChat(os.environ["LLM_URL"], os.environ["LLM_MODEL"]))


def snippets() -> None:
    for grids in ((1,), (1, 2), (1, 3), (1, 2, 3)):
        row(grids, grids=grids)


def other_sets() -> None:
    for name in ("voc20", "ade150"):
        for grids in ((1,), (1, 2, 3)):
            row(f"{name} {grids}", name, grids)


def fine_tuning() -> None:
    """Every fifth class is unseen. Fitted on some of the even images, and scored on the odd ones."""
    coco, grids = tagged("coco"), (1, 2, 3)
    given, unseen = prepared(coco.classes), coco.classes[4::5]
    seen = [each for each in coco.classes if each not in unseen]
    _, truth = given.truth((image.path, set(image.tags) - set(unseen)) for image in coco.images[::2])
    scored = [Example(each.pooled, given.scorer.score(each, grids)) for each in vectors("coco", grids)]
    for count in (0, 20, 50, 150):
        corrections = fit_corrections(scored[::2][:count], truth[:count]) if count else given.prepared.corrections
        results = [given.chosen(corrections.applied(*each), False, ()) for each in scored[1::2]]
        print("", count, *(score(results, coco.images[1::2], each) for each in (seen, unseen)), sep=" | ")


def no_labels() -> None:
    async def find(name, grids) -> None:
        metrics, namer = FoundTagMetrics(tagged(name).classes), await Tagger.open(device="cpu")._namer()
        for image, each in zip(tagged(name).images, vectors(name, grids), strict=True):
            metrics.add(tags=(await find_tags(namer, each, grids)).tags, truth=image.tags)
        print(name, grids, *(f"{key} {value:.1f}" for key, value in metrics.result()), sep=" | ", flush=True)

    for name in ("coco", "voc20"):
        for grids in ((1,), (1, 2, 3)):
            anyio.run(find, name, grids)


if __name__ == "__main__":
    for section in sys.argv[1:] or (
        "descriptions",
        "captions",
        "integration",
        "snippets",
        "other_sets",
        "fine_tuning",
        "no_labels",
    ):
        print(f"\n{section}")
        globals()[section]()
