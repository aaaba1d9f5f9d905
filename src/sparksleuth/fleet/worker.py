"""Call a function in another process, which ends when its parent does, however the parent ends."""

import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NoReturn, TypeVar

from sparksleuth.cores import start_module
from sparksleuth.errors import SparksleuthError

T = TypeVar("T")


class WorkerDiedError(SparksleuthError):
    """The process was killed, most likely for the memory that it took."""


class Worker:
    def __init__(self) -> None:
        # Its downloads go here, and whichever of the two processes outlives the other deletes them.
        self._scratch = tempfile.mkdtemp(prefix="sparksleuth-")
        self.process = start_module(__name__, self._scratch)
        self.has_died = False

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """One call at a time. What the function raises is raised here."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(pickle.dumps(pickle.dumps((function, arguments))))
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as failure:
            self.has_died = True
            raise WorkerDiedError("A worker process ended early; it may have run out of memory.") from failure
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def stop(self) -> None:
        """At once, and from any thread: a call in progress fails."""
        with suppress(OSError), self.process:
            self.process.kill()
        self.process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _listen(calls: "SimpleQueue[bytes]") -> None:
    """The end of the input means that the parent is dead. Even a busy worker must notice."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    _leave()


def _leave() -> NoReturn:
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os._exit(0)


def _serve() -> None:
    tempfile.tempdir = sys.argv[1]
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's print must not pass for a reply
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on
    calls: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(calls,), daemon=True).start()
    while True:
        pickle.dump(_outcome(calls.get()), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _outcome(call: bytes) -> tuple[Any, Exception | None]:
    try:
        function, arguments = pickle.loads(call)
        return function(*arguments), None
    except Exception as error:
        return None, error


if __name__ == "__main__":
    try:
        _serve()
    finally:
        _leave()
