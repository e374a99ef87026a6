"""Requests that finalizers leave behind: frees, cancels and the like.

A finalizer may run in any thread and inside any lock, so it only appends to a queue. What is queued leaves
with the next request, or else from a janitor thread.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from queue import SimpleQueue
from typing import Any, Callable

Chore = tuple[str, dict[str, Any]]

_GATHER_SECONDS = 0.02  # how long frees wait for company
_NAMES_PER_FREE = 64  # these fit the smallest max_message


class _Claim(weakref.ref[object]):
    __slots__ = ("name", "alarm")
    name: str
    alarm: weakref.ref[object]


class Chores:
    def __init__(self) -> None:
        self.queue: deque[_Claim | Chore] = deque()
        self._claims: dict[str, _Claim] = {}
        self._bell: SimpleQueue[object] = SimpleQueue()
        self._has_janitor = False

    def free_with(self, owner: object, name: str) -> None:
        """Frees a name once its owner is gone. No Python code runs then, which would swallow a Ctrl-C."""
        claim = _Claim(owner, self.queue.append)
        claim.name, claim.alarm = name, weakref.ref(owner, self._bell.put)
        self._claims[name] = claim

    def add(self, method: str, args: dict[str, Any]) -> None:
        self.queue.append((method, args))
        self.ring()

    def ring(self) -> None:
        self._bell.put(None)

    def take(self) -> list[Chore]:
        """Frees come last, so that none passes a request that binds its name."""
        taken = [self.queue.popleft() for _ in range(len(self.queue))]
        chores = [one for one in taken if not isinstance(one, _Claim)]
        claims = (self._claims.pop(getattr(one, "name", ""), None) for one in taken)
        names = [claim.name for claim in claims if claim is not None]
        for start in range(0, len(names), _NAMES_PER_FREE):
            chores.append(("free", {"names": names[start : start + _NAMES_PER_FREE]}))
        return chores

    def start_janitor(self, flush: Callable[[], bool]) -> None:
        """`flush` is a method, called after each ring until it gives False or its object is gone."""
        if not self._has_janitor:
            self._has_janitor = True
            arguments = (weakref.WeakMethod(flush), self._bell)
            threading.Thread(target=_tidy, args=arguments, name="linalgd janitor", daemon=True).start()


def _tidy(method: weakref.WeakMethod[Callable[[], bool]], bell: SimpleQueue[object]) -> None:
    while True:
        bell.get()
        time.sleep(_GATHER_SECONDS)
        for _ in range(bell.qsize()):
            bell.get()
        flush = method()
        if not (flush and flush()):
            return
        del flush
