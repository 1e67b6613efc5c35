"""Draw the README's picture from real results: python docs/picture.py"""

from pathlib import Path

import anyio
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vocabfree import Classifier, Detector, Segmenter, Tagger
from vocabfree.cli.classify import sample_photos

PHOTOS = [path for path in sample_photos() if path.stem in ("astronaut", "chelsea", "coffee")]
WIDTH, HEIGHT, GAP = 440, 340, 12


async def main() -> None:
    sheet = Image.new("RGB", (len(PHOTOS) * (WIDTH + GAP) + GAP, 2 * HEIGHT + 124), "white")
    for place, photo in enumerate(PHOTOS):
        named, tagged = await Classifier.open().classify(photo), await Tagger.open().tag(photo)
        overlay, left = (await Segmenter.open().segment(photo)).overlay(), GAP + place * (WIDTH + GAP)
        sheet.paste(ImageOps.contain(overlay, (WIDTH, HEIGHT)), (left, 76))
        lines = (
            f"classify: {named.label} ({named.score:.2f})\ntag: {', '.join(t.label for t in tagged.tags[:4])}\nsegment:"
        )
        ImageDraw.Draw(sheet).text((left, GAP), lines, "black", ImageFont.load_default(16))
        ImageDraw.Draw(sheet).text((left, HEIGHT + 84), "detect:", "black", ImageFont.load_default(16))
        objects = (await Detector.open().detect(photo)).overlay()
        sheet.paste(ImageOps.contain(objects, (WIDTH, HEIGHT)), (left, HEIGHT + 110))
    sheet.save(Path(__file__).with_suffix(".jpg"), quality=88)


if __name__ == "__main__":
    anyio.run(main)
