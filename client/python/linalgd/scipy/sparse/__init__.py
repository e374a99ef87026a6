"""scipy.sparse, as far as it applies to dense matrices."""

from . import linalg

__all__ = ["linalg"]
