"""SigLIP's tokenizer, without torch or transformers."""

import html
import json
import string
from collections.abc import Sequence
from pathlib import Path

import ftfy
import numpy as np
from numpy.typing import NDArray

_PUNCTUATION = str.maketrans("_", " ", string.punctuation.replace("_", ""))
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")


class SiglipTokenizer:
    """The model saw lower case with no punctuation, padded to full length; anything else gives wrong vectors."""

    def __init__(self, folder: Path, length: int) -> None:
        from tokenizers import Tokenizer

        vocabulary, config = (folder / name for name in TOKENIZER_FILES)
        pad_token = json.loads(config.read_bytes())["pad_token"]
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.enable_truncation(length)
        self._tokenizer.enable_padding(
            pad_id=self._tokenizer.token_to_id(pad_token), pad_token=pad_token, length=length
        )

    def __call__(self, texts: Sequence[str]) -> NDArray[np.int64]:
        # One at a time: encode_batch starts a thread pool, and then prints a warning at every fork.
        return np.array([self._tokenizer.encode(canonical(text)).ids for text in texts], dtype=np.int64)


def canonical(text: str) -> str:
    return " ".join(html.unescape(ftfy.fix_text(text)).translate(_PUNCTUATION).lower().split())
