"""Fetching one tower of the default model by range, from a mock of the hub that holds a small checkpoint."""

import hashlib
import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import close_session, constants
from safetensors.numpy import load_file, save

from vocabfree import ModelError
from vocabfree.models import towers
from vocabfree.models.checkpoint import DEFAULT, DEFAULT_REVISION, WEIGHTS_FILE

TENSORS = {name: np.random.default_rng(seed).random(100_000, np.float32) for seed, name in enumerate("abcd")}
WHOLE = save(TENSORS)
BODY = len(WHOLE) - 1_600_000
PATH = f"/{DEFAULT.name}/resolve/{DEFAULT_REVISION}/{WEIGHTS_FILE}"


def span(start, stop):
    return towers.Span("image tower", start, stop, hashlib.sha256(WHOLE[start:stop]).hexdigest())


TOWER = span(BODY + 400_000, BODY + 1_200_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, self.headers))
        if hub.redirect and self.path == PATH:
            return self.answer(302, b"", Location=hub.redirect)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        if first and hub.allowance == 0:
            return self.answer(403, b"")
        body = hub.file[first : last + 1] if hub.serves_ranges else hub.file
        return self.answer(206 if hub.serves_ranges else 200, body, is_limited=first > 0)

    def answer(self, status, body, is_limited=False, **headers):
        hub = self.server
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if is_limited:
            body = body[: min(hub.allowance, hub.breaks_after)]
            hub.allowance -= len(body)
            hub.sent += len(body)
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def use_endpoint(monkeypatch, endpoint):
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        vars(hub).update(file=WHOLE, serves_ranges=True, redirect=None, requests=[], sent=0)
        hub.allowance = hub.breaks_after = 10**9  # bytes of the tower: in all, and on one connection
        use_endpoint(monkeypatch, f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(towers, "HEADER", span(0, BODY))
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        close_session()  # the client reads the proxy's variables when it is made
        yield hub
        close_session()
        hub.shutdown()


@pytest.fixture
def download(tmp_path):
    return tmp_path / "tower.download"


def fetch(download):
    """The names in the file, whose tensors must be right."""
    with towers.tower_weights(DEFAULT, TOWER, download) as path:
        tensors = load_file(path)
    assert all((tensor == TENSORS[name]).all() for name, tensor in tensors.items())
    assert not download.exists()
    return "".join(sorted(tensors))


def interrupt(hub, download):
    hub.allowance = 300_000
    with pytest.raises(ModelError, match="Cannot fetch"):
        fetch(download)
    hub.allowance = 10**9


def test_only_the_tower_is_fetched_with_the_token_and_no_report(hub, download, caplog):
    assert (fetch(download), hub.sent) == ("bc", TOWER.size)
    sent = {(path, headers["User-Agent"], headers["Authorization"]) for path, headers in hub.requests}
    assert sent == {(PATH, "vocabfree", "Bearer hf_test")}
    assert "1 MB to go" in caplog.text


def test_a_redirect_keeps_the_range_and_drops_the_token(hub, download):
    hub.redirect = f"http://localhost:{hub.server_port}/cdn"
    assert (fetch(download), hub.sent) == ("bc", TOWER.size)
    assert {headers["Authorization"] for path, headers in hub.requests if path == "/cdn"} == {None}


def test_a_proxy_is_used(hub, download, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("no_proxy", "nothing")
    assert fetch(download) == "bc"
    assert hub.requests[0][0] == f"http://127.0.0.1:{hub.server_port}{PATH}"  # only a proxy is given the host


def test_a_connection_that_keeps_breaking_fetches_no_byte_twice(hub, download):
    hub.breaks_after = 90_000
    assert (fetch(download), hub.sent) == ("bc", TOWER.size)


def test_a_later_call_resumes(hub, download):
    interrupt(hub, download)
    assert (fetch(download), hub.sent) == ("bc", TOWER.size)


def test_a_mirror_may_ignore_ranges(hub, download):
    interrupt(hub, download)
    hub.serves_ranges = False
    assert fetch(download) == "bc"


@pytest.mark.parametrize("size", [3, 200_000, 2_000_000])
def test_what_a_crash_damaged_is_fetched_again(hub, download, size):
    interrupt(hub, download)
    os.truncate(download, min(size, 1000))
    os.truncate(download, size)
    assert fetch(download) == "bc"


@pytest.mark.parametrize("place", [20, TOWER.stop - 1])
def test_other_bytes_than_the_pinned_are_refused(hub, download, place):
    hub.file = WHOLE[:place] + bytes([WHOLE[place] ^ 1]) + WHOLE[place + 1 :]
    with pytest.raises(ModelError, match="SHA-256 differs"):
        fetch(download)
    assert not download.exists()


def test_a_file_that_is_cut_short_is_an_error(hub, download):
    hub.file = WHOLE[: TOWER.stop - 5]
    with pytest.raises(ModelError, match="cut short"):
        fetch(download)


def test_offline_nothing_is_requested(hub, download, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"offline.*vocabfree prepare"):
        fetch(download)
    assert hub.requests == []


@pytest.mark.parametrize("commit", [DEFAULT_REVISION, "a" * 40])
def test_a_cached_checkpoint_is_used_while_it_is_sound(hub, download, tmp_path, commit):
    repository = tmp_path / "hub" / f"models--{DEFAULT.name.replace('/', '--')}"
    cached = repository / "snapshots" / commit / WEIGHTS_FILE
    for path, content in [(cached, WHOLE), (repository / "refs/main", commit.encode())]:
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    assert (fetch(download), hub.requests) == ("abcd", [])
    cached.write_bytes(WHOLE[:BODY] + bytes(1_600_000))
    assert fetch(download) == "bc"
