"""Precision and recall of the chosen tags on defaults, for lists unlike COCO's: python benchmarks/tag_choices.py"""

import numpy as np

from tag_sets import prepared, tagged, vectors


def report(title, name, lists, grids=(1,)) -> None:
    """Each list is a tagger of its own."""
    taggers, right, said, true = [prepared(labels) for labels in lists], 0, 0, 0
    for image, each in zip(tagged(name).images, vectors(name, grids), strict=True):
        for tagger in taggers:
            chosen = {tag.label for tag in tagger.tag(each, grids, False, ()).tags}
            right, said = right + len(chosen & set(image.tags)), said + len(chosen)
            true += len(set(tagger.labels) & set(image.tags))
    print(title, f"{100 * right / max(1, said):.0f}", f"{100 * right / true:.0f}", sep=" | ", flush=True)


def lists_of(name, size, most=80):
    present = sorted({tag for image in tagged(name).images for tag in image.tags})
    shuffled = np.random.default_rng(0).permutation(present).tolist()[:most]
    return [shuffled[start : start + size] for start in range(0, len(shuffled), size)]


if __name__ == "__main__":
    print("precision | recall")
    for size, most in ((1, 20), (2, 20), (20, 80), (80, 80)):
        report(f"coco, in lists of {size}", "coco", lists_of("coco", size, most))
    for grids in ((1,), (1, 2, 3)):
        report(f"coco, person alone, grids {grids}", "coco", [["person"]], grids)
    for name in ("imagenet", "oxford_pets", "flowers102", "food101"):
        report(f"{name}, in lists of 20", name, lists_of(name, 20))
    report("oxford_pets, in lists of 1", "oxford_pets", lists_of("oxford_pets", 1, 20))
    report("oxford_pets, in lists of 20, all grids", "oxford_pets", lists_of("oxford_pets", 20), (1, 2, 3))
