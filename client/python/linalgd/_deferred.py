"""Requests that finalizers leave behind: frees, cancels and the like.

A finalizer may run in any thread and inside any lock, so it only appends to a queue. What is queued leaves
with a later request, or else from a flusher thread.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from queue import SimpleQueue
from typing import Any, Callable

Request = tuple[str, dict[str, Any]]

_GATHER_SECONDS = 0.02  # how long requests are collected before they are sent
_NAMES_PER_FREE = 64  # these fit the smallest max_message
_CRUMB_SIZE = 512  # elements
_AMPLE_QUOTA = 256 << 20  # of which the crumbs that wait take about a thousandth at most


class _OwnedName(weakref.ref[object]):
    __slots__ = ("name", "waker")
    name: str
    waker: weakref.ref[object]


class Deferred:
    """`flush` is a method, called after each wake-up until it gives False or its object is gone."""

    def __init__(self, flush: Callable[[], bool]) -> None:
        self.queue: deque[_OwnedName | Request] = deque()
        self.crumbs: deque[_OwnedName] = deque()  # names of small tensors, which share a `free`
        self._crumb_size = -1
        self._owned: dict[str, _OwnedName] = {}
        self._wakeups: SimpleQueue[object] = SimpleQueue()
        self.wake = self._wakeups.put  # with any argument
        self._flush: weakref.WeakMethod[Callable[[], bool]] | None = weakref.WeakMethod(flush)

    def allow_crumbs(self, quota: int) -> None:
        """Unless the quota is so small that the next job may need their room."""
        if quota >= _AMPLE_QUOTA:
            self._crumb_size = _CRUMB_SIZE

    def free_with(self, owner: object, name: str, size: int) -> None:
        """Frees a name once its owner is gone. No Python code runs then, which would swallow a Ctrl-C."""
        if self._flush:
            self.start_flusher()
        owned = _OwnedName(owner, self.queue.append if size > self._crumb_size else self.crumbs.append)
        owned.name, owned.waker = name, weakref.ref(owner, self.wake)
        self._owned[name] = owned

    def forget(self, names: list[str]) -> None:
        """The daemon frees these itself."""
        for name in names:
            self._owned.pop(name, None)

    def add(self, method: str, args: dict[str, Any]) -> None:
        self.queue.append((method, args))
        self.wake(None)

    def take(self) -> list[Request]:
        """Frees come last, so that none passes a request that binds its name."""
        requests: list[Request] = []
        names = []
        while queue := self.queue or self.crumbs:
            one = queue.popleft()
            if isinstance(one, tuple):
                requests.append(one)
            elif self._owned.pop(one.name, None):
                names.append(one.name)
        while names:
            requests.append(("free", {"names": names[-_NAMES_PER_FREE:]}))
            del names[-_NAMES_PER_FREE:]
        return requests

    def start_flusher(self) -> None:
        """Needed before anything is left here. A finalizer cannot start a thread."""
        flush, self._flush = self._flush, None
        if flush:
            arguments = (flush, self._wakeups)
            threading.Thread(target=_run_flusher, args=arguments, name="linalgd flusher", daemon=True).start()


def _run_flusher(method: weakref.WeakMethod[Callable[[], bool]], wakeups: SimpleQueue[object]) -> None:
    while True:
        wakeups.get()
        time.sleep(_GATHER_SECONDS)
        for _ in range(wakeups.qsize()):
            wakeups.get()
        flush = method()
        if not (flush and flush()):
            return
        del flush
