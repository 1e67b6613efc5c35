"""Two tenants in one Qdrant collection. Any process that opens the URL sees what another has taught."""

from pathlib import Path

import anyio
import typer

from vocabfree import Caption, Classifier

CATALOGUES = {
    "shelter": [Caption(text="a tabby cat", label="Cattery"), Caption(text="a dog", label="Kennels")],
    "pet shop": [Caption(text="a tabby cat", label="Aisle 4"), Caption(text="a dog", label="Aisle 7")],
}


async def share(url: str, photo: Path) -> None:
    for tenant, captions in CATALOGUES.items():
        async with Classifier.open(store=url, namespace=tenant) as classifier:
            print(f"{tenant} added {await classifier.add_captions(captions, domain='animals')} captions")

    for tenant in CATALOGUES:  # this part could run on another machine
        async with Classifier.open(store=url, namespace=tenant, bank=False) as classifier:
            print(f"{tenant} says {(await classifier.classify(photo)).label}")


def main(url: str, photo: Path) -> None:
    """URL is qdrant+http://localhost:6333/example, or with no server, qdrant+file://example. PHOTO is of a cat or dog.

    A server's key is read from QDRANT_API_KEY.
    """
    anyio.run(share, url, photo)


if __name__ == "__main__":
    typer.run(main)
