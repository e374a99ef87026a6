"""Warns of each failure that nothing has raised, once nothing can raise it any more."""

from __future__ import annotations

import warnings
import weakref
from typing import Any

from ._calls import Call, Site, origin_text
from .errors import UnseenFailureWarning

_registry: dict[Any, Any] = {}  # of the warnings module, which by default shows a line's warning once


def _warn(error: str, what: str, site: Site) -> None:
    code, line = site
    text = f"nothing has seen this failure: {error}{origin_text(what, site)}"
    warnings.warn_explicit(text, UnseenFailureWarning, code.co_filename, line, registry=_registry)


class Failures:
    """A connection's. A failed call lives as long as an array that is made from it, and warns as it ends."""

    def __init__(self) -> None:
        # Replies come in any order. These failed calls wait to learn whether the key is at fault instead.
        self.undecided: dict[Call, list[Call]] = {}
        self._unseen: weakref.WeakSet[Call] = weakref.WeakSet()

    def note(self, finished: Call) -> None:
        """With the connection's lock held."""
        for call in (finished, *self.undecided.pop(finished, ())):
            if not (call.error and call.site) or any(parent.error for parent in call.parents):
                continue
            if call.abandoned and call.error.startswith("cancelled"):
                continue
            if unfinished := next((parent for parent in call.parents if not parent.done), None):
                self.undecided.setdefault(unfinished, []).append(call)
                continue
            call.warning = weakref.finalize(call, _warn, call.error, call.what, call.site)
            self._unseen.add(call)
            if call.seen:
                call.warning.detach()

    def take(self) -> list[Call]:
        """With the lock held. The calls that may have a warning to give."""
        calls = sorted(self._unseen, key=lambda call: call.id)
        self._unseen.clear()
        return calls
