"""scipy.special for remote arrays."""

# ruff: noqa: F403
from ._elementwise import *
from ._softmax import *
