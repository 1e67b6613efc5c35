"""A blocking client for a server or a local folder: opened on demand, with retries, and our errors for its own."""

import json
import math
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from time import monotonic

import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from vocabfree.errors import IncompatibleStoreError, ReadOnlyStoreError, StoreError, VocabfreeError
from vocabfree.runtime.files import is_there
from vocabfree_adapters.qdrant.settings import LOCAL_COLLECTION, Server, Settings

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 10
_PASSING_STATUSES = frozenset({408, 429, 502, 503, 504})
# Qdrant answers 500 when a read times out or a replica fails, and only the text tells that from a lasting fault.
_PASSING_500 = re.compile(rb"retry|timeout|timed out|replica|leader|read operations failed", re.IGNORECASE)
_REMEDIES = {
    401: "Check the API key.",
    403: "Check that the API key may do this.",
    404: "Check the URL, and that the collection was not deleted.",
    507: "Free some space on the server.",
} | dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed: give the server's final address.")


class NotFoundError(StoreError):
    """The server has no such collection."""


class _UnappliedWriteError(Exception):
    """The server logged a write, and gave up waiting for it to take effect."""


class _Client(QdrantClient):
    process: int | None = None

    def __del__(self) -> None:
        # Closing in a forked child would unlock the folder that the parent still writes to.
        if self.process == os.getpid():
            self.close()


