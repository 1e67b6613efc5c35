"""Label a folder or a Parquet set on Ray: on the cluster at RAY_ADDRESS, or else on this machine's cores."""

from pathlib import Path

import typer

from vocabfree_adapters.ray import add_captions, classify


def main(
    photos: str, out: Path, captions: Path | None = None, store: str | None = None, workers: int | None = None
) -> None:
    """Write a row for each image of PHOTOS to Parquet files in OUT, a new folder.

    With --captions, a file or a folder of them is first added to --store, such as a Qdrant URL.
    """
    if out.exists():
        raise typer.BadParameter(f"{out} exists, and a second run would double its rows.")
    if captions:
        print(f"Read {add_captions(captions, store, workers=workers):,} captions.")
    classify(photos, store=store, workers=workers).write_parquet(str(out.absolute()))
    print(f"The labels are in {out}.")


if __name__ == "__main__":
    typer.run(main)
