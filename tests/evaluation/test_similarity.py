import socket
import sys

import pytest

from vocabfree.errors import MissingDependencyError, ModelError
from vocabfree.evaluation import SentenceSimilarity, similarity


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    lazy = SentenceSimilarity("any model")
    with pytest.raises(MissingDependencyError, match=r"\.\[eval\]"):
        lazy(["cat"], ["dog"])


def test_a_folder_that_holds_no_model(tmp_path):
    pytest.importorskip("sentence_transformers")
    with pytest.raises(ModelError, match=tmp_path.name):
        SentenceSimilarity(str(tmp_path)).load()


def test_a_warm_cache_needs_no_network(monkeypatch):
    pytest.importorskip("sentence_transformers")
    SentenceSimilarity().load()
    similarity._sentence_model.cache_clear()
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(arguments)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket.socket, "send", refuse)
    same, close, far = SentenceSimilarity()(["dog"], ["dog", "puppy", "spreadsheet"])[0]
    assert (same, close) == pytest.approx((1, 0.80), abs=0.01)
    assert far < 0.3
    assert not attempts
