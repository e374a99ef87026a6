"""The remote array, and its side of NumPy's protocols."""

from __future__ import annotations

import html
import sys
from collections.abc import Collection, Iterator, MutableSequence
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from . import _einsum, _functions, _layout, _products, _statistics, _tensors, _ufuncs, _views  # noqa: F401
from ._calls import Call
from ._dispatch import DOWNLOAD_HINT, IMPLEMENTATIONS  # which the modules above have filled
from ._progress import format_bytes
from ._session import LazyValue, Session, Value
from ._tensors import Array, DType, Shape

_PLAIN_TYPES = frozenset([bool, int, float, complex, str, slice, np.ndarray])
_REDUCTIONS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}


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


class Connection(NamedTuple):
    """The connection of an array. `box` is only handed back to the user."""

    session: Session
    box: Any


def unwrap(argument: Any) -> Any:
    """With each remote array replaced by its value, for the layers below."""
    if isinstance(argument, RemoteArray):
        return argument._value
    if not isinstance(argument, (tuple, MutableSequence)) or _PLAIN_TYPES.issuperset(map(type, argument)):
        return argument
    return (tuple if isinstance(argument, tuple) else list)(map(unwrap, argument))


def wrap(connection: Connection, result: Any) -> Any:
    """With each value replaced by a remote array."""
    if isinstance(result, Value) or callable(result):
        return RemoteArray(connection, result)
    if isinstance(result, (list, tuple)):
        return getattr(result, "_make", type(result))(wrap(connection, one) for one in result)
    return result


def _has_own_ufuncs(value: object) -> bool:
    return hasattr(value, "__array_ufunc__") and not isinstance(value, (RemoteArray, np.ndarray))


def _state_of(call: Call | None) -> str:
    if call and not call.done:
        return f"waiting for {call.what}"
    return f"failed in {call.origin().what}: {call.error}" if call and call.error else "ready"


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

    def __init__(self, connection: Connection, source: Value | LazyValue) -> None:
        self._connection = connection
        self._source = source
        self._memory: _views.Memory | None = None
        if isinstance(source, Value):
            source.owners += 1

    @property
    def _value(self) -> Value:
        if self._memory:
            self._memory.check_read()
        source = self._source
        if not isinstance(source, Value):
            source = self._source = source()
            source.owners += 1
        return source

    def _note_view(self, view: RemoteArray) -> None:
        if view.shape or self.shape:
            view._memory = self._memory = self._memory or _views.Memory(self)

    def _replace(self, value: Value, what: str) -> None:
        if self._memory:
            self._memory.note_write(what)
        value.owners += value is not self._source
        self._source, self._memory = value, None

    @property
    def box(self) -> Any:
        """The Box that holds it."""
        return self._connection.box

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def dtype(self) -> DType:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return self._value.ndim

    @property
    def size(self) -> int:
        return self._value.size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    # What waits

    def get(self, out: Array | None = None) -> Array:
        """Downloads the array, into `out` if that is given."""
        value = self._value.concrete()
        return value.session.download(value, out)

    def wait(self, timeout: float | None = None) -> Report:
        """Waits until the array is complete, downloading none of it, and tells how its last job went.

        Raises what made it fail, or TimeoutError after `timeout` seconds, when the work goes on.
        """
        value = self._value.concrete()
        return report_of(value.session.wait(value.call, timeout) or {}) if value.call else Report()

    def item(self) -> Any:
        """Downloads an array of one element as a Python number."""
        return self._value.item()

    def tolist(self) -> Any:
        """Downloads the array as nested lists."""
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self._value)

    def __index__(self) -> int:
        return self._value.__index__()

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._value.scalar(), digits)

    def __format__(self, spec: str) -> str:
        """A format such as `.3f` downloads a number. Without one it is the repr."""
        return format(self._value.scalar(), spec) if spec else repr(self)

    def __float__(self) -> float:
        return float(self._value.scalar())

    def __int__(self) -> int:
        return int(self._value.scalar())

    def __complex__(self) -> complex:
        return complex(self._value.scalar())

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
        if any(map(_has_own_ufuncs, inputs)):
            return NotImplemented
        if method == "reduce" and ufunc in _REDUCTIONS:
            return _REDUCTIONS[ufunc](*inputs, **{"axis": 0, **kwargs})
        out = kwargs.pop("out", [None])[0]
        if isinstance(out, RemoteArray):
            if out._memory:
                out._memory.check_write(out)
        elif out is not None:
            raise TypeError(
                f"{ufunc.__name__} cannot write a remote result into a NumPy array, as `x += a` or `out=x` "
                f"asks; {DOWNLOAD_HINT}"
            )
        old = None if out is None else out._value
        result = _ufuncs.dispatch(self._connection.session, ufunc, method, unwrap(inputs), old, kwargs)
        if out is None:
            return RemoteArray(self._connection, result)
        out._replace(result, ufunc.__name__)
        return out

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if not all(issubclass(kind, (RemoteArray, np.ndarray)) for kind in types):
            return NotImplemented
        if function not in IMPLEMENTATIONS:
            name = f"{function.__module__}.{function.__name__}"
            raise TypeError(f"linalgd does not support {name}; {DOWNLOAD_HINT}")
        result = IMPLEMENTATIONS[function](*unwrap(args), **{key: unwrap(one) for key, one in kwargs.items()})
        if result is self._source and _views.may_give_itself(function, kwargs):
            return self
        result = wrap(self._connection, result)
        if _views.gives_views(function, self, args):
            for view in result if isinstance(result, list) else [result]:
                self._note_view(view)
        return result

    def __getitem__(self, key: Any) -> RemoteArray:
        result = RemoteArray(self._connection, _layout.index(self._value, unwrap(key)))
        if _views.index_gives_view(key, result.shape):
            self._note_view(result)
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
        return RemoteArray(self._connection, self._value)

    __copy__ = copy

    def __deepcopy__(self, _: object) -> RemoteArray:
        return self.copy()

    def astype(
        self, dtype: DTypeLike, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> RemoteArray:
        result = _functions.astype(self._value, dtype, casting=casting)
        return self if result is self._source and not copy else RemoteArray(self._connection, result)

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
        link, source = self._connection.session.link, self._source
        link.read_available()
        if self._memory and self._memory.change is not None:
            return {"state": "a view of an array that has changed", "address": link.address}
        if not isinstance(source, Value):
            return {
                "state": "disconnected" if link.lost else "shape known at first use",
                "address": link.address,
            }
        if source.recorder:
            state = "in a channel's step"
        else:
            state = "disconnected" if link.lost else _state_of(source.call)
        size = format_bytes(self.nbytes)
        return dict(
            shape=str(self.shape), dtype=str(self.dtype), size=size, state=state, address=link.address
        )

    def __repr__(self) -> str:
        facts = self._facts()
        address = facts.pop("address")
        return f"<RemoteArray {', '.join(facts.values())}, at {address}>"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{key}</th><td>{html.escape(text)}</td></tr>" for key, text in self._facts().items())
        return f"<table><caption>RemoteArray</caption>{''.join(rows)}</table>"