class Connection:
    """Every request is idempotent, so any may be sent again."""

    def __init__(self, target: Server | Path, settings: Settings, transport: httpx.BaseTransport | None) -> None:
        self._target, self._settings, self._transport = target, settings, transport
        if isinstance(target, Path):
            self.collection, self.name = LOCAL_COLLECTION, f"The Qdrant folder {target}"
        else:
            self.collection, self.name = target.collection, f"The Qdrant collection {target.collection} at {target.url}"
        self.local = isinstance(target, Path)
        # The local client has no lock of its own.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.local else nullcontext()
        self._lock = threading.Lock()
        self._client: _Client | None = None
        self._users = 0
        self._close_wanted = False

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the client open, and in local mode keep other threads out, for all the requests of one operation."""
        with self._turn:
            with self._lock:
                self._users += 1
            try:
                yield
            finally:
                with self._lock:
                    self._users -= 1
                    if self._close_wanted and not self._users:
                        client, self._client, self._close_wanted = self._client, None, False
                        if client is not None:
                            client.close()

    def close_when_idle(self) -> None:
        self._close_wanted = True

    def is_unmade_folder(self) -> bool:
        """Opening a folder writes to it, so one that is new or someone else's is told from its files."""
        if not isinstance(self._target, Path) or self._client is not None:
            return False
        meta = self._target / "meta.json"
        try:
            entries = self._target.iterdir() if is_there(self._target) else ()
            visible = [entry for entry in entries if not entry.name.startswith(".")]
            if visible == [meta] and not meta.stat().st_size:
                visible.pop().unlink()  # The client was killed while making the folder.
            if not visible:
                return True
            ours = meta.is_file() and set(json.loads(meta.read_bytes())["collections"]) <= {LOCAL_COLLECTION}
        except OSError as error:
            raise StoreError(f"{self.name} cannot be read: {error}") from error
        except (KeyError, TypeError, ValueError):
            ours = False
        if not ours:
            raise IncompatibleStoreError(f"{self.name} holds other data, so it is left alone. Name a new folder.")
        return False

    def read[T](self, request: Callable[[QdrantClient], T]) -> T:
        return self._send(request, writing=False)

    def write(self, request: Callable[[QdrantClient], object], within: float = math.inf) -> None:
        """No attempt starts later than `within` seconds from now."""

        def applied(client: QdrantClient) -> None:
            result = request(client)
            if isinstance(result, models.UpdateResult) and result.status != models.UpdateStatus.COMPLETED:
                raise _UnappliedWriteError("the write was logged but not applied in time")

        self._send(applied, writing=True, deadline=monotonic() + within)

    def _send[T](self, request: Callable[[QdrantClient], T], writing: bool, deadline: float = math.inf) -> T:
        attempt = 0
        while True:
            try:
                return request(self._open())
            except VocabfreeError:
                raise
            except Exception as error:  # Local mode raises whatever SQLite, pickle or NumPy did.
                failure, pause = self._explain(error, writing, attempt + 1), _pause(error, attempt)
            if pause is None or attempt == self._settings.retries or monotonic() + pause > deadline:
                raise failure  # Outside `except`, to chain no error that carries the request and its key.
            time.sleep(pause)
            attempt += 1

    def _open(self) -> QdrantClient:
        with self._lock:
            if self._client is None:
                target = self._target
                self._client = self._open_folder(target) if isinstance(target, Path) else self._open_server(target)
                self._client.process = os.getpid()
            return self._client

    def _open_folder(self, folder: Path) -> _Client:
        try:
            return _Client(path=str(folder), force_disable_check_same_thread=True)
        except RuntimeError as error:
            raise StoreError(
                f"{self.name} is open in another process or another QdrantStore, and local mode allows only one. "
                "Close that one, or share a Qdrant server or a plain folder store."
            ) from error

    def _open_server(self, server: Server) -> _Client:
        return _Client(
            url=server.url,
            port=None,
            headers={"api-key": server.api_key.get_secret_value()} if server.api_key else None,
            timeout=self._settings.timeout,
            check_compatibility=False,
            transport=self._transport,
            # A redirect keeps the key's header, and a proxy would take a loopback request off the machine.
            follow_redirects=False,
            trust_env=not server.loopback,
        )

    def _explain(self, error: Exception, writing: bool, attempts: int) -> StoreError:
        kind: type[StoreError] = StoreError
        remedy = ""
        if isinstance(error, UnexpectedResponse):
            cause = f"HTTP {error.status_code} {error.content.decode(errors='replace')}"
            remedy = _REMEDIES.get(error.status_code or 0, "")
            if error.status_code == 404:
                kind = NotFoundError
            elif error.status_code == 403 and writing:
                kind, remedy = ReadOnlyStoreError, "Use an API key that may write."
        elif isinstance(error, QdrantException):
            cause, remedy = f"HTTP 429 {error}", "Raise the server's rate limit, or retries=."
        else:
            source = error.source if isinstance(error, ResponseHandlingException) else error
            cause = f"{type(source).__name__} {source}"
            if isinstance(source, httpx.TimeoutException):
                remedy = f"Check the server, or raise timeout= from {self._settings.timeout} seconds."
            elif isinstance(source, httpx.TransportError | ValueError) and not self.local:
                remedy = "Check that a Qdrant server answers REST requests there (its usual port is 6333)."
        if isinstance(self._target, Server) and self._target.api_key:
            cause = cause.replace(self._target.api_key.get_secret_value(), "[API key]")
        tries = f" after {attempts} attempts" if attempts > 1 else ""
        action = "written to" if writing else "read"
        return kind(f"{self.name} could not be {action}{tries}: {cause[:400].strip()}. {remedy}".strip())


def _pause(error: Exception, attempt: int) -> float | None:
    """How long to wait before trying again, or None if that would not help."""
    if isinstance(error, ResourceExhaustedResponse):
        return min(max(error.retry_after_s, 0), _LONGEST_PAUSE_SECONDS)
    passing = (
        isinstance(error, _UnappliedWriteError | QdrantException)  # The second is a 429 that asks to wait until a date.
        or (isinstance(error, UnexpectedResponse) and error.status_code in _PASSING_STATUSES)
        or (isinstance(error, UnexpectedResponse) and error.status_code == 500 and _PASSING_500.search(error.content))
        or (isinstance(error, ResponseHandlingException) and isinstance(error.source, httpx.TransportError))
    )
    if not passing:
        return None
    return min(_FIRST_PAUSE_SECONDS * 2.0**attempt, _LONGEST_PAUSE_SECONDS) * random.SystemRandom().uniform(0.5, 1)
