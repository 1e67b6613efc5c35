"""Byte-pair tokenizers, from tables that stay on disk.

They give the tokens of the `tokenizers` library, which holds Python's lock for up to a second to load the merges.
"""

import heapq
import json
import re
import unicodedata
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vocabfree.models.tokenizer import canonical

_PAD, _END = 0, 1
_IDS = 2**20  # more than there are tokens, so that `first * _IDS + second` holds two numbers
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
_WORD_END, _CLIP_MARKS = "</w>", ("<|startoftext|>", "<|endoftext|>")


def write_tables(tokenizer_json: Path, folder: Path) -> None:
    tokenizer = json.loads(tokenizer_json.read_bytes())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    _write_tables(tokenizer["model"]["vocab"], tokenizer["model"]["merges"], added, folder)


def write_clip_tables(vocabulary: Path, merges: Path, folder: Path) -> None:
    ids, (_version, *lines) = json.loads(vocabulary.read_bytes()), merges.read_text("utf-8").splitlines()
    _write_tables(ids, [line.split() for line in lines], {mark: ids[mark] for mark in _CLIP_MARKS}, folder)


def _write_tables(ids: dict[str, int], merges: list[list[str]], added: dict[str, int], folder: Path) -> None:
    """`merges.npy` has two rows: each pair of tokens, in order, and its rank with the token that it becomes."""
    table = np.array(
        [(ids[a] * _IDS + ids[b], rank * _IDS + ids[a + b]) for rank, (a, b) in enumerate(merges)], np.int64
    )
    np.save(folder / "merges.npy", np.ascontiguousarray(table[table[:, 0].argsort()].T))
    letters = {
        token: number
        for token, number in ids.items()
        if len(token.removesuffix(_WORD_END)) == 1 or token.startswith("<0x")
    }
    (folder / "tokens.json").write_text(json.dumps([letters, added]))


class _Tokenizer(ABC):
    def __init__(self, folder: Path, length: int) -> None:
        self._length = length
        self._pairs, self._merges = (row.data for row in np.load(folder / "merges.npy", mmap_mode="r"))
        self._letters, self._added = json.loads((folder / "tokens.json").read_bytes())

    def __call__(self, texts: Sequence[str]) -> NDArray[np.int64]:
        rows = np.full((len(texts), self._length), _PAD, np.int64)
        for row, text in zip(rows, texts, strict=True):
            *tokens, end = self._encode(text)
            kept = [*tokens[: self._length - 1], end]
            row[: len(kept)] = kept
        return rows

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """The last is the end mark."""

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


class BytePairTokenizer(_Tokenizer):
    """Like `SiglipTokenizer`, for the folder that `write_tables` filled."""

    def __init__(self, folder: Path, length: int) -> None:
        super().__init__(folder, length)
        self._split = re.compile(f"({'|'.join(map(re.escape, sorted(self._added, key=len, reverse=True)))})").split

    def _encode(self, text: str) -> list[int]:
        return [*(token for part in self._split(canonical(text)) for token in self._tokens(part)), _END]

    def _tokens(self, part: str) -> list[int]:
        if part in self._added:
            return [self._added[part]]
        tokens = []
        for letter in part.replace(" ", _SPACE):
            spelt = [letter] if letter in self._letters else [f"<0x{byte:02X}>" for byte in letter.encode()]
            tokens += [self._letters[each] for each in spelt]
        return self._merged(tokens)


class ClipTokenizer(_Tokenizer):
    """For the folder that `write_clip_tables` filled."""

    def __init__(self, folder: Path, length: int) -> None:
        from tokenizers import Regex, pre_tokenizers

        super().__init__(folder, length)
        words = pre_tokenizers.Split(
            Regex(r"'(s|t|re|ve|m|ll|d)|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"), "removed", invert=True
        )
        self._words = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(add_prefix_space=False)])

    def _encode(self, text: str) -> list[int]:
        start, end = (self._added[mark] for mark in _CLIP_MARKS)
        words = self._words.pre_tokenize_str(unicodedata.normalize("NFC", text).lower())
        spelt = ([self._letters[each] for each in (*word[:-1], word[-1] + _WORD_END)] for word, _ in words)
        return [start, *(token for letters in spelt for token in self._merged(letters)), end]
