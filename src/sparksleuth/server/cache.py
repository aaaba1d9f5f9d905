"""The parsed runs that a server keeps, and what it has worked out from them."""

import gc
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sparksleuth.errors import UsageError
from sparksleuth.server.shared_work import Caller, Progress, SharedWork

R = TypeVar("R")
T = TypeVar("T")
MAX_COMPARISONS = 16
COLLECTION_INTERVAL_S = 2


@dataclass
class Cached(Generic[R]):
    run_id: str
    value: R
    key: Hashable
    used_at: float
    _memo: dict[Hashable, Any] = field(default_factory=dict)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        """Something derived from this run, made once and dropped with it. Callers must not change it."""
        with self._lock:
            if name not in self._memo:
                self._memo[name] = make()
            made: T = self._memo[name]
        return made


class RunCache(Generic[R]):
    """The least recently used run goes first; one that idles for `ttl_s` goes at the next access."""

    def __init__(self, capacity: int, ttl_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._capacity, self._ttl_s, self._clock = capacity, ttl_s, clock
        self._lock = threading.RLock()  # never held while a log is read
        self._runs: OrderedDict[str, Cached[R]] = OrderedDict()
        self._ids: dict[Hashable, str] = {}
        self._comparisons: OrderedDict[tuple[str, str, Hashable], Any] = OrderedDict()
        self._work = SharedWork()
        self._has_dropped, self._collected_at = False, clock()

    def get(self, run_id: str) -> Cached[R]:
        if cached := self._use(run_id):
            return cached
        advice = "it is unknown, or has left the cache; pass the run's source again"
        raise UsageError(f"There is no run with that runId: {advice}.", code="run-not-found")

    def load(
        self,
        key: Hashable,
        read: Callable[[Progress], R],
        caller: Caller | None = None,
        is_current: Callable[[R], bool] = lambda value: True,
    ) -> Cached[R]:
        def find_or_read(tell_all: Progress) -> Cached[R]:
            cached = self._use(self._ids.get(key, ""))
            if cached and is_current(cached.value):
                return cached
            self._free_dropped_runs()
            return self._add(key, read(tell_all))

        return self._work.do(key, find_or_read, caller)

    def comparison(self, first: Cached[R], second: Cached[R], options: Hashable, build: Callable[[], T]) -> T:
        """Callers must not change what they get."""
        key = (first.run_id, second.run_id, options)

        def find_or_build(_: Progress) -> Any:
            with self._lock:
                if key in self._comparisons:
                    self._comparisons.move_to_end(key)
                    return self._comparisons[key]
            built = build()
            with self._lock:
                if first.run_id in self._runs and second.run_id in self._runs:
                    self._comparisons[key] = built
                    if len(self._comparisons) > MAX_COMPARISONS:
                        self._comparisons.popitem(last=False)
            return built

        result: T = self._work.do(key, find_or_build)
        return result

    def _use(self, run_id: str) -> Cached[R] | None:
        with self._lock:
            now = self._clock()
            for idle in [cached for cached in self._runs.values() if now - cached.used_at > self._ttl_s]:
                self._drop(idle)
            if cached := self._runs.get(run_id):
                cached.used_at = now
                self._runs.move_to_end(run_id)
            return cached

    def _add(self, key: Hashable, value: R) -> Cached[R]:
        cached = Cached(f"run-{secrets.token_hex(8)}", value, key, self._clock())
        with self._lock:
            self._runs[cached.run_id], self._ids[key] = cached, cached.run_id
            while len(self._runs) > self._capacity:
                self._drop(next(iter(self._runs.values())))
        return cached

    def _free_dropped_runs(self) -> None:
        """A run refers to itself, and its large arrays count as few objects: left alone, it would linger."""
        if self._has_dropped and self._clock() - self._collected_at > COLLECTION_INTERVAL_S:
            self._has_dropped, self._collected_at = False, self._clock()
            gc.collect()

    def _drop(self, cached: Cached[R]) -> None:
        del self._runs[cached.run_id]
        self._has_dropped = True
        if self._ids.get(cached.key) == cached.run_id:
            del self._ids[cached.key]
        for key in [key for key in self._comparisons if cached.run_id in key[:2]]:
            del self._comparisons[key]
