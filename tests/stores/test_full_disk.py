"""Remembering is a side effect: an image is named even where nothing can be written."""

import os

import pytest

from photos import CAT, COFFEE
from processes import run


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
def test_a_store_on_a_full_disk_still_answers(tmp_path):
    code = """
        import anyio, json, resource, sys
        from vocabfree import Classifier
        store, cat, coffee = sys.argv[1:]

        async def main():
            async with Classifier.open(store=store) as classifier:
                await classifier.memory.correct(cat, "Chelsea")
            answers = []
            for room in (40_000, 0):
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
                async with Classifier.open(store=store) as classifier:
                    labels = [(await classifier.classify(photo)).label for photo in (cat, coffee)]
                    answers.append([labels, [each.kind async for each in classifier.memory.entries()]])
            print(json.dumps([answers, (await Classifier.open().classify(coffee)).label]))

        anyio.run(main)
    """
    answers, coffee = run(code, tmp_path, CAT, COFFEE)
    assert answers == [[["Chelsea", coffee], ["corrections"]]] * 2
