"""A fork while another thread is at work leaves the child no lock that it cannot take."""

import os
import textwrap

import pytest

from processes import run

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# `work(pause)` calls `pause` where a lock may be held. The child does the same work, and prints its result.
FORK_DURING_WORK = """
import json, os, signal, threading, time
inside = threading.Event()
threading.Thread(target=work, args=[lambda: (inside.set(), time.sleep(0.5))]).start()
inside.wait()
if os.fork() == 0:
    signal.alarm(60)
    print(json.dumps(work(lambda: None)), flush=True)
    os._exit(0)
assert os.wait()[1] == 0
"""


def in_child(setup):
    return run(textwrap.dedent(setup) + FORK_DURING_WORK)


def test_the_language_model(spacy_model):
    setup = """
        from vocabfree.captions import language
        language.tag(["a cat"])
        def work(pause):
            def texts():
                pause()
                yield "two dogs"
            return [token.tag_ for token in language.tag(texts())[0]]
    """
    assert in_child(setup) == ["CD", "NNS"]


def test_an_in_memory_store_is_inherited_whole():
    setup = """
        import anyio, threading
        from vocabfree.stores.in_memory import InMemoryStore
        from vocabfree.stores.protocol import Record, Partition, VectorSpace, record_id
        store, partition = InMemoryStore(), Partition("", "pins")
        anyio.run(store.bind, VectorSpace("test", 8, "Test"))
        def work(pause):
            class Slow(list):
                def __iter__(self):
                    pause()
                    return super().__iter__()
            anyio.run(store.put, partition, Slow([Record(record_id(threading.current_thread().name))]))
            return anyio.run(store.counts, partition)
    """
    assert in_child(setup) == {"": 2}
