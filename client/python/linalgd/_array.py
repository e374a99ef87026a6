"""The remote array, and its side of NumPy's protocols."""

from __future__ import annotations

import html
import math
import operator
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from . import _tensors, _views
from ._calls import Call
from ._progress import format_bytes
from ._session import Session, Value
from ._tensors import Array, DType, Shape

if TYPE_CHECKING:
    from ._box import Box

Function = TypeVar("Function", bound=Callable[..., Any])

# What stands in for each function of NumPy's. The key np.ufunc has the one for all ufuncs.
_IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}

DOWNLOAD_HINT = "np.asarray(a) downloads the array"


def implements(*names: str | object) -> Callable[[Function], Function]:
    """Registers a stand-in. A name such as "linalg.svdvals" counts if this version of NumPy has it."""

    def register(function: Function) -> Function:
        for name in names:
            if not isinstance(name, str):
                _IMPLEMENTATIONS[name] = function
            elif original := getattr(np.linalg if "." in name else np, name.rpartition(".")[2], None):
                _IMPLEMENTATIONS[original] = function
        return function

    return register


def refuse(function: str, **arguments: object) -> None:
    """Raises for any of these arguments that is not None."""
    for name, value in arguments.items():
        if value is not None:
            raise TypeError(f"linalgd does not support the argument {name!r} of {function}")


@dataclass(frozen=True)
class Report:
    """How a job went. Each array has the batch's shape, and is None where there is nothing to tell."""

    device: str | None = None
    time_us: dict[str, int] | None = None
    info: Array | None = None
    residual: Array | None = None
    rcond: Array | None = None
    jitter: Array | None = None
    seed: int | None = None


def report_of(reply: dict[str, Any]) -> Report:
    keys = ("info", "residual", "rcond", "jitter")
    receipts = {key: _tensors.decode(reply[key]) for key in keys if reply.get(key)}
    return Report(reply.get("device"), reply.get("time_us"), seed=reply.get("seed"), **receipts)


def _library_function(frame: FrameType | None) -> str | None:
    """If a frame is NumPy's or SciPy's, the function by which the stack entered them."""
    function = None
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(("numpy.", "scipy.")):
        if module.startswith("numpy.testing"):
            return None
        if not function or "._lib." not in module:  # SciPy's decorators are in there
            function = f"{module}.{frame.f_code.co_name}"
        frame = frame.f_back
    return function


def _method(function: Callable[..., Any]) -> Callable[..., RemoteArray]:
    def method(self: RemoteArray, *args: Any, **kwargs: Any) -> RemoteArray:
        result: RemoteArray = function(self, *args, **kwargs)
        return result

    method.__doc__ = f"The same as np.{function.__name__}(self, ...)."
    return method


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    """An array without dimensions stands for NumPy's scalar, and `total += x` makes a new one of those."""
    changing, making = (getattr(NDArrayOperatorsMixin, f"__{prefix}{name}__") for prefix in ("i", ""))

    def method(self: RemoteArray, other: Any) -> Any:
        if self._memory:
            self._memory.check_write(self)
        return (changing if self.shape else making)(self, other)

    return method


