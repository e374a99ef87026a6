"""What the namespace tells of itself."""

from __future__ import annotations

from typing import Any

from .._box import Box, default_box, open_boxes
from .._tensors import DTYPES, F16, F64, I64, MAX_RANK, DType
from . import _dtypes

__all__ = ["__array_namespace_info__"]


class Info:
    """All boxes have the same dtypes, so `device` makes no difference."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Box:
        return default_box()

    def devices(self) -> tuple[Box, ...]:
        return tuple(open_boxes())

    def default_dtypes(self, *, device: Box | None = None) -> dict[str, DType]:
        return {"real floating": F64, "complex floating": DTYPES["c128"], "integral": I64, "indexing": I64}

    def dtypes(self, *, device: Box | None = None, kind: Any = None) -> dict[str, DType]:
        standard = [one for one in DTYPES.values() if one != F16]
        return {one.name: one for one in standard if kind is None or _dtypes.isdtype(one, kind)}


def __array_namespace_info__() -> Info:
    return Info()
