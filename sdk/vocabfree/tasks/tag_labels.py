"""A tagger's settings, and the preparation of its labels."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictInt

from vocabfree.encoder.base import Encoder
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.workers import in_thread
from vocabfree.settings import Settings
from vocabfree.tagging.class_vectors import Integration
from vocabfree.tagging.descriptions import TEMPLATES, Kind, Sources
from vocabfree.tagging.given import GivenLabels, given_labels
from vocabfree.tagging.prepared import Method, Prepared, prepare, summarise
from vocabfree.tagging.questions import TOPICS, LanguageModel
from vocabfree.tasks.label_captions import with_captions
from vocabfree.tasks.namer import Namer

R = TypeVar("R")

GRIDS = (2, 3)

_GAMMAS: dict[Method, float] = {"default": 0.25, "rcnn": 1.65}
_OFFLINE_KINDS: frozenset[Kind] = frozenset({"synonyms", "subclasses", "captions"})


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str | int) else value


class TaggerSettings(Settings):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    labels: tuple[str, ...] | None = None
    grids: Annotated[
        tuple[Annotated[StrictInt, Field(ge=1, le=8)], ...],
        BeforeValidator(_listed),
        AfterValidator(lambda grids: tuple(sorted({1, *grids}))),
    ]
    method: Method = "default"
    describe: Annotated[tuple[Kind, ...], BeforeValidator(_listed)] | None = None
    integration: Integration = "reconstruction"
    gamma: Annotated[float, Field(ge=0, le=4)] | None = None
    llm: LanguageModel | None = None
    merge_synonyms: bool = True

    @property
    def kinds(self) -> frozenset[Kind]:
        if self.describe is not None:
            return frozenset(self.describe)
        return frozenset(get_args(Kind)) if self.llm or self.method == "rcnn" else _OFFLINE_KINDS


async def prepare_labels(namer: Namer, settings: TaggerSettings, captions: int) -> GivenLabels:
    """`captions` is how many the store has for it."""
    assert settings.labels is not None
    encoder, llm = namer.engine.encoder, settings.llm
    # The default method takes a label's kinds from the bank one by one: their mean looks like none of them.
    offline = [topic for topic in TOPICS if topic != "subclasses" or settings.method == "rcnn"]
    topics = frozenset(topic for topic in offline if settings.bank and topic in settings.kinds)
    sources = Sources(settings.templates or TEMPLATES, settings.kinds, topics, llm.identity if llm else "", llm)
    eigenvector = settings.integration == "eigenvector"
    summaries = await _shared(summarise, encoder, settings.labels, settings.bank, sources, eigenvector)
    if captions:
        summaries = await with_captions(namer, summaries, captions)
    gamma = _GAMMAS[settings.method] if settings.gamma is None else settings.gamma
    prepared = await _shared(prepare, encoder, summaries, settings.integration, gamma)
    return await ready(encoder, settings, prepared)


async def ready(encoder: Encoder, settings: TaggerSettings, prepared: Prepared) -> GivenLabels:
    subclasses = "subclasses" in settings.kinds
    return await _shared(given_labels, encoder, settings.labels, prepared, settings.method, settings.bank, subclasses)


async def _shared(make: Callable[..., R], *args: Hashable) -> R:
    """Made once for all the taggers that ask, so that opening one for each request costs nothing."""
    result: R = await in_thread("loading", _maker(make, *args))
    return result


@lru_cache(maxsize=32)
def _maker(make: Callable[..., Any], *args: Hashable) -> Callable[[], Any]:
    return once_per_process(partial(make, *args))
