import numpy as np
from PIL import Image

from vocabfree import Candidate, Classification, Evidence, Failure, ImageError, Region, Segmentation, Tag, Tagging
from vocabfree.pipeline.cards import Card, Line, data_url
from vocabfree.pipeline.drawing import area_line
from vocabfree.pipeline.results import Result
from vocabfree.pipeline.shapes import Area

MARKUP = "</script><img src=x onerror=alert(1)><!-- \"'&amp;"


def classification(label="cat", source=None, text="a cat asleep", score=0.9):
    return Classification(
        source=source,
        label=label,
        score=score,
        confident=score > 0.5,
        candidates=[Candidate(label=label, score=score), Candidate(label="lynx", score=0.05)],
        broader=["animal"],
        evidence=[Evidence(text=text, similarity=0.12, domain=text)],
    )


def tagging(*labels, source=None):
    scores = dict.fromkeys(labels, 0.8) | {"boat": 0.1}
    return Tagging(source=source, tags=[Tag(label=label, score=0.8) for label in labels], scores=scores)


def segmentation(label="sky", source=None):
    region = Region(label=label, index=0, score=0.7, area=1200, box=(0, 0, 40, 30))
    return Segmentation(source=source, labels=[label], regions=[region], mask=np.zeros((30, 40), np.uint8))


class TwoEggs(Result):
    def card(self):
        lines = [area_line(Area("egg", box=(left, 0.2, left + 0.3, 0.6)), 0.8) for left in (0.1, 0.6)]
        return Card([Line("egg")], {"Objects": lines}, {"objects": "egg; egg", "counts": "egg (2)"})

    def thumbnail(self, side, image=None):
        return data_url(Image.new("RGB", (90, 60)), side)


def failure(source="broken.jpg"):
    return Failure(source=source, error=ImageError(f"Cannot read '{source}'."))
