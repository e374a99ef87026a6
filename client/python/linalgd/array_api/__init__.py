"""The Python Array API standard for remote arrays, with its `linalg` extension.

A Box is a device, and the default one is the box that was opened last and is still open. These modules only
map the standard's arguments onto NumPy's functions for remote arrays.
"""

# ruff: noqa: F403
import sys
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from .. import _dispatch
from . import linalg as linalg
from ._creation import *
from ._dtypes import *
from ._elementwise import *
from ._inspection import *
from ._manipulation import *
from ._searching import *
from ._statistics import *
from .linalg import matmul as matmul
from .linalg import matrix_transpose as matrix_transpose
from .linalg import tensordot as tensordot
from .linalg import vecdot as vecdot

__array_api_version__ = "2025.12"
newaxis = None

_dispatch.NAMESPACES.append(sys.modules[__name__])
