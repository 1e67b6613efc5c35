"""A child process, for work that would hold Python's lock, and so the event loop, for longer than a moment.

`multiprocessing` will not do: it imports the user's main script again, and its own workers may have no children.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from vocabfree.errors import ModelError
from vocabfree.runtime.process import once_per_process

_START = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
sys.path[:] = sys.argv[2:]
from {__name__} import serve
serve()
"""


class Child:
    """It starts at the first call, and ends at `close` or with its parent. Calls take turns."""

    def __init__(self, hidden: str = "") -> None:
        self._hidden = hidden  # a module that the child must not import
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def call[R](self, function: Callable[..., R], *arguments: object) -> R:
        """The function goes by its name, and its arguments, result and error are pickled."""
        if "python" not in Path(sys.executable or "").name.lower():  # frozen or embedded: there is none to start
            return function(*arguments)
        request = pickle.dumps((function, arguments))
        with self._turn:
            try:
                result, error = self._ask(request)
            except BaseException as failure:
                self.close()  # or the next call would get this one's answer
                if isinstance(failure, OSError | EOFError | pickle.UnpicklingError):
                    raise ModelError(
                        f"The process that runs {function.__name__} failed ({failure!r}). Check the free memory."
                    ) from failure
                raise
        if error:
            raise error
        answer: R = result
        return answer

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _ask(self, request: bytes) -> Any:
        if self._process is None or self._process.poll() is not None:
            self.close()
            command = [sys.executable, "-P", "-c", _START, self._hidden, *map(str, sys.path)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        requests, answers = self._process.stdin, self._process.stdout
        assert requests
        assert answers
        requests.write(request)
        requests.flush()
        return pickle.load(answers)


def in_child[R](function: Callable[..., R], *arguments: object) -> R:
    """One call in a process of its own, which also gives back all the memory that it took."""
    child = Child()
    try:
        return child.call(function, *arguments)
    finally:
        child.close()


@once_per_process
def lasting_child(hidden: str) -> Child:
    """For work that is slow to load. A fork gets its own, and leaves its parent's running."""
    child, owner = Child(hidden), os.getpid()
    atexit.register(lambda: child.close() if os.getpid() == owner else None)
    return child


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the answers
    requests: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        except EOFError:  # the parent has gone, and with it the locks that it held for this work
            os._exit(0)
        except BaseException as error:
            print(repr(error), file=sys.stderr, flush=True)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = requests.get()
        try:
            answer: tuple[object, Exception | None] = function(*arguments), None
        except Exception as error:
            answer = None, error
        answers.write(pickle.dumps(answer))
        answers.flush()
