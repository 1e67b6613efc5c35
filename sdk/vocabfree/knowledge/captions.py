"""One namespace's captions, for the work that needs no encoder: checking, listing, exporting and removing."""

import os
from collections.abc import AsyncIterable, AsyncIterator, Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice

import anyio.from_thread
import anyio.to_thread

from vocabfree.captions.caption import Caption, StoredCaption
from vocabfree.captions.write import write_captions
from vocabfree.errors import CaptionError, SettingsError
from vocabfree.stores.protocol import Kind, Partition, Record, Store, record_id, scan_all
from vocabfree.stores.revisions import domain_sizes, revise
from vocabfree.tables import NOT_TEXT

type Captions = Iterable[str | Caption] | AsyncIterable[str | Caption] | str | Caption

DEFAULT_DOMAIN = "default"
LONGEST_CAPTION = 100_000
_CHUNK = 256


def caption_id(caption: Caption, domain: str) -> str:
    return record_id(domain, caption.text, caption.label or "")


def own_domain(caption: Caption) -> str | None:
    return caption.domain if isinstance(caption, StoredCaption) else None


def checked_domain(domain: str) -> str:
    if not isinstance(domain, str) or not domain.strip() or NOT_TEXT.search(domain):
        raise SettingsError(f"domain={domain!r} cannot be used: give it a name.")
    return domain


async def check_domains(
    store: Store, namespace: str, domains: Collection[str] | None, kinds: Sequence[Kind] = ("captions",)
) -> None:
    """A mistyped domain must not pass for an empty one."""
    partitions = [Partition(namespace, kind) for kind in kinds]
    if not domains or set(domains) <= {name for each in partitions for name in await domain_sizes(store, each)}:
        return
    known = {name for each in partitions for name in await store.counts(each)}
    if unknown := [domain for domain in domains if domain not in known]:
        choices = f"The domains are {', '.join(map(repr, sorted(known)))}" if known else "This namespace has none"
        raise SettingsError(f"There is no domain {unknown[0]!r}. {choices}.")


async def chunks(captions: Captions, check: Callable[[str | Caption], Caption]) -> AsyncIterator[list[Caption]]:
    """The captions, checked, a few hundred at a time."""
    if isinstance(captions, str | Caption):
        captions = [captions]
    if isinstance(captions, AsyncIterable):
        chunk = []
        async for caption in captions:
            chunk.append(check(caption))
            if len(chunk) == _CHUNK:
                yield chunk
                chunk = []
        if chunk:
            yield chunk
    elif isinstance(captions, Iterable) and not isinstance(captions, dict):
        checked = map(check, captions)
        while chunk := list(islice(checked, _CHUNK)):
            yield chunk
    else:
        raise CaptionError(f"Give strings or Captions, or read_captions(path), not a {type(captions).__name__}.")


def checked_caption(caption: str | Caption) -> Caption:
    """The caption as it is stored, or a `CaptionError` if it cannot be."""
    caption = _trimmed(caption)
    text, label = caption.text, caption.label or ""
    if len(text) + len(label) > LONGEST_CAPTION:
        raise CaptionError(f"The caption {text[:60]!r}... has over {LONGEST_CAPTION:,} characters. Split it.")
    if NOT_TEXT.search(text + label):
        raise CaptionError(f"The caption {text[:60]!r} has a NUL or is not valid Unicode. Decode its source as UTF-8.")
    return caption


def _trimmed(caption: str | Caption) -> Caption:
    if not isinstance(caption, str | Caption):
        raise CaptionError(f"A caption must be a string or a Caption, not {caption!r:.80}.")
    text, label = (caption, None) if isinstance(caption, str) else (caption.text, caption.label)
    label = label if label and label.strip() else None
    text = text.strip() or label or ""
    if not text:
        raise CaptionError("A caption is empty. Leave it out, or give it a text or a label.")
    if isinstance(caption, StoredCaption):
        return StoredCaption(text=text, label=label, domain=caption.domain)
    return Caption(text=text, label=label)


async def list_captions(store: Store, namespace: str, domains: Collection[str] | None) -> AsyncIterator[StoredCaption]:
    await check_domains(store, namespace, domains)
    async for page in scan_all(store, Partition(namespace, "captions"), domains):
        for record in page:
            yield stored_caption(record)


def stored_caption(record: Record) -> StoredCaption:
    return StoredCaption(text=record.payload["text"], label=record.payload.get("label"), domain=record.domain)


async def export_captions(path: str | os.PathLike[str], store: Store, namespace: str, domain: str | None) -> int:
    domains = None if domain is None else [domain]
    await check_domains(store, namespace, domains)
    pages = scan_all(store, Partition(namespace, "captions"), domains)

    def rows() -> Iterator[tuple[Caption, str]]:
        while (page := anyio.from_thread.run(lambda: anext(pages, None))) is not None:
            yield from ((stored_caption(record), record.domain) for record in page)

    return await anyio.to_thread.run_sync(write_captions, path, rows())


async def remove_captions(store: Store, namespace: str, captions: Captions | None, domain: str | None) -> int:
    partition = Partition(namespace, "captions")
    await check_domains(store, namespace, None if domain is None else [domain])
    if captions is not None:
        every, removed = list(await store.counts(partition)), 0
        async for chunk in chunks(captions, _trimmed):
            for name in every if domain is None else [domain]:
                ids = [caption_id(each, name) for each in chunk if domain or own_domain(each) in (None, name)]
                removed += await delete_captions(store, namespace, name, ids)
        return removed
    if domain is None:
        raise SettingsError("Say what to remove: some captions, a domain, or both.")
    removed = await store.clear(partition, [domain])
    await store.clear(Partition(namespace, "names"), [domain])
    await _forget_named_by(store, partition, domain)
    return removed


async def delete_captions(store: Store, namespace: str, domain: str, ids: list[str]) -> int:
    partition = Partition(namespace, "captions")
    if removed := await store.delete(partition, ids):
        await _forget_named_by(store, partition, domain)
    return removed


async def _forget_named_by(store: Store, partition: Partition, domain: str) -> None:
    await revise(store, partition)
    await store.clear(Partition(partition.namespace, "memories"), [domain])
