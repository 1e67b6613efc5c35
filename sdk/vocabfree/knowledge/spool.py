"""Checking caption files whole before any is used. Each is read once, since it may be a pipe."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

from vocabfree.captions.caption import Caption, StoredCaption
from vocabfree.captions.read import read_captions
from vocabfree.errors import CaptionError
from vocabfree.knowledge.captions import DEFAULT_DOMAIN, checked_caption
from vocabfree.tables import PathLike


class Spool(NamedTuple):
    captions: Iterator[Caption]
    counts: Counter[str]  # for each domain


@contextmanager
def spooled(paths: Sequence[PathLike]) -> Iterator[Spool]:
    """The captions in the files, checked, and kept in a temporary file so that memory stays flat."""
    counts = Counter[str]()
    with ExitStack() as stack:
        try:
            file = stack.enter_context(_temporary_file())
            for caption in _checked(paths):
                file.write(caption.model_dump_json().encode() + b"\n")
                counts[caption.domain if isinstance(caption, StoredCaption) else DEFAULT_DOMAIN] += 1
            file.seek(0)
        except OSError as error:
            raise CaptionError(
                f"Cannot copy the captions to a temporary file: {error.strerror or error}. "
                "Set TMPDIR to a folder with room for them."
            ) from error
        if not counts:
            raise CaptionError(f"There are no captions in {', '.join(map(str, paths))}.")
        yield Spool(((StoredCaption if "domain" in row else Caption)(**row) for row in map(json.loads, file)), counts)


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield file
    finally:
        with suppress(OSError):  # On a full disk, closing fails again, and would hide the first error.
            file.close()


def _checked(paths: Sequence[PathLike]) -> Iterator[Caption]:
    for path in paths:
        for number, caption in enumerate(read_captions(path), start=1):
            try:
                checked_caption(caption)
            except CaptionError as error:
                raise CaptionError(f"{path}, caption {number:,}: {error}") from None
            yield caption
