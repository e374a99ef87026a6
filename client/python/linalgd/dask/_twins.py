"""Copies in a daemon of the chunks that a worker holds, so that a chunk goes to each daemon once."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Hashable

import numpy as np

from .._array import RemoteArray
from .._box import Box
from .._tensors import Array

# The rest of the user's memory is for jobs, and for their other workers and programs on that box.
_SHARE_OF_MEMORY = 0.25


class _Twin:
    """Lets go of the remote array when Dask lets go of the chunk. That happens in any thread, unlocked."""

    def __init__(self, key: Hashable, chunk: Array, remote: RemoteArray, orphans: deque[_Twin]) -> None:
        self.key = key
        self.nbytes = chunk.nbytes
        self.remote: RemoteArray | None = remote
        self.chunk = weakref.ref(chunk)

        def orphan() -> None:
            self.remote = None
            orphans.append(self)

        self.release = weakref.finalize(chunk, orphan)


class Twins:
    """A twin serves only for the same object under the same Dask key, neither of which is enough alone."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self._room = int(box.hello["limits"]["memory"] * _SHARE_OF_MEMORY)
        self._by_key: OrderedDict[Hashable, _Twin] = OrderedDict()  # the least recently used first
        self._orphans: deque[_Twin] = deque()
        self._lock = threading.RLock()

    def of(self, key: Hashable, chunk: Array) -> RemoteArray:
        """The chunk as a remote array, uploaded if need be."""
        chunk = np.asarray(chunk)
        with self._lock:
            twin = self._by_key.get(key)
            if twin and twin.chunk() is chunk and twin.remote is not None:
                self._by_key.move_to_end(key)
                return twin.remote.copy()
            remote = self.box.put(chunk)
            self.add(key, chunk, remote)
            return remote

    def add(self, key: Hashable, chunk: Array, remote: RemoteArray) -> None:
        with self._lock:
            while self._orphans:
                self._remove(self._orphans.popleft())
            self._remove(self._by_key.get(key))
            self._by_key[key] = _Twin(key, chunk, remote.copy(), self._orphans)
            self._room -= chunk.nbytes
            while self._room < 0:
                self._remove(next(iter(self._by_key.values())))

    def clear(self) -> None:
        with self._lock:
            for twin in list(self._by_key.values()):
                self._remove(twin)

    def _remove(self, twin: _Twin | None) -> None:
        if twin and self._by_key.get(twin.key) is twin:
            del self._by_key[twin.key]
            self._room += twin.nbytes
            twin.release.detach()
            twin.remote = None
