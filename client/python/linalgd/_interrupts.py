"""Holds Ctrl-C back while a connection's state changes.

KeyboardInterrupt can arise between any two bytecodes, such as those that write to a socket and that count
what was written. So the handler is swapped for one that only takes note, and is called at a safe point.
"""

from __future__ import annotations

# The wrappers in `signal` convert to and from enums, which takes a tenth of a small job's round trip.
import _signal  # type: ignore[import-not-found, unused-ignore]
import os
import threading
from types import FrameType
from typing import Callable, Optional

Handler = Callable[[int, Optional[FrameType]], object]

noted: list[FrameType | None] = []
_main_thread = threading.main_thread().ident


def _note(_number: int, frame: FrameType | None) -> None:
    noted.append(frame)


def hold() -> Handler | None:
    """The handler to give to `release`, or None where Ctrl-C raises nothing in this thread."""
    if threading.get_ident() != _main_thread:
        return None
    handler: Handler = _signal.getsignal(_signal.SIGINT)
    if handler is _note or not callable(handler):
        return None
    try:
        _signal.signal(_signal.SIGINT, _note)
    except ValueError:  # an embedded or secondary interpreter
        return None
    return handler


def release(handler: Handler) -> None:
    try:
        _signal.signal(_signal.SIGINT, handler)
        if noted:
            handler(_signal.SIGINT, noted[-1])
    finally:
        noted.clear()


def _adopt_main_thread() -> None:
    global _main_thread
    _main_thread = threading.get_ident()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_adopt_main_thread)
