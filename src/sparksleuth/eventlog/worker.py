"""A process that scans the turns it is sent, and the handle by which the reader drives it."""

import gc
import sys
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Self

from msgspec import msgpack

from sparksleuth.cores import start_module
from sparksleuth.errors import InputError, SparksleuthError
from sparksleuth.eventlog.turns import StoredTurn
from sparksleuth.units import MIB

if TYPE_CHECKING:
    from sparksleuth.eventlog.scanner import Batch


class Worker:
    def __init__(self) -> None:
        self._process = start_module(__name__)
        self.asked = self._answered = 0

    def __enter__(self) -> Self:
        from queue import SimpleQueue
        from threading import Thread

        assert self._process.stdin and self._process.stdout
        self._requests, self._pipe = self._process.stdin, self._process.stdout
        if sys.platform == "linux":
            import fcntl

            # Room for a whole batch lets it go on at once. Linux refuses that past a quota for each user.
            with suppress(PermissionError):
                fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, MIB)
        self._answers: SimpleQueue[bytes | None] = SimpleQueue()
        self._listener = Thread(target=self._listen, daemon=True)
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._listener.join()
        self._process.communicate()  # closes the pipes and waits

    def _listen(self) -> None:
        """Empty the pipe while the reader is busy scanning."""
        try:
            while message := _receive(self._pipe):
                self._answers.put(message)
                self._answered += 1
        finally:
            self._answers.put(None)

    @property
    def waiting_turns(self) -> int:
        return self.asked - self._answered

    @property
    def has_answer(self) -> bool:
        return not self._answers.empty()

    def ask(self, turn: StoredTurn) -> None:
        self.asked += 1
        with suppress(OSError):  # a worker that has died is noticed when its answer is due
            _send(self._requests, turn)

    def answer(self) -> "Batch":
        """To the oldest turn."""
        from sparksleuth.eventlog.scanner import ANSWERS

        message = self._answers.get()
        if message is None:
            raise SparksleuthError("A reader process ended early; the machine may be out of memory.")
        answer = ANSWERS.decode(message)
        if isinstance(answer, str):
            raise InputError(answer)
        return answer


def _send(pipe: IO[bytes], message: object) -> None:
    packed = msgpack.encode(message)
    pipe.write(len(packed).to_bytes(8))
    pipe.write(packed)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes | None:
    """None if the other side has gone."""
    size = int.from_bytes(pipe.read(8))
    packed = pipe.read(size)
    return packed if 0 < size == len(packed) else None


def _serve() -> None:
    """Answer each turn with its batch, or with why it cannot be read."""
    gc.disable()  # scanning makes no cycles
    from sparksleuth.eventlog.scanner import scan

    with open(sys.stdout.fileno(), "wb", closefd=False) as answers:
        while message := _receive(sys.stdin.buffer):
            try:
                _send(answers, scan(msgpack.decode(message, type=StoredTurn)))
            except (InputError, OSError) as error:
                _send(answers, str(error))


if __name__ == "__main__":
    _serve()
