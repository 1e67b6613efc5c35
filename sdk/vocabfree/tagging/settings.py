"""A tagger's settings, and the preparation of its labels."""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictInt

from vocabfree.pipeline.namer import Namer
from vocabfree.runtime.process import once_per_process
from vocabfree.runtime.workers import in_thread
from vocabfree.settings import Settings, one_or_many
from vocabfree.tagging.descriptions import TEMPLATES, Kind, Sources
from vocabfree.tagging.given import GivenLabels, given_labels
from vocabfree.tagging.label_captions import with_captions
from vocabfree.tagging.prepared import Integration, Method, Prepared, prepare, summarise
from vocabfree.tagging.questions import TOPICS, LanguageModel

GRIDS = (2, 3)  # of the paper's method, and of heat maps

_GAMMAS: dict[Method, float] = {"default": 0.25, "rcnn": 1.65}
_OFFLINE_KINDS: frozenset[Kind] = frozenset({"synonyms", "subclasses", "captions"})


class TaggerSettings(Settings):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    labels: tuple[str, ...] | None = None
    grids: Annotated[
        tuple[Annotated[StrictInt, Field(ge=1, le=8)], ...],
        BeforeValidator(one_or_many),
        AfterValidator(lambda grids: tuple(sorted({1, *grids}))),
    ]
    zoom: bool = False  # in place of grids
    method: Method = "default"
    describe: Annotated[tuple[Kind, ...], BeforeValidator(one_or_many)] | None = None
    integration: Integration | None = None
    gamma: Annotated[float, Field(ge=0, le=4)] | None = None
    llm: LanguageModel | None = None
    merge_synonyms: bool = True

    @property
    def kinds(self) -> frozenset[Kind]:
        if self.describe is not None:
            return frozenset(self.describe)
        return frozenset(get_args(Kind.__value__)) if self.llm or self.method == "rcnn" else _OFFLINE_KINDS


async def prepare_labels(namer: Namer, settings: TaggerSettings) -> GivenLabels:
    assert settings.labels is not None
    encoder, llm = namer.engine.encoder, settings.llm
    # The default method takes a label's kinds from the bank one by one: their mean looks like none of them.
    offline = [topic for topic in TOPICS if topic != "subclasses" or settings.method == "rcnn"]
    topics = frozenset(topic for topic in offline if settings.bank and topic in settings.kinds)
    sources = Sources(settings.templates or TEMPLATES, settings.kinds, topics, llm.identity if llm else "", llm)
    eigenvector = settings.integration == "eigenvector"
    summaries = await _shared(summarise, encoder, settings.labels, settings.bank, sources, eigenvector)
    if "captions" in settings.kinds:
        summaries = await with_captions(namer, summaries)
    gamma = _GAMMAS[settings.method] if settings.gamma is None else settings.gamma
    has_pair_loss = settings.method == "rcnn" or settings.gamma is not None
    integration = settings.integration or ("reconstruction" if has_pair_loss else "mean")
    return await ready(namer, settings, await _shared(prepare, encoder, summaries, integration, gamma))


async def ready(namer: Namer, settings: TaggerSettings, prepared: Prepared) -> GivenLabels:
    how = settings.method, settings.bank, "subclasses" in settings.kinds
    return await _shared(given_labels, namer.engine.encoder, namer.profile, settings.labels, prepared, *how)


async def _shared[R](make: Callable[..., R], *args: Hashable) -> R:
    """Made once for all the taggers that ask, so that opening one for each request costs nothing."""
    result: R = await in_thread("loading", _maker(make, *args))
    return result


@lru_cache(maxsize=32)
def _maker(make: Callable[..., Any], *args: Hashable) -> Callable[[], Any]:
    return once_per_process(partial(make, *args))
