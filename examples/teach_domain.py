"""Teach a domain's own names with a few captions. Nothing is trained, and they count from the next image on."""

from pathlib import Path

import anyio
import typer

from vocabfree import Caption, Classifier

MENU: list[str | Caption] = [
    # With a label, matching images get exactly that label.
    Caption(text="a cup of espresso on a saucer with a spoon", label="No. 1 Espresso"),
    Caption(text="a tall glass of iced coffee with milk", label="No. 2 Iced latte"),
    Caption(text="a slice of chocolate cake on a plate", label="No. 3 Torte"),
    # Without one, names are taken from the text.
    "a basket of cardamom buns on the counter",
]


async def teach(photo: Path) -> None:
    # With store="./cafe", the captions would outlive this process.
    async with Classifier.open() as classifier:
        print("before:", (await classifier.classify(photo)).label)

        await classifier.add_captions(MENU, domain="cafe")
        result = await classifier.classify(photo)
        print("taught:", result.label)
        print("because:", result.evidence[0].text)
        print("menu only:", (await classifier.classify(photo, domains=["cafe"], bank=False)).label)

        await classifier.remove_captions(domain="cafe")
        print("removed:", (await classifier.classify(photo)).label)


def main(photo: Path) -> None:
    """Name PHOTO, best one of a coffee or a cake, before and after teaching a cafe's menu."""
    anyio.run(teach, photo)


if __name__ == "__main__":
    typer.run(main)
