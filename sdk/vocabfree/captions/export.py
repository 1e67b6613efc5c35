"""Writing a store's captions to a file, a page at a time."""

import os
from collections.abc import Iterator

import anyio.from_thread
import anyio.to_thread

from vocabfree.captions.caption import Caption
from vocabfree.captions.partition import stored_caption
from vocabfree.captions.write import write_captions
from vocabfree.stores.protocol import Partition, Store, scan_all


async def export_captions(path: str | os.PathLike[str], store: Store, namespace: str, domain: str | None) -> int:
    pages = scan_all(store, Partition(namespace, "captions"), None if domain is None else [domain])

    def rows() -> Iterator[tuple[Caption, str]]:
        while (page := anyio.from_thread.run(lambda: anext(pages, None))) is not None:
            yield from ((stored_caption(record), record.domain) for record in page)

    return await anyio.to_thread.run_sync(write_captions, path, rows())
