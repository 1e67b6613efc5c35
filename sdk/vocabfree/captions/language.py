"""spaCy's small English model: the installed one, or else its official release, fetched once into the cache."""

import hashlib
import io
import os
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, cast

from vocabfree.errors import MissingDependencyError, ModelError, require_extra
from vocabfree.installation import python_command
from vocabfree.runtime.cache import cached_folder
from vocabfree.runtime.child import lasting_child
from vocabfree.runtime.process import process_lock

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.pipeline import Lemmatizer
    from spacy.tokens import Doc


MODEL = "en_core_web_sm"
RELEASE = f"{MODEL}-3.8.0"
URL = f"https://github.com/explosion/spacy-models/releases/download/{RELEASE}/{RELEASE}-py3-none-any.whl"
SHA256 = "1932429db727d4bff3deed6b34cfc05df17794f4a52eeb26cf8928f7c1a0fb85"
MAX_BYTES = 32 * 2**20
MAX_SECONDS = 300.0
MAX_SILENCE_SECONDS = 20.0


def in_parser[R](function: Callable[..., R], *arguments: object) -> R:
    """Call a function that tags, in the process that is kept for spaCy.

    In the caller's it would stall the event loop: it imports torch where it can, and its objects slow every collection.
    """
    require_extra("parse", "spacy", "Finding the names in a caption that has no label")
    return lasting_child(hidden="torch").call(function, *arguments)


def tag(texts: Sequence[str]) -> list["Doc"]:
    """The texts with parts of speech and lemmas. Calls take turns, as spaCy's vocabulary changes while it works."""
    with process_lock(MODEL):
        return list(_language().pipe(texts, batch_size=128))


@dataclass(frozen=True)
class Lexicon:
    """The lower-case dictionary words that come with the model."""

    nouns: frozenset[str]
    adjectives: frozenset[str]
    verbs: frozenset[str]
    irregular_singulars: Mapping[str, Sequence[str]]


@cache
def lexicon() -> Lexicon:
    with process_lock(MODEL):
        tables = cast("Lemmatizer", _language().get_pipe("lemmatizer")).lookups
    index = tables.get_table("lemma_index")
    return Lexicon(
        nouns=frozenset(index["noun"]),
        adjectives=frozenset(index["adj"]),
        verbs=frozenset(index["verb"]),
        irregular_singulars=tables.get_table("lemma_exc")["noun"],
    )


@cache
def _language() -> "Language":
    source = find_model()
    import spacy

    try:
        return spacy.load(source, exclude=["parser", "ner", "senter"])
    except (OSError, ValueError) as error:
        raise _missing(f"{source} does not load ({error})") from error


def find_model() -> str | Path:
    """What to give `spacy.load`: the installed package's name, or a folder in the cache."""
    installed = find_spec(MODEL)
    if installed and installed.origin:
        return MODEL
    try:
        return cached_folder(f"spacy/{RELEASE}", _fetch) / MODEL / RELEASE
    except ModelError as error:
        raise _missing(f"it cannot be cached ({error})") from error


def _fetch(folder: Path) -> None:
    import requests
    import urllib3

    # Read here because huggingface_hub looks only once, on import.
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in {"1", "ON", "TRUE", "YES"}:
        raise _missing("HF_HUB_OFFLINE forbids fetching it")
    mirror = os.environ.get("VOCABFREE_SPACY_URL")
    # A mirror's address may hold a password, so neither it nor the errors that quote it are shown.
    origin = "VOCABFREE_SPACY_URL" if mirror else URL
    wheel, deadline = bytearray(), time.monotonic() + MAX_SECONDS
    try:
        with requests.get(mirror or URL, stream=True, timeout=MAX_SILENCE_SECONDS) as response:
            if not response.ok:
                raise _missing(f"{origin} answered with status {response.status_code}")
            # read1 returns what has arrived, so a server that trickles cannot outlast the deadline.
            while chunk := response.raw.read1(2**16, decode_content=True):
                wheel += chunk
                if len(wheel) > MAX_BYTES:
                    raise _missing(f"the file at {origin} is larger than {MAX_BYTES:,} bytes")
                if time.monotonic() > deadline:
                    raise _missing(f"fetching it from {origin} took more than {MAX_SECONDS:g} seconds")
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise _missing(f"fetching it from {origin} failed ({type(error).__name__})") from None
    if hashlib.sha256(wheel).hexdigest() != SHA256:
        raise _missing(f"the file at {origin} is not the official {RELEASE} wheel (its SHA-256 differs)")
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.startswith(f"{MODEL}/{RELEASE}/")])


def _missing(reason: str) -> MissingDependencyError:
    return MissingDependencyError(
        f"Finding names in captions needs spaCy's {MODEL} model, and {reason}. "
        f"Install it with: {python_command()} -m spacy download {MODEL}"
    )
