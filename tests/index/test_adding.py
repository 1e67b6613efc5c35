import io
import os
import shutil
from pathlib import Path

import anyio
import numpy as np
import pytest
from PIL import Image

import processes
from stand_in import picture
from vocabfree import ImageIndex, ImageNotFoundError, SettingsError

pytestmark = pytest.mark.anyio


def counts(report):
    return {name: count for name, count in dict(report).items() if count}


def png(number):
    file = io.BytesIO()
    Image.fromarray(picture(number)).save(file, "PNG")
    return file.getvalue()


async def names(index, root):
    return [Path(each).relative_to(root).as_posix() for each in await index.sources()]


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_only_what_is_new_or_changed_is_encoded(index, encoder, photos, monkeypatch):
    told = []
    assert counts(await index.add(photos, on_progress=told.append)) == {"added": 6}
    before = (photos / "a/0.png").stat()
    (photos / "a/0.png").write_bytes(png(10))
    os.utime(photos / "a/0.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    os.utime(photos / "a/1.png", (1, 1))
    (photos / "new.png").write_bytes(png(11))
    shutil.copy(photos / "a/2.png", photos / "copy.png")
    assert counts(await index.add([photos, photos / "a"])) == {"added": 2, "updated": 1, "unchanged": 5}
    assert (sum(told), sum(encoder.batches)) == (6, 8)
    assert [hit.source for hit in await index.search(image=png(10))] == [str(photos / "a/0.png")]
    assert await index.search(image=png(0)) == []

    monkeypatch.setattr("vocabfree.index.adding.content_digest", None)  # no file is read
    monkeypatch.chdir(photos)
    assert counts(await index.add(".")) == {"unchanged": 8}


async def test_a_moved_file_keeps_its_vector_and_its_last_label(index, encoder, photos):
    shutil.copy(photos / "a/0.png", photos / "a/0 again.png")
    await index.add(photos)
    assert len([each async for each in index.labels(changed=True)]) == 7
    encoder.batches.clear()
    (photos / "a/0.png").rename(photos / "ab/zero.png")
    (photos / "a/deep").rename(photos / "deeper")
    assert counts(await index.add(photos)) == {"moved": 3, "unchanged": 4}
    renamed = photos.rename(photos.with_name("pictures"))
    assert counts(await index.add(renamed)) == {"moved": 7}
    expected = ["a/0 again.png", "a/1.png", "a/2.png", "ab/5.png", "ab/zero.png", "deeper/3.png", "deeper/4.png"]
    assert (await names(index, renamed), encoder.batches) == (expected, [])
    assert [each async for each in index.labels(changed=True)] == []


async def test_no_move_is_lost_to_a_write_that_is_under_way(index, photos, monkeypatch):
    monkeypatch.setattr("vocabfree.index.adding._WRITTEN_AT_ONCE", 1)
    for number in range(10, 60):
        (photos / f"{number}.png").write_bytes(png(number))
    await index.add(photos)
    for number in range(10, 60):
        (photos / f"{number}.png").rename(photos / f"{number} moved.png")
        (photos / f"{number} new.png").write_bytes(png(100 + number))
    assert counts(await index.add(photos)) == {"added": 50, "moved": 50, "unchanged": 6}
    assert set(await index.sources()) == set(map(str, photos.rglob("*.png")))


async def test_two_files_may_swap_their_names(index, photos):
    await index.add(photos)
    (photos / "a/0.png").write_bytes(png(1))
    (photos / "a/1.png").write_bytes(png(0))
    assert counts(await index.add(photos)) == {"updated": 2, "unchanged": 4}
    assert [hit.source for hit in await index.search(image=png(0))] == [str(photos / "a/1.png")]


async def test_a_bad_image_fails_alone_and_costs_no_entry(index, photos):
    await index.add(photos)
    (photos / "a/1.png").write_text("damaged")
    report = await index.add([photos, photos / "missing.png", ("empty", b""), ("fine", png(9))])
    assert [(each.source, each.index) for each in report.failures] == [
        (str(photos / "a/1.png"), 1),
        (str(photos / "missing.png"), 6),
        ("empty", 7),
    ]
    assert isinstance(report.failures[1].error, ImageNotFoundError)
    assert (report.added, report.unchanged, await index.count()) == (1, 5, 7)


async def test_an_applications_images_go_under_its_ids(index, encoder, photos, tmp_path):
    images = {"sku/1": png(1), "sku/2": io.BytesIO(png(2)), "three": picture(3), "four": photos / "a/deep/4.png"}
    assert counts(await index.add(images)) == {"added": 4}
    assert counts(await index.add(images | {"three": png(7), "again": png(1)})) == {
        "added": 1,
        "updated": 1,
        "unchanged": 3,
    }
    assert sum(encoder.batches) == 5
    assert [hit.source for hit in await index.search(image=png(1), within="sku")] == ["sku/1"]
    assert (await index.prune()).removed == ()
    assert await index.remove(["sku/1", "three", "unknown"]) == 2
    assert await index.sources() == ["again", "four", "sku/2"]
    assert not any(b"4.png" in path.read_bytes() for path in (tmp_path / "store").glob("*.sqlite*"))


async def test_a_generator_may_refill_its_array(index):
    def frames():
        frame = np.empty((8, 8, 3), np.uint8)
        for number in range(20):
            frame[:] = picture(number)
            yield f"frame {number}", frame

    await index.add(frames())
    for number in (0, 7, 19):
        assert [hit.source for hit in await index.search(image=picture(number))] == [f"frame {number}"]


async def test_a_slow_sources_images_are_stored_while_it_waits_and_survive_its_error(index):
    stored = anyio.Event()

    async def uploads():
        yield "first", png(1)
        await stored.wait()
        yield "second", png(2)
        raise ConnectionError

    with anyio.fail_after(20), pytest.raises(ConnectionError):
        await index.add(uploads(), on_progress=lambda _: stored.set())
    assert await index.sources() == ["first", "second"]


@pytest.mark.parametrize(
    "images", [png(1), [png(1)], picture(1), {1: png(1)}, {" ": png(1)}, {"x" * 1001: b""}, [("a", b""), ("a", b"")], 5]
)
async def test_an_image_without_one_good_id_is_refused(index, images):
    with pytest.raises(SettingsError, match=r"\bid\b"):
        await index.add(images)


async def test_files_that_are_gone_are_pruned(index, photos, tmp_path):
    await index.add(photos)
    [each async for each in index.labels()]
    shutil.rmtree(photos / "a/deep")
    gone = (str(photos / "a/deep/3.png"), str(photos / "a/deep/4.png"))
    assert ((await index.prune(dry_run=True)).removed, await index.count()) == (gone, 6)
    assert (dict(await index.prune()), await index.count()) == ({"removed": gone, "unreachable": ()}, 4)
    assert await index.remove(photos / "a") == 3
    assert await names(index, photos) == ["ab/5.png"]
    assert await index.remove(photos) == 1
    assert [each.kind for each in await index._store.shelves()] == ["revisions"]


@pytest.mark.parametrize("left", ["nothing", "an empty folder", "another disk"])
async def test_an_unmounted_disk_empties_nothing(index, photos, left):
    await index.add(photos)
    away = photos.rename(photos.with_name("away"))
    if left != "nothing":
        photos.mkdir()
    if left == "another disk":
        (photos / "other.png").write_bytes(png(20))
    assert dict(await index.prune()) == {"removed": (), "unreachable": (str(photos),)}
    shutil.rmtree(photos, ignore_errors=True)
    away.rename(photos)
    assert counts(await index.add(photos)) == {"unchanged": 6}


async def test_a_disk_inside_the_folder_is_neither_pruned_nor_taken_to_have_moved(index, photos, monkeypatch):
    mounts, is_mount = {str(photos / "ab")}, os.path.ismount
    monkeypatch.setattr(os.path, "ismount", lambda path: str(path) in mounts or is_mount(path))
    await index.add(photos)
    mounts.clear()
    (photos / "ab/5.png").unlink()
    (photos / "backup.png").write_bytes(png(5))
    assert counts(await index.add(photos)) == {"added": 1, "unchanged": 5}
    assert dict(await index.prune()) == {"removed": (), "unreachable": (str(photos / "ab"),)}


@pytest.mark.skipif(os.name != "posix", reason="needs links and any bytes in names")
async def test_links_and_odd_names(index, photos, tmp_path):
    odd = photos / os.fsdecode(b"caf\xe9")
    (photos / "ab").rename(tmp_path / "outside")
    odd.symlink_to(tmp_path / "outside")
    (tmp_path / "link").symlink_to(photos)
    assert counts(await index.add([photos, tmp_path / "link"])) == {"added": 6}
    assert await index.sources(within=odd) == [str(odd / "5.png")]
    assert await index.count(within=tmp_path / "link/a") == 5
    shutil.rmtree(tmp_path / "outside")
    assert dict(await index.prune()) == {"removed": (), "unreachable": (str(odd),)}


async def test_nothing_crosses_a_namespace(index, encoder, photos, tmp_path):
    await index.add(photos)
    other = ImageIndex.open(store=tmp_path / "store", model=encoder.name, namespace="other")
    assert (await other.search(image=png(0)), await other.remove(photos), list(other.labels())) == ([], 0, [])
    encoder.batches.clear()
    (photos / "a/0.png").rename(photos / "zero.png")
    assert counts(await other.add(photos / "zero.png")) == {"added": 1}
    assert (encoder.batches, await index.count()) == ([1], 6)


@pytest.mark.skipif(os.name != "posix", reason="needs kill -9")
def test_kills_lose_nothing_that_was_acknowledged():
    script = Path(__file__).parents[2] / "benchmarks/index_kills.py"
    found = processes.run(
        "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])", script, "--kills=3"
    )
    assert found["acknowledged"] > 0
    assert (found["kills"], found["lost"], found["wrong_at_the_end"]) == (3, 0, 0)
