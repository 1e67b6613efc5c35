"""Fetching a model, from a mock of the Hugging Face hub on loopback."""

import hashlib
import os
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import processes
from vocabfree.models.checkpoint import locate

LOCATE = """
import json, time
from vocabfree import ModelError
from vocabfree.models.checkpoint import locate

time.sleep = lambda seconds: None  # the client's pauses between tries
try:
    print(json.dumps(locate("someone/tiny").identity))
except ModelError as error:
    print(json.dumps(str(error)))
"""


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub = self.server
        path = hub.folder / self.path.rpartition("/")[2]
        if self.path.startswith("/someone/tiny/resolve/"):
            hub.agents.append(self.headers["User-Agent"])
        body = path.read_bytes() if path.is_file() else b""
        self.send_response(hub.status if body else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command == "GET":
            stalls = hub.stalls and path.suffix == ".safetensors"
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2] if stalls else body)
                if stalls:
                    hub.stalled.set()
                    self.rfile.read()  # until the client is gone

    do_GET = do_HEAD = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_model, tmp_path, empty_cache):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.folder, hub.status, hub.agents, hub.stalls, hub.stalled = (
            tiny_model("siglip"),
            200,
            [],
            False,
            threading.Event(),
        )
        hub.identity = locate(str(hub.folder)).identity
        environment = {"HF_HOME": tmp_path / "hub", "HF_HUB_CACHE": None, "HF_HUB_OFFLINE": None, "HF_TOKEN": None}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        hub.client = lambda **more: processes.start(LOCATE, **environment | more)
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        yield hub
        hub.shutdown()


def test_two_processes_fetch_at_once_and_a_third_needs_no_hub(hub, tmp_path):
    assert list(map(processes.finish, [hub.client(), hub.client()])) == [hub.identity] * 2
    assert set(hub.agents) == {"vocabfree"}
    assert any((tmp_path / "hub").rglob("tokenizer.json"))
    hub.agents.clear()
    assert processes.finish(hub.client()) == hub.identity
    assert hub.agents == []


def test_an_interrupted_download_and_truncated_files_are_fetched_again(hub, tmp_path):
    hub.stalls = True
    with hub.client() as process:
        assert hub.stalled.wait(60)
        process.kill()
    hub.stalls = False
    assert processes.finish(hub.client()) == hub.identity
    for path in (tmp_path / "hub").rglob("open_clip_*"):
        os.truncate(path, 100)
    assert processes.finish(hub.client()) == hub.identity


@pytest.mark.parametrize("offline", ["0", "1"])
def test_a_hub_that_is_down_or_forbidden_gives_a_clear_error(hub, offline):
    hub.status = 502
    assert processes.finish(hub.client(HF_HUB_OFFLINE=offline)).startswith("Cannot fetch someone/tiny")
    assert bool(hub.agents) == (offline == "0")
