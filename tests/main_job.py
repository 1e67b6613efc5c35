"""The main job, as a user of an installed vocabfree does it: `python main_job.py PHOTOS`, from an empty folder.

nox runs it where there is no pytest. PHOTOS is the folder of scikit-image's samples. With `--plain` there must be no
extra, and the caches must be new, in the folder `caches`.
"""

import asyncio
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

import vocabfree
from vocabfree import Caption, Classifier, Example, MissingDependencyError, Segmenter, Tagger

CAT, ROCKET = (Path(sys.argv[1], name) for name in ("chelsea.png", "rocket.jpg"))
IS_PLAIN = "--plain" in sys.argv
CAPTION = Caption(text="a close-up of a tabby cat", label="Chelsea")


def expect(word, *labels):
    assert any(word in label for label in labels), f"expected {word!r} in {labels}"


def command(*arguments, status=0):
    done = subprocess.run([Path(sys.executable).with_name("vocabfree"), *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def results(*arguments):
    return [json.loads(line) for line in command(*arguments, "--json").stdout.splitlines()]


def use_the_commands():
    cat, rocket = results("classify", CAT, ROCKET, "--csv", "labels.csv", "--report", "report.html")
    expect("cat", cat["label"])
    expect("rocket", rocket["label"], *rocket["broader"])
    if IS_PLAIN:
        assert sum(path.lstat().st_size for path in Path("caches").rglob("*")) < 520e6
        expect("[torch]", command("classify", CAT, "--device", "cuda", status=2).stderr)
    expect(cat["label"], Path("labels.csv").read_text(encoding="utf-8"))
    expect("cat", *(tag["label"] for tag in results("tag", CAT)[0]["tags"]))
    [segmented] = results("segment", CAT, "--out", "masks")
    expect("cat", *segmented["labels"])
    assert Image.open(segmented["mask"]).size == Image.open(CAT).size

    if IS_PLAIN:
        expect("cat", *results("detect", CAT, "--yolo", "data", "--polygons")[0]["counts"])
        expect("cat", Path("data/data.yaml").read_text())

    Path("captions.csv").write_text(f"caption,label\n{CAPTION.text},{CAPTION.label}\n")
    add = ("captions", "add", "captions.csv", "--store", "store")
    if IS_PLAIN:  # the commands keep captions only in a store, which takes an extra
        expect("[cpu]", command(*add, status=2).stderr)
    else:
        command(*add)
        expect("Chelsea", results("classify", CAT, "--store", "store")[0]["label"])


async def use_the_sdk():
    async with Classifier.open() as classifier:
        cat, rocket = [item async for item in classifier.stream([CAT, ROCKET])]
        expect("cat", cat.label)
        expect("rocket", rocket.label, *rocket.broader)
        await classifier.add_captions([CAPTION])
        expect("Chelsea", (await classifier.classify(CAT)).label)
        try:
            await classifier.add_captions(["a rocket on its pad"])  # with no label, so that spaCy parses it
            expect("rocket", (await classifier.classify(ROCKET, bank=False)).label)
        except MissingDependencyError as error:
            if not (IS_PLAIN and "[parse]" in str(error)):
                raise
        await classifier.add_examples([Example(image=ROCKET, label="Falcon")])
        expect("Falcon", (await classifier.classify(ROCKET)).label)
    tags = (await Tagger.open(labels=["cat", "bicycle"]).tag(CAT)).tags
    assert [tag.label for tag in tags] == ["cat"], tags
    expect("cat", *(await Segmenter.open().segment(CAT)).labels)


if __name__ == "__main__":
    assert Path(vocabfree.__file__).is_relative_to(sys.prefix), "this is the checkout, and not an installed copy"
    assert not any(map(find_spec, ["torch", "open_clip", "pyarrow"]))
    use_the_commands()
    asyncio.run(use_the_sdk())
