"""What callers wait for, and the way from a failure back to the user's line that caused it."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any, Callable, Protocol

from . import errors

Site = tuple[CodeType, int]


def user_site() -> Site | None:
    """The innermost line on the stack that is neither ours nor NumPy's."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith(("linalgd._", "numpy.")):
        frame = frame.f_back
    return (frame.f_code, frame.f_lineno) if frame else None


class Call:
    """One request. `parents` are the calls that make its inputs, for as long as they may matter."""

    __slots__ = ("id", "what", "site", "parents", "done", "error", "result", "target", "abandoned")

    def __init__(self, what: str = "", site: Site | None = None, parents: Sequence[Call] = ()) -> None:
        self.id = -1
        self.what = what
        self.site = site
        self.parents = parents
        self.done = False
        self.error: str | None = None
        self.result: Any = None
        self.target: memoryview | None = None  # where the reply's `data` belongs
        self.abandoned = False

    def finish(self, error: str | None, result: Any) -> None:
        self.error, self.result = error, result
        if error is None:
            self.parents = ()
        elif (origin := self.origin()) is not self:
            self.parents = (origin,)
        self.done = True

    def origin(self) -> Call:
        """The first call of the chain with this one's error: the daemon passes errors on unchanged."""
        call = self
        while parent := next((one for one in call.parents if one.error == self.error), None):
            call = parent
        return call

    def unfinished(self) -> list[Call]:
        """This call and all that it waits for, newest first."""
        found: dict[Call, None] = {}
        stack = [self]
        while stack:
            call = stack.pop()
            if not call.done and call not in found:
                found[call] = None
                stack += call.parents
        return sorted(found, key=lambda call: -call.id)

    def origin_text(self) -> str:
        origin = self.origin() if self.error else self
        if not origin.site:
            return ""
        code, line = origin.site
        return f'\n  in {origin.what}, from File "{code.co_filename}", line {line}'

    def exception(self) -> errors.Error:
        return errors._from_text(self.error or "", self.origin_text())


class Goal(Protocol):
    """What a wait is for. A call is one."""

    @property
    def done(self) -> bool: ...


class Outfeed:
    """What has come for one channel or stream."""

    def __init__(self) -> None:
        self.items: deque[dict[str, Any]] = deque()
        self.count = 0


class Until:
    """A goal that is reached when the condition holds."""

    def __init__(self, condition: Callable[[], object]) -> None:
        self._condition = condition

    @property
    def done(self) -> bool:
        return bool(self._condition())
