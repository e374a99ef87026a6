"""A progress bar for terminals and notebooks."""

from __future__ import annotations

import sys
import time
from typing import Callable

Progress = Callable[[str, int, int], object]

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_WIDTH = 30


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


class Bar:
    """Draws on stderr, once a task has taken long enough to be worth it."""

    def __init__(self) -> None:
        self._task: tuple[str, int] | None = None
        self._next_draw = 0.0
        self._drawn = False

    def __call__(self, what: str, done: int, total: int) -> None:
        now, finished = time.monotonic(), done == total
        if self._task != (what, total):
            self._task, self._next_draw, self._drawn = (what, total), now + _QUIET_SECONDS, False
        if self._drawn if finished else now >= self._next_draw:
            filled = _WIDTH * done // max(total, 1)
            show = format_bytes if what in ("upload", "download") else str
            line = f"{what} [{'#' * filled:<{_WIDTH}}] {show(done)} of {show(total)}"
            print(f"\r{line:<72}", end="\n" if finished else "", file=sys.stderr, flush=True)
            self._drawn, self._next_draw = True, now + _REDRAW_SECONDS
        if finished:
            self._task = None
