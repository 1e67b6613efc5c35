"""Servers, checks and settings for the tests that use real sockets and processes."""

import ipaddress
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil

from stores.mock_qdrant import MockQdrant


@contextmanager
def qdrant_server(after_request=lambda route, body: None):
    """The mock Qdrant behind a real port, so that other processes can reach it. Yields its store URL."""
    mock = MockQdrant()

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = httpx.Request(self.command, f"http://127.0.0.1{self.path}", content=body)
            response = mock.handle(request)
            after_request(mock.route(request), body)
            with suppress(ConnectionError):  # the client may have been killed
                self.send_response(response.status_code)
                self.end_headers()
                self.wfile.write(response.content)

        do_GET = do_PUT = do_POST = answer

        def log_message(self, *_):
            pass

    with closing(mock), ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"qdrant+http://127.0.0.1:{server.server_port}/things"
        finally:
            server.shutdown()


def keep_bytecode(monkeypatch, tmp_path_factory):
    """The test environment is not byte-compiled, so each of Ray's many processes would compile Ray anew."""
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(folder := tmp_path_factory.getbasetemp() / "bytecode"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    if not folder.exists():
        subprocess.run([sys.executable, "-c", "import vocabfree_adapters.ray"], check=True)


def listeners(pid):
    """The addresses that a process and its descendants listen on."""
    found = set()
    with suppress(psutil.NoSuchProcess):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                found |= {each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
    return found


def is_loopback(address):
    ip = ipaddress.ip_address(address.ip)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback
