import contextlib
import hashlib
import io
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from vocabfree.captions import language
from vocabfree.errors import MissingDependencyError

FOLDER = f"{language.MODEL}/{language.RELEASE}"


def wheel(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """A loopback server that stands in for the release, on a machine without the model."""
    state = SimpleNamespace(body=b"", status=200, pause=0.0, missing_bytes=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.missing_bytes))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for piece in [bytes([byte]) for byte in state.body] if state.pause else [state.body]:
                    time.sleep(state.pause)
                    self.wfile.write(piece)

        def log_message(self, *args):
            pass

    def release(body):
        state.body = body
        monkeypatch.setattr(language, "SHA256", hashlib.sha256(body).hexdigest())

    state.release = release
    release(wheel({f"{FOLDER}/meta.json": "{}", f"{language.MODEL}/__init__.py": ""}))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("VOCABFREE_SPACY_URL", f"http://me:secret@127.0.0.1:{server.server_port}/model.whl")
        monkeypatch.setenv("VOCABFREE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setattr(language, "find_spec", lambda name: None)
        yield state
        server.shutdown()


def test_an_installed_model_is_used(spacy_model, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert language.find_model() == "en_core_web_sm"


def test_the_model_is_fetched_once_and_then_works_offline(mirror, monkeypatch, tmp_path):
    folder = language.find_model()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert language.find_model() == folder
    assert (folder / "meta.json").read_text() == "{}"
    assert mirror.requests == 1
    assert not list(tmp_path.rglob("*.py"))


def test_the_fetched_model_tags(spacy_model, mirror):
    files = [path for path in (spacy_model / language.RELEASE).rglob("*") if path.is_file()]
    mirror.release(wheel({path.relative_to(spacy_model.parent).as_posix(): path.read_bytes() for path in files}))
    assert [token.tag_ for token in language._language.__wrapped__()("two dogs")] == ["CD", "NNS"]
    assert mirror.requests == 1


@pytest.mark.parametrize(
    ("server", "limits", "message"),
    [
        ({"status": 404}, {}, "status 404"),
        ({"body": b"<html>"}, {}, "SHA-256 differs"),
        ({"missing_bytes": 9}, {}, "failed"),
        ({}, {"MAX_BYTES": 10}, "larger than 10 bytes"),
        ({"pause": 0.02}, {"MAX_SECONDS": 0.1}, "took more than"),
        ({"pause": 1.0, "body": b"x"}, {"MAX_SILENCE_SECONDS": 0.1}, "failed"),
    ],
)
def test_a_failed_fetch_gives_the_command_and_caches_nothing(mirror, monkeypatch, tmp_path, server, limits, message):
    vars(mirror).update(server)
    for name, value in limits.items():
        monkeypatch.setattr(language, name, value)
    with pytest.raises(
        MissingDependencyError, match=rf"{message}.*python\S* -m spacy download en_core_web_sm$"
    ) as error:
        language.find_model()
    assert "secret" not in str(error.value)
    assert not (tmp_path / "spacy" / language.RELEASE).exists()


def test_offline_nothing_is_requested(mirror, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "true")
    with pytest.raises(MissingDependencyError, match="HF_HUB_OFFLINE"):
        language.find_model()
    assert mirror.requests == 0
