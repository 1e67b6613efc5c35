import importlib
import os
import sys
import time

import pytest

import processes
from vocabfree import ModelError
from vocabfree.runtime.child import Child, in_child


@pytest.fixture
def child():
    yield (child := Child(hidden="wave"))
    child.close()


def test_one_process_answers_every_call_whatever_it_prints_or_raises(child):
    pid = child.call(os.getpid)
    assert child.call(print, "noise") is None
    with pytest.raises(FileNotFoundError):
        child.call(os.stat, "no such file")
    with pytest.raises(ImportError):
        child.call(importlib.import_module, "wave")
    assert child.call(os.getpid) == pid != os.getpid()


def test_a_child_that_dies_is_an_error_and_is_replaced(child):
    with pytest.raises(ModelError, match="free memory"):
        child.call(os._exit, 1)
    assert child.call(abs, -2) == 2


def test_a_frozen_program_does_the_work_itself(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/opt/shop/shop")
    assert in_child(os.getpid) == os.getpid()


def test_a_busy_child_ends_when_its_parent_is_killed():
    code = """
        import os, time
        from vocabfree.runtime.child import Child

        child = Child()
        print(child.call(os.getpid), flush=True)
        child.call(time.sleep, 600)
    """
    with processes.start(code) as parent:
        assert int(parent.stdout.readline()) != parent.pid
        time.sleep(0.1)
        parent.kill()
        assert parent.communicate(timeout=30) == ("", "")  # which waits until both have closed standard error
