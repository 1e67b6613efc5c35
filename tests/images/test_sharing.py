import io
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import processes
from images.pictures import distance, pixels, saved, scene
from vocabfree.errors import ImageError
from vocabfree.images.decode import decode
from vocabfree.images.sharing import budget

SHARE = 96 * 64 * 16


@pytest.mark.parametrize(("capacity", "at_once"), [(1, 1), (2 * SHARE, 2)])
def test_the_budget_bounds_concurrent_decodes(monkeypatch, capacity, at_once):
    monkeypatch.setattr(budget, "capacity", capacity)
    data = saved(scene(), "PNG")
    together = threading.Barrier(at_once, timeout=30)
    inside = []

    def count_company(picture):
        inside.append(None)
        together.wait()
        time.sleep(0.01)
        company = len(inside)
        inside.pop()
        return company

    with ThreadPoolExecutor(6) as pool:
        counts = list(pool.map(lambda _: decode(data, count_company, None).value, range(12)))
    assert max(counts) == at_once


def test_a_failure_returns_its_share(monkeypatch):
    monkeypatch.setattr(budget, "capacity", 1)
    data = saved(scene(), "PNG")
    with pytest.raises(ImageError):
        pixels(data[:100])
    with pytest.raises(ZeroDivisionError):
        decode(data, lambda picture: 1 / 0, None)
    assert distance(pixels(data), scene()) == 0


@pytest.mark.parametrize("wrap", [lambda file: file, Image.open])
def test_one_object_can_go_to_many_threads(wrap):
    picture = scene(600, 400)
    source = wrap(io.BytesIO(saved(picture, "PNG")))
    with ThreadPoolExecutor(8) as pool:
        assert [distance(result, picture) for result in pool.map(pixels, [source] * 8)] == [0] * 8


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_decodes():
    """In a new process, because a fork crashes in one that has run Ray."""
    code = """
        import multiprocessing
        from images.pictures import pixels, scene
        from vocabfree.images.sharing import budget, lock_for

        picture = scene()
        with lock_for(picture), budget.reserve(budget.capacity):
            child = multiprocessing.get_context("fork").Process(target=pixels, args=[picture])
            child.start()
        child.join(30)
        child.kill()
        print(child.exitcode)
    """
    assert processes.run(code) == 0
