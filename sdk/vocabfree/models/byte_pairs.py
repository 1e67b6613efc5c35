"""The default model's tokenizer, from tables that stay on disk.

It gives the tokens of the `tokenizers` library, which holds Python's lock for a second to load these 580,000 merges.
"""

import heapq
import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vocabfree.models.tokenizer import canonical

_PAD, _END = 0, 1
_IDS = 2**20  # more than there are tokens, so that `first * _IDS + second` holds two numbers
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"


def write_tables(tokenizer_json: Path, folder: Path) -> None:
    """`merges.npy` has two rows: each pair of tokens, in order, and its rank with the token that it becomes."""
    tokenizer = json.loads(tokenizer_json.read_bytes())
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    table = np.array(
        [(ids[a] * _IDS + ids[b], rank * _IDS + ids[a + b]) for rank, (a, b) in enumerate(merges)], np.int64
    )
    np.save(folder / "merges.npy", np.ascontiguousarray(table[table[:, 0].argsort()].T))
    letters = {token: number for token, number in ids.items() if len(token) == 1 or token.startswith("<0x")}
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    (folder / "tokens.json").write_text(json.dumps([letters, added]))


class BytePairTokenizer:
    """Like `SiglipTokenizer`, for the folder that `write_tables` filled."""

    def __init__(self, folder: Path, length: int) -> None:
        self._length = length
        self._pairs, self._merges = (row.data for row in np.load(folder / "merges.npy", mmap_mode="r"))
        self._letters, self._added = json.loads((folder / "tokens.json").read_bytes())
        self._split = re.compile(f"({'|'.join(map(re.escape, sorted(self._added, key=len, reverse=True)))})").split

    def __call__(self, texts: Sequence[str]) -> NDArray[np.int64]:
        rows = np.full((len(texts), self._length), _PAD, np.int64)
        for row, text in zip(rows, texts, strict=True):
            tokens = [token for part in self._split(canonical(text)) for token in self._tokens(part)]
            kept = [*tokens[: self._length - 1], _END]
            row[: len(kept)] = kept
        return rows

    def _tokens(self, part: str) -> list[int]:
        if part in self._added:
            return [self._added[part]]
        tokens = []
        for letter in part.replace(" ", _SPACE):
            spelt = [letter] if letter in self._letters else [f"<0x{byte:02X}>" for byte in letter.encode()]
            tokens += [self._letters[each] for each in spelt]
        return self._merged(tokens)

    def _merged(self, tokens: list[int]) -> list[int]:
        """Joins the neighbours of lowest rank, leftmost first, until none can be joined. A joined one leaves -1."""
        count = len(tokens)
        before, after = list(range(-1, count)), list(range(1, count + 1))
        waiting: list[tuple[int, int, int, int]] = []

        def offer(left: int) -> None:
            if left >= 0 and after[left] < count:
                pair = tokens[left] * _IDS + tokens[after[left]]
                place = bisect_left(self._pairs, pair)
                if place < len(self._pairs) and self._pairs[place] == pair:
                    heapq.heappush(waiting, (self._merges[place], left, after[left], pair))

        for left in range(count):
            offer(left)
        while waiting:
            merge, left, right, pair = heapq.heappop(waiting)
            if (tokens[left], tokens[right]) == divmod(pair, _IDS):  # neither has been joined to another since
                tokens[left], tokens[right] = merge % _IDS, -1
                after[left], before[after[right]] = after[right], left
                offer(before[left])
                offer(left)
        return [token for token in tokens if token >= 0]
