"""The names that each image of a batch might have, with the evidence for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from vocabfree.arrays import Flags, Floats, Indices, Objects, softmax
from vocabfree.results import Evidence

_BEST = 16


class Origin(NamedTuple):
    """Where a taught name comes from."""

    domain: str
    time: float
    is_label: bool  # given as a label, rather than parsed from a caption's text


class Column(NamedTuple):
    """A name to add to one image's candidates."""

    name: str
    vector: Floats
    logit: float
    origin: Origin | None = None
    sibling: int | None = None  # the column whose concept and broader names it shares
    parent: int | None = None  # or else the column that it is a kind of
    scientific_name: str | None = None


@dataclass(frozen=True, eq=False)
class Candidates:
    """Arrays are (images, columns) unless they say otherwise. A name's broader names have columns too.

    An image with fewer names than the others is padded with columns that have an empty name and a logit of -inf.
    """

    names: Objects
    concepts: Indices  # -1 for a name that is only taught, or of the long tail
    origins: Objects  # an `Origin` for a taught name, and None for the bank's
    scientific_names: Objects  # None but for a species
    lineages: Indices  # (images, columns, depth): the column itself, then those of its broader names, then -1
    vectors: Floats  # (images, columns, dimensions)
    logits: Floats  # the log posterior, up to a constant for each image; -inf for a name that may not be the answer
    blank_logits: Floats  # (images,): the logit of the best name for an image of nothing
    evidence: Objects  # (images,): a tuple of `Evidence` for each
    media: Objects  # (images,): how each was made, or None without the bank

    @classmethod
    def padding(cls, images: int, columns: int, dimensions: int, depth: int = 1) -> Self:
        lineages = np.full((images, columns, depth), -1)
        lineages[..., 0] = np.arange(columns)
        return cls(
            np.full((images, columns), "", object),
            np.full((images, columns), -1),
            np.full((images, columns), None),
            np.full((images, columns), None),
            lineages,
            np.zeros((images, columns, dimensions), np.float32),
            np.full((images, columns), -np.inf, np.float32),
            np.full(images, -np.inf, np.float32),
            evidence_array([()] * images),
            np.full(images, None),
        )

    def __len__(self) -> int:
        return len(self.names)

    def take(self, images: Indices | slice) -> Self:
        return type(self)(*(getattr(self, name)[images] for name in self.__dataclass_fields__))

    def with_logits(self, logits: ArrayLike) -> Self:
        return replace(self, logits=np.asarray(logits, np.float32))

    def without(self, columns: Flags) -> Self:
        """With these ruled out as answers. They stay in their narrower names' lineages."""
        return self.with_logits(np.where(columns, -np.inf, self.logits))

    def extended(self, columns: Sequence[Sequence[Column]]) -> Self:
        """With more columns for each image, after those that it has."""
        if not any(columns):
            return self
        (images, old, dimensions), depth = self.vectors.shape, self.lineages.shape[2]
        wider = self.padding(images, old + max(map(len, columns)), dimensions, depth)
        for name in ("names", "concepts", "origins", "scientific_names", "lineages", "vectors", "logits"):
            getattr(wider, name)[:, :old] = getattr(self, name)
        for image, added in enumerate(columns):
            for place, column in enumerate(added, old):
                at = image, place
                wider.names[at], wider.vectors[at], wider.logits[at], wider.origins[at], *_ = column
                if column.sibling is not None:
                    wider.concepts[at] = self.concepts[image, column.sibling]
                    wider.lineages[*at, 1:] = self.lineages[image, column.sibling, 1:]
                elif column.parent is not None:
                    wider.scientific_names[at], wider.lineages[*at, 1:] = (
                        column.scientific_name,
                        self.lineages[image, column.parent, :-1],
                    )
        return replace(wider, blank_logits=self.blank_logits, evidence=self.evidence, media=self.media)

    def lineage(self, image: int, column: int) -> list[int]:
        return [each for each in self.lineages[image, column].tolist() if each >= 0]

    def under(self, image: int, columns: ArrayLike) -> Flags:
        """(columns,): which of an image's names are one of these, or narrower than one."""
        return np.asarray(np.isin(self.lineages[image], columns).any(axis=1))

    def is_of_a_kind(self, image: int, column: int, name: str | None) -> bool:
        """Whether `name` is the column's, or broader or narrower. Twins often fall either side of such a close call."""
        other = self.columns[image].get(name) if name else None
        if other is None or column < 0:
            return False
        return other in self.lineage(image, column) or column in self.lineage(image, other)

    def summed_upwards(self, values: Floats, decay: float = 1) -> Floats:
        """For each name: the sum of decay ** steps * value, over itself and the names so many steps below it."""
        images, columns, depth = self.lineages.shape
        targets = self.lineages + 1 + (columns + 1) * np.arange(images)[:, None, None]  # -1 goes to a spare column
        sums = np.bincount(
            targets.ravel(), (values[..., None] * decay ** np.arange(depth)).ravel(), images * (columns + 1)
        )
        return sums.reshape(images, -1)[:, 1:].astype(np.float32)

    def likeliest(self, image: int, count: int, domains: Sequence[str] | None = None) -> dict[str, float]:
        """The shares of an image's likeliest names, best first, without names that other domains taught."""
        found: dict[str, float] = {}
        best = self.ranking[image, :count]
        for name, origin, share in zip(
            *(each[image, best].tolist() for each in (self.names, self.origins, self.shares)), strict=True
        ):
            if share > 0 and (origin is None or domains is None or origin.domain in domains):
                found[name] = found.get(name, 0) + share
        return found

    @cached_property
    def ranking(self) -> Indices:
        """Each image's columns, best first."""
        return np.argsort(-self.logits, axis=1, kind="stable")

    @cached_property
    def columns(self) -> list[dict[str, int]]:
        """For each image, the likeliest column of each name."""
        orders = self.ranking[:, ::-1]
        names = np.take_along_axis(self.names, orders, axis=1)
        return [dict(zip(*pair, strict=True)) for pair in zip(names.tolist(), orders.tolist(), strict=True)]

    @cached_property
    def cosines_to_best(self) -> Floats:
        """(images, columns, best): between each name and the likeliest ones, which hold nearly all the probability."""
        best = self.vectors[np.arange(len(self))[:, None], self.ranking[:, :_BEST]]
        return np.asarray(np.vecdot(self.vectors[:, :, None], best[:, None]))

    @cached_property
    def shares(self) -> Floats:
        return softmax(self.logits)

    @cached_property
    def masses(self) -> Floats:
        """Each name's share with those of its narrower names."""
        return self.summed_upwards(self.shares)

    @cached_property
    def depths(self) -> Indices:
        return np.asarray((self.lineages >= 0).sum(axis=2) - 1)


def evidence_array(evidence: Sequence[tuple[Evidence, ...]]) -> Objects:
    return np.fromiter(evidence, object, len(evidence))
