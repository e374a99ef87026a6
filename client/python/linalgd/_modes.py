"""Whether jobs are pipelined or recorded. Each thread and each asyncio task has its own setting."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TypeVar

from ._recorder import Recorder
from ._session import LOOKING, Session

Entry = TypeVar("Entry")

PIPELINED: ContextVar[tuple[Session, ...]] = ContextVar("pipelined", default=())
RECORDERS: ContextVar[tuple[Recorder, ...]] = ContextVar("recorders", default=())


@contextlib.contextmanager
def including(variable: ContextVar[tuple[Entry, ...]], entry: Entry) -> Iterator[None]:
    token = variable.set((entry, *variable.get()))
    try:
        yield
    finally:
        variable.reset(token)


@contextlib.contextmanager
def looking() -> Iterator[None]:
    token = LOOKING.set(True)
    try:
        yield
    finally:
        LOOKING.reset(token)


def recorder_of(session: Session) -> Recorder | None:
    """That of the channel whose step is being called."""
    return next((one for one in RECORDERS.get() if one.session is session), None)
