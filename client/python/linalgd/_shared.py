"""Arrays in memory that a daemon on this machine reads and writes directly. Only Linux has it."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import weakref
from typing import Any

import numpy as np

from ._link import Link
from ._tensors import Array, DType, Shape, byte_count

_ALIGNMENT = 16
# Linux's own numbers. A Python built for old systems, as conda's is, has neither these nor memfd_create.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING, _F_ADD_SEALS, _F_SEAL_SHRINK = 1, 2, 1033, 2


class _Region(mmap.mmap):
    link: Link
    name: str
    address: int


def is_possible() -> bool:
    return sys.platform == "linux" and hasattr(ctypes.CDLL(None), "memfd_create")


def allocate(link: Link, name: str, shape: Shape, dtype: DType) -> Array:
    """Zeros in a region of their own, which is detached when the last view of it is gone."""
    import fcntl

    size = byte_count(shape, dtype)
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"linalgd", _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"cannot make shared memory: {os.strerror(ctypes.get_errno())}")
    try:
        os.ftruncate(descriptor, size)
        fcntl.fcntl(descriptor, _F_ADD_SEALS, _F_SEAL_SHRINK)
        region = _Region(descriptor, size)
        weakref.finalize(region, link.deferred.add, "detach", {"region": name}).atexit = False
        link.round_trip("attach", {"region": name, "pin": True}, descriptor=descriptor)
    finally:
        os.close(descriptor)
    array: Array = np.ndarray(shape, dtype, region)
    region.link, region.name, region.address = link, name, array.ctypes.data
    return array


def place_of(link: Link, array: Array) -> dict[str, Any] | None:
    """Where the daemon finds an array's elements in C order, if it can."""
    owner: object = array.base
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if not (isinstance(owner, _Region) and owner.link is link and array.flags.c_contiguous and array.size):
        return None
    offset = array.ctypes.data - owner.address
    return None if offset % _ALIGNMENT else {"region": owner.name, "offset": offset}
