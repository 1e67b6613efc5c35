"""One namespace's captions in a store, for the work that needs no encoder: listing, counting and removing."""

from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterable
from itertools import islice
from typing import TypeAlias

from vocabfree.captions.caption import Caption, StoredCaption
from vocabfree.errors import CaptionError, SettingsError
from vocabfree.stores.protocol import Record, Shelf, Store, record_id, scan_all

Captions: TypeAlias = Iterable[str | Caption] | AsyncIterable[str | Caption] | str | Caption

DEFAULT_DOMAIN = "default"
LONGEST_CAPTION = 100_000
_CHUNK = 256


def caption_id(caption: Caption, domain: str) -> str:
    return record_id(domain, caption.text, caption.label or "")


async def chunks(captions: Captions) -> AsyncIterator[list[Caption]]:
    """The captions, checked, a few hundred at a time."""
    if isinstance(captions, str | Caption):
        captions = [captions]
    if isinstance(captions, AsyncIterable):
        chunk = []
        async for caption in captions:
            chunk.append(_checked(caption))
            if len(chunk) == _CHUNK:
                yield chunk
                chunk = []
        if chunk:
            yield chunk
    elif isinstance(captions, Iterable) and not isinstance(captions, dict):
        checked = map(_checked, captions)
        while chunk := list(islice(checked, _CHUNK)):
            yield chunk
    else:
        raise CaptionError(f"Give strings or Captions, or read_captions(path), not a {type(captions).__name__}.")


def _checked(caption: str | Caption) -> Caption:
    if not isinstance(caption, str | Caption):
        raise CaptionError(f"A caption must be a string or a Caption, not {caption!r:.80}.")
    text, label = (caption, None) if isinstance(caption, str) else (caption.text, caption.label)
    label = label if label and label.strip() else None
    text = text.strip() or label or ""
    if not text:
        raise CaptionError("A caption is empty. Leave it out, or give it a text or a label.")
    if len(text) + len(label or "") > LONGEST_CAPTION:
        raise CaptionError(f"The caption {text[:60]!r}... has over {LONGEST_CAPTION:,} characters. Split it.")
    try:
        f"{text}{label}".encode()
    except UnicodeEncodeError:
        raise CaptionError(f"The caption {text[:60]!r} is not valid Unicode. Decode its source as UTF-8.") from None
    return Caption(text=text, label=label)


async def list_captions(store: Store, namespace: str, domains: Collection[str] | None) -> AsyncIterator[StoredCaption]:
    async for page in scan_all(store, Shelf(namespace, "captions"), domains):
        for record in page:
            yield stored_caption(record)


def stored_caption(record: Record) -> StoredCaption:
    return StoredCaption(text=record.payload["text"], label=record.payload.get("label"), domain=record.domain)


async def remove_captions(store: Store, namespace: str, captions: Captions | None, domain: str | None) -> int:
    shelf = Shelf(namespace, "captions")
    if captions is not None:
        domains = list(await store.counts(shelf)) if domain is None else [domain]
        removed = 0
        async for chunk in chunks(captions):
            removed += await store.delete(shelf, [caption_id(each, name) for each in chunk for name in domains])
        return removed
    if domain is None:
        raise SettingsError("Say what to remove: some captions, a domain, or both.")
    removed = await store.clear(shelf, [domain])
    await store.clear(Shelf(namespace, "names"), [domain])
    await store.clear(Shelf(namespace, "memories"), [domain])
    return removed
