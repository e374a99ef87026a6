"""The functions whose purpose is to take an array's values out: to a file, or to text."""

from __future__ import annotations

import functools

from .._dispatch import implements
from .arguments import after_download

for _name in ("save", "savez", "savez_compressed", "savetxt", "array2string", "array_str", "array_repr"):
    implements(_name)(functools.partial(after_download, _name))
