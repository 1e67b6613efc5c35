import os
import stat

import pytest

import processes
from vocabfree import ModelError
from vocabfree.runtime.cache import cache_root, cached_folder

# Writes half, says so, and writes the rest when it is sent a line.
BUILDER = """
import json, sys
from vocabfree.runtime.cache import cached_folder

built = False

def build(folder):
    global built
    (folder / "first").write_text("first")
    print("half", flush=True)
    sys.stdin.readline()
    (folder / "second").write_text("second")
    built = True

print("starting", flush=True)
folder = cached_folder("thing", build)
print(json.dumps([built, (folder / "second").read_text()]))
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path))
    return tmp_path


class Build:
    def __init__(self):
        self.found = []  # what each call was handed

    def __call__(self, folder):
        self.found.append(sorted(path.name for path in folder.iterdir()))
        for name in ("first", "second"):
            (folder / name).write_text(name)


def half_way():
    process = processes.start(BUILDER)
    assert [process.stdout.readline(), process.stdout.readline()] == ["starting\n", "half\n"]
    return process


def test_a_folder_is_built_once():
    build = Build()
    assert cached_folder("a/thing", build) == cached_folder("a/thing", build)
    assert build.found == [[]]


def test_a_killed_build_leaves_nothing_that_is_used(cache):
    with half_way() as process:
        process.kill()
    assert not (cache / "thing").exists()
    build = Build()
    assert (cached_folder("thing", build) / "second").read_text() == "second"
    assert build.found == [[]]


def test_a_second_process_waits_for_the_first_to_build():
    first, second = half_way(), processes.start(BUILDER)
    assert second.stdout.readline() == "starting\n"
    assert processes.finish(first) == [True, "second"]
    assert processes.finish(second) == [False, "second"]


@pytest.mark.parametrize("resume", [False, True])
def test_only_a_resumable_build_is_handed_what_was_left(resume):
    def interrupted(folder):
        (folder / "first").write_text("first")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder("thing", interrupted, resume=resume)
    build = Build()
    os.truncate(cached_folder("thing", build, resume=resume) / "second", 2)
    assert (cached_folder("thing", build, resume=resume) / "second").read_text() == "second"
    assert build.found == [["first"] if resume else []] * 2


@pytest.mark.parametrize("name", ["second", ".sizes"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 3)])
def test_a_damaged_folder_is_built_again(name, damage):
    build = Build()
    damage(cached_folder("thing", build) / name)
    assert (cached_folder("thing", build) / "second").read_text() == "second"
    assert len(build.found) == 2


def test_whoever_can_read_the_folder_can_read_its_files():
    folder = cached_folder("thing", lambda folder: (folder / "weights").touch(mode=0o600))
    assert stat.S_IMODE((folder / "weights").stat().st_mode) == folder.stat().st_mode & 0o666


def test_a_cache_that_cannot_be_written_names_the_remedy(cache):
    (cache / "file").touch()
    with pytest.raises(ModelError, match="VOCABFREE_CACHE"):
        cached_folder("file/thing", Build())


def test_the_cache_may_be_given_from_home(cache, monkeypatch):
    monkeypatch.setenv("VOCABFREE_CACHE", "~/models")
    monkeypatch.setenv("HOME", str(cache))
    assert cache_root() == cache / "models"