class RemoteArray(NDArrayOperatorsMixin):
    """An array in the daemon. NumPy's operators and functions give more of them.

    Get one from a Box. `np.asarray` downloads it, and dropping it frees it.
    """

    def __init__(self, session: Session, value: Value | Callable[[], RemoteArray]) -> None:
        """A function gives the array at its first use, for one whose shape or dtype depends on values."""
        self._session = session
        self._source = value
        self._memory: _views.Memory | None = None

    @property
    def _value(self) -> Value:
        if self._memory:
            self._memory.check_read()
        source = self._source
        if not isinstance(source, Value):
            source = self._source = source()._value
            source.aliased = True
        return source

    def _real_value(self) -> Value:
        value = self._value
        if value.recorder:
            raise TypeError("an array in a channel's step stands for every item, and so has no value")
        return value

    def _note_view(self, view: RemoteArray) -> None:
        if view.shape or self.shape:
            view._memory = self._memory = self._memory or _views.Memory(self)

    def _replace(self, value: Value, what: str) -> None:
        if self._memory:
            self._memory.note_write(what)
        self._source, self._memory = value, None

    @property
    def box(self) -> Box:
        """The connection that holds it."""
        from ._box import Box

        return Box(self._session)

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def dtype(self) -> DType:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    # What waits

    def get(self, out: Array | None = None) -> Array:
        """Downloads the array, into `out` if that is given."""
        return self._session.download(self._real_value(), out)

    def wait(self, timeout: float | None = None) -> Report:
        """Waits until the array is complete, downloading none of it, and tells how its last job went.

        Raises what made it fail, or TimeoutError after `timeout` seconds, when the work goes on.
        """
        call = self._real_value().call
        return report_of(self._session.wait(call, timeout) or {}) if call else Report()

    def item(self) -> Any:
        """Downloads an array of one element as a Python number."""
        if self.size != 1:
            raise ValueError(f"can only convert an array of size 1 to a Python scalar, not {self.shape}")
        return self.get().item()

    def tolist(self) -> Any:
        """Downloads the array as nested lists."""
        return self.get().tolist()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"the truth of an array of shape {self.shape} is ambiguous; use a.any() or a.all()"
            )
        return bool(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"only an integer can be an index, not {self.dtype}")
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._scalar(), digits)

    def __format__(self, spec: str) -> str:
        """A format such as `.3f` downloads a number. Without one it is the repr."""
        return format(self._scalar(), spec) if spec else repr(self)

    def __float__(self) -> float:
        return float(self._scalar())

    def __int__(self) -> int:
        return int(self._scalar())

    def __complex__(self) -> complex:
        return complex(self._scalar())

    def _scalar(self) -> Any:
        if self.shape:
            raise TypeError(f"only 0-dimensional arrays can be converted to Python scalars, not {self.shape}")
        return self.item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        # SciPy, and the parts of NumPy that do not dispatch, begin with np.asarray.
        if function := _library_function(sys._getframe(1)):
            raise TypeError(
                f"linalgd does not support {function}, which would download a remote array; {DOWNLOAD_HINT} "
                "if you want that"
            )
        if copy is False:
            raise ValueError("a remote array cannot become a NumPy array without a copy")
        return self.get() if dtype is None else self.get().astype(dtype, copy=False)

    # What would download unasked, or cannot be

    def __contains__(self, _: object) -> NoReturn:
        raise TypeError(f"linalgd does not support `in`; {DOWNLOAD_HINT}")

    def __setitem__(self, _key: object, _value: object) -> NoReturn:
        raise TypeError("linalgd does not support item assignment; use np.where or np.concatenate")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a remote array cannot be pickled, as it ends with its connection; see Box.keep")

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            known = hasattr(np.ndarray, name) and not name.startswith("_")
            hint = f": linalgd does not support it; {DOWNLOAD_HINT}" if known else ""
            raise AttributeError(f"'RemoteArray' object has no attribute {name!r}{hint}")

    # NumPy's protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        return _IMPLEMENTATIONS[np.ufunc](self._session, ufunc, method, inputs, kwargs)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if not all(issubclass(kind, (RemoteArray, np.ndarray)) for kind in types):
            return NotImplemented
        if function not in _IMPLEMENTATIONS:
            name = f"{function.__module__}.{function.__name__}"
            raise TypeError(f"linalgd does not support {name}; {DOWNLOAD_HINT}")
        result = _IMPLEMENTATIONS[function](*args, **kwargs)
        if _views.gives_views(function, self, args):
            for view in result if isinstance(result, list) else [result]:
                self._note_view(view)
        return result

    def __getitem__(self, key: Any) -> RemoteArray:
        result: RemoteArray = _IMPLEMENTATIONS[operator.getitem](self, key)
        return result

    __iadd__ = _in_place("add")
    __isub__ = _in_place("sub")
    __imul__ = _in_place("mul")
    __itruediv__ = _in_place("truediv")
    __ipow__ = _in_place("pow")
    __iand__ = _in_place("and")
    __ior__ = _in_place("or")
    __ixor__ = _in_place("xor")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[RemoteArray]:
        """The rows, as remote arrays."""
        return (self[index] for index in range(len(self)))

    # NumPy's methods

    def copy(self, order: str = "C") -> RemoteArray:
        """Costs nothing, as tensors in the daemon never change."""
        self._value.aliased = True
        return RemoteArray(self._session, self._value)

    __copy__ = copy

    def __deepcopy__(self, _: object) -> RemoteArray:
        return self.copy()

    def astype(
        self, dtype: DTypeLike, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> RemoteArray:
        result: RemoteArray = _IMPLEMENTATIONS[np.ndarray.astype](self, dtype, casting=casting, copy=copy)
        return result

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> RemoteArray:
        return _method(np.clip)(self, min, max, out)

    def conjugate(self) -> RemoteArray:
        return _method(np.conjugate)(self) if self.dtype.kind == "c" else self

    def flatten(self, order: str = "C") -> RemoteArray:
        return self.ravel(order).copy()

    def reshape(self, *shape: Any, order: Any = "C") -> RemoteArray:
        return _method(np.reshape)(self, shape[0] if len(shape) == 1 else shape, order=order)

    def transpose(self, *axes: Any) -> RemoteArray:
        return _method(np.transpose)(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> RemoteArray:
        return self.transpose()

    @property
    def mT(self) -> RemoteArray:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> RemoteArray:
        return _method(np.real)(self)

    @property
    def imag(self) -> RemoteArray:
        return _method(np.imag)(self)

    all = _method(np.all)
    any = _method(np.any)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    conj = conjugate
    cumsum = _method(np.cumsum)
    diagonal = _method(np.diagonal)
    dot = _method(np.dot)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    prod = _method(np.prod)
    ravel = _method(np.ravel)
    squeeze = _method(np.squeeze)
    std = _method(np.std)
    sum = _method(np.sum)
    swapaxes = _method(np.swapaxes)
    trace = _method(np.trace)
    var = _method(np.var)

    # Showing it, which never waits

    def _facts(self) -> dict[str, str]:
        link, source = self._session.link, self._source
        if self._memory and self._memory.change:
            return {"state": "a view of an array that has changed", "address": link.address}
        if not isinstance(source, Value):
            return {
                "state": "disconnected" if link.lost else "shape known at first use",
                "address": link.address,
            }
        if source.recorder:
            state = "in a channel's step"
        else:
            state = "disconnected" if link.lost else self._state(source.call)
        size = format_bytes(self.nbytes)
        return dict(
            shape=str(self.shape), dtype=str(self.dtype), size=size, state=state, address=link.address
        )

    def _state(self, call: Call | None) -> str:
        if call and not call.done:
            self._session.link.glance()
        if call and not call.done:
            return f"waiting for {call.what}"
        return f"failed in {call.origin().what}: {call.error}" if call and call.error else "ready"

    def __repr__(self) -> str:
        facts = self._facts()
        address = facts.pop("address")
        return f"<RemoteArray {', '.join(facts.values())}, at {address}>"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{key}</th><td>{html.escape(text)}</td></tr>" for key, text in self._facts().items())
        return f"<table><caption>RemoteArray</caption>{''.join(rows)}</table>"
