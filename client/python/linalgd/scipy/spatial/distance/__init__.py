"""scipy.spatial.distance for remote arrays."""

# ruff: noqa: F403
from ._cdist import *
