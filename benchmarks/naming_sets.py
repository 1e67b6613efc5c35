"""The labelled samples that the naming benchmarks share."""

from pathlib import Path

from vocabfree.evaluation import LabelledImage, read_classification

FOLDER = Path(__file__).parents[2] / "shared/data/classification"
SEVEN = ("caltech101", "dtd", "eurosat", "flowers102", "food101", "oxford_pets", "stanford_cars")
HELD_OUT = ("grocery", "konkle_objects", "neu_steel_defects", "rsscn7_aerial", "sports100")  # from the profiles' fit
WILD = ("birds525", "flickr_logos27", "pacs_painting", *HELD_OUT)


def images(name: str) -> tuple[LabelledImage, ...]:
    return read_classification(FOLDER / name)
