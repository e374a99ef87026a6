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


class _Replica:
    """Lets go of the remote array when Dask lets go of the chunk. That happens in any thread, unlocked."""

    def __init__(self, key: Hashable, chunk: Array, remote: RemoteArray, dropped: deque[_Replica]) -> None:
        self.key = key
        self.nbytes = chunk.nbytes
        self.remote: RemoteArray | None = remote
        self.chunk = weakref.ref(chunk)

        def drop() -> None:
            self.remote = None
            dropped.append(self)

        self.release = weakref.finalize(chunk, drop)


class Replicas:
    """A replica serves only for the same object under the same Dask key, neither of which is enough alone."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self._room = int(box.hello["limits"]["memory"] * _SHARE_OF_MEMORY)
        self._by_key: OrderedDict[Hashable, _Replica] = OrderedDict()  # the least recently used first
        self._dropped: deque[_Replica] = deque()
        self._lock = threading.RLock()

    def of(self, key: Hashable, chunk: Array) -> RemoteArray:
        """The chunk as a remote array, uploaded if need be."""
        chunk = np.asarray(chunk)
        with self._lock:
            replica = self._by_key.get(key)
            if replica and replica.chunk() is chunk and replica.remote is not None:
                self._by_key.move_to_end(key)
                return replica.remote.copy()
            remote = self.box.put(chunk)
            self.add(key, chunk, remote)
            return remote

    def add(self, key: Hashable, chunk: Array, remote: RemoteArray) -> None:
        with self._lock:
            while self._dropped:
                self._remove(self._dropped.popleft())
            self._remove(self._by_key.get(key))
            self._by_key[key] = _Replica(key, chunk, remote.copy(), self._dropped)
            self._room -= chunk.nbytes
            while self._room < 0:
                self._remove(next(iter(self._by_key.values())))

    def clear(self) -> None:
        with self._lock:
            for replica in list(self._by_key.values()):
                self._remove(replica)

    def _remove(self, replica: _Replica | None) -> None:
        if replica and self._by_key.get(replica.key) is replica:
            del self._by_key[replica.key]
            self._room += replica.nbytes
            replica.release.detach()
            replica.remote = None
