"""The names that an image might have, each with the evidence for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vocabfree.arrays import Floats, softmax, top_indices
from vocabfree.results import Evidence
from vocabfree.runtime.process import cached_property

SCALE = 100  # from a cosine to a log likelihood, as contrastive encoders are trained


class Name(NamedTuple):
    text: str
    concept: int | None = None  # if the bank knows it
    domain: str | None = None  # if a caption taught it
    taught_at: float = 0.0
    is_label: bool = False  # a caption's own label, rather than a name parsed from its text


class Retrieved(NamedTuple):
    """A stored caption near an image, with the names in it."""

    text: str
    domain: str
    similarity: float
    vector: Floats
    names: Sequence[str]  # the main subject first
    name_vectors: Floats
    is_labelled: bool
    added_at: float
    domain_size: int

    @property
    def evidence(self) -> Evidence:
        return Evidence(text=self.text, similarity=self.similarity, domain=self.domain)


@dataclass(frozen=True, eq=False)
class Pool:
    """A member's broader concepts are members too. Members are referred to by position."""

    names: list[Name]
    parents: list[int]  # -1 for a realm, and for a taught name that the bank does not know
    vectors: Floats
    logits: Floats  # log posterior, up to a constant; -inf for a member that may not be the answer
    evidence: tuple[Evidence, ...] = ()
    clarity: float = np.inf  # how far the best logit lies above that of an image of nothing

    @classmethod
    def empty(cls, dimensions: int) -> Self:
        return cls([], [], np.empty((0, dimensions), np.float32), np.empty(0, np.float32))

    def chain(self, member: int) -> list[int]:
        """The member and its broader ones, up to its realm."""
        return [member, *self.chain(self.parents[member])] if member >= 0 else []

    def with_logits(self, logits: Floats) -> Self:
        return replace(self, logits=logits)

    def without(self, members: Sequence[bool]) -> Self:
        """With these members ruled out as answers. They stay in their narrower members' chains."""
        return self.with_logits(np.where(members, np.float32(-np.inf), self.logits))

    def plus(self, name: Name) -> Self:
        """With one more name, for which the image gives no evidence."""
        vectors, logits = np.pad(self.vectors, ((0, 1), (0, 0))), np.append(self.logits, np.float32(-1e4))
        return replace(self, names=[*self.names, name], parents=[*self.parents, -1], vectors=vectors, logits=logits)

    def seen_from(self, shift: Floats) -> Self:
        """For an image whose vector differs by `shift` from the one that the pool was gathered for."""
        return self.with_logits(self.logits + SCALE * (self.vectors @ shift))

    def likeliest(self, count: int, allowed: Sequence[bool] | bool = True) -> dict[str, float]:
        """The shares of the likeliest names, best first. Namesakes count as one."""
        shares, found = np.where(allowed, self.shares, 0), dict[str, float]()
        for member in top_indices(shares, count).tolist():
            if shares[member] > 0:
                found[self.names[member].text] = found.get(self.names[member].text, 0) + float(shares[member])
        return found

    @cached_property
    def positions(self) -> dict[str, int]:
        """The likeliest member of each name."""
        return {self.names[member].text: member for member in np.argsort(self.logits).tolist()}

    @cached_property
    def shares(self) -> Floats:
        return softmax(self.logits)

    @cached_property
    def masses(self) -> Floats:
        """Each member's share with those of its narrower members."""
        return np.asarray((self.steps >= 0) @ self.shares, np.float32)

    @cached_property
    def steps(self) -> NDArray[np.int8]:
        """[a, b] is how many steps member a lies above member b, and -1 if it is not in b's chain."""
        steps = np.full((len(self.names), len(self.names)), -1, np.int8)
        members = above = np.arange(len(self.names))
        parents, step = np.array(self.parents, np.intp), 0
        while len(members):
            steps[above, members] = step
            above, step = parents[above], step + 1
            members, above = members[above >= 0], above[above >= 0]
        return steps
