"""How well freely chosen names match one true label an image."""

from collections import Counter, defaultdict
from functools import reduce
from operator import ior
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

from vocabfree.errors import SettingsError
from vocabfree.evaluation.similarity import NameSimilarity, SentenceSimilarity, plain

type Matching = Literal["one-to-one", "many-to-one"]


class ClassificationScores(BaseModel):
    """Percentages over all images. Names are compared in lower case, with underscores as spaces."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    images: int
    cluster_accuracy: float
    """Images given the same name form a cluster; this is the share whose cluster is matched to their true label.

    One-to-one matching, behind the CaSED paper's tables, gives each label at most one cluster and takes the best such
    assignment. Many-to-one, in its text, gives every cluster its commonest label, so splitting a class costs nothing.
    """
    semantic_iou: float
    """The mean of: words in both the name and the label, over words in either. Punctuation is dropped."""
    semantic_similarity: float
    """The mean similarity of name and label. It is a cosine by default, so it can fall below 0."""


class ClassificationMetrics:
    """Counts pairs of name and label; memory grows only with the number of different pairs."""

    def __init__(self, *, matching: Matching = "one-to-one", similarity: NameSimilarity | None = None) -> None:
        if matching not in get_args(Matching.__value__):
            raise SettingsError(f"matching is {matching!r}; use 'one-to-one' or 'many-to-one'.")
        self._matching = matching
        self._similarity = similarity or SentenceSimilarity()
        self._names_by_label: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, *, predicted: str, truth: str) -> None:
        """Count one image."""
        self._names_by_label[plain(truth)][plain(predicted)] += 1

    def result(self) -> ClassificationScores:
        """The scores so far; more images can follow. The similarity model runs here."""
        images = sum(names.total() for names in self._names_by_label.values())
        if not images:
            raise SettingsError("There is nothing to score; add at least one image first.")
        # One call over every name lets a model embed in full batches; the calls for each label then hit its cache.
        every_name = list(set(self._names_by_label).union(*self._names_by_label.values()))
        self._similarity(every_name, every_name[:1])
        word_overlap = similarity = 0.0
        for label, names in self._names_by_label.items():
            similarities = self._similarity(list(names), [label])[:, 0].tolist()
            similarity += sum(count * value for count, value in zip(names.values(), similarities, strict=True))
            word_overlap += sum(count * _word_iou(name, label) for name, count in names.items())
        clusters = list(self._names_by_label.values())
        if self._matching == "one-to-one":
            matched = _match_one_to_one(clusters)
        else:  # the union of counters keeps each name's largest count
            matched = reduce(ior, clusters, Counter[str]()).total()
        return ClassificationScores(
            images=images,
            cluster_accuracy=100 * matched / images,
            semantic_iou=100 * word_overlap / images,
            semantic_similarity=100 * similarity / images,
        )


def _word_iou(name: str, label: str) -> float:
    said, meant = _words(name), _words(label)
    return len(said & meant) / len(said | meant) if said or meant else float(name == label)


def _words(name: str) -> set[str]:
    return {"".join(filter(str.isalnum, word)) for word in name.split()} - {""}


def _match_one_to_one(names_by_label: list[Counter[str]]) -> int:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # The sparse solver must match every label and takes 0 for no edge. So each label gets a spare column of its own,
    # worth no image, and every weight is raised by 1.
    label_count = len(names_by_label)
    edges = [(1, row, row) for row in range(label_count)]
    column_of: dict[str, int] = {}
    for row, names in enumerate(names_by_label):
        for name, count in names.items():
            edges.append((count + 1, row, column_of.setdefault(name, label_count + len(column_of))))
    weights, rows, columns = zip(*edges, strict=True)
    graph = csr_array((weights, (rows, columns)))
    return int(graph[min_weight_full_bipartite_matching(graph, maximize=True)].sum()) - label_count
