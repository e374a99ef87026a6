"""Tensors as the package knows them, and who holds each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeVar, Union
from weakref import ref

from ._calls import Call, Site
from ._tensors import Array, DType, Shape, real_dtype
from ._views import Window

Bounds = tuple[int, int]  # the least and the most that an array of integers may contain


class Value:
    """A tensor that never changes in the eyes of whatever holds it.

    It is in the daemon under `name`, which is freed with this object. A small one may be here too, or only
    here, as `known`. In a channel's step, a value with a `recorder` stands for each item's tensor.

    `holders` are the cells, pending expressions and claims that need it. Its last holder may have the daemon
    overwrite it, so take hold and look at holders only with the session's lock.

    A call of an elementwise op is a value too, which is pending while it has `operands`. It is no subclass,
    since Python is far quicker where each line meets only one type.
    """

    __slots__ = """session name shape size dtype call recorder known bounds is_finite holders operands
    op site parts sources weight held_bytes largest was_computed __weakref__""".split()

    # Of an expression. The figures cover all that was pending below it when it was made. Sums take what is
    # shared at each use.
    op: str
    site: Site | None
    parts: int  # its calls
    sources: int  # its inputs
    weight: int
    held_bytes: int  # of the tensors that it reads
    largest: int  # the size of its largest input
    was_computed: bool  # as a part of some job, which did not keep it

    window = None

    def __init__(self, session: Any, shape: Shape, dtype: DType, recorder: Any = None) -> None:
        self.session = session  # a Session, which lies a layer above
        self.name: str | None = None
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype = dtype
        self.call: Call | None = None  # which makes it
        self.recorder = recorder
        self.known: Array | None = None
        self.bounds: Bounds | None = None
        self.is_finite = False  # known to have no NaN or Inf
        self.holders: set[ref[Any]] = set()
        self.operands: Sequence[Any] = ()  # values, pieces and numbers, until it is sent

    @property
    def value(self) -> Value:
        return self

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def calls(self) -> tuple[Call, ...]:
        return (self.call,) if self.call else ()

    def learn_shape(self, shape: Sequence[int]) -> None:
        self.shape, self.size = tuple(shape), math.prod(shape)

    def take_name(self, name: str, call: Call | None) -> None:
        if not self.recorder:
            self.session.link.deferred.free_with(self, name, self.size)
            self.call = call
        self.name = name

    def hold(self, holder: object) -> None:
        """Until the holder is released or gone. No Python code runs then, which would swallow a Ctrl-C."""
        holders = self.holders
        holders.add(ref(holder, holders.discard))

    def release(self, holder: object) -> None:
        self.holders.discard(ref(holder))

    def live_holders(self) -> list[Any]:
        return [holder for one in list(self.holders) if (holder := one()) is not None]

    def concrete(self) -> Value:
        """Itself, unless it is a placeholder."""
        if self.recorder:
            raise TypeError("an array in a channel's step stands for every item, and so has no value")
        return self


class Piece:
    """A value as seen through a window, or without one the whole of it."""

    __slots__ = ("value", "window", "shape", "dtype", "__weakref__")

    def __init__(self, value: Value, window: Window | None) -> None:
        self.value = value
        self.window = window
        self.shape: Shape = value.shape if window is None else window.shape
        self.dtype: DType = real_dtype(value.dtype) if window and window.part else value.dtype


class Claim(Piece):
    """Its elements stay as they are for as long as it lives."""

    __slots__ = ()


Remote = Union[Value, Piece]
Elements = TypeVar("Elements", bound=Remote)


def claim(operand: Remote) -> Piece:
    value = operand if isinstance(operand, Value) else operand.value
    piece = Claim(value, operand.window)
    value.hold(piece)
    return piece


def unclaimed(operand: Any) -> Any:
    """A number as it is, and a whole value as itself."""
    if not isinstance(operand, Piece):
        return operand
    return operand.value if operand.window is None else Piece(operand.value, operand.window)


def check_session(session: Any, value: Value) -> None:
    if value.session is not session:
        raise ValueError("the arrays belong to different connections; Box.keep hands one over")
