"""The arguments of a `run`, or of a channel's step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, Callable

from . import _tensors
from ._calls import Call, Site, user_site
from ._op_table import OPS
from ._recorder import Recorder
from ._rules import Options, Outputs
from ._session import Session, Upload
from ._tensors import Array, DType
from ._values import Piece, Remote, Value, check_session
from ._views import Move

_TO_THE_END = 1 << 62
# These take microseconds on so many elements.
_LIGHT = frozenset([*(name for name, op in OPS.items() if op.shaping != "signature"), "matmul"])
MOST_POSTED_SIZE = 1 << 14


def recorder_among(operands: Sequence[Any]) -> Recorder | None:
    for one in operands:
        value = one if isinstance(one, Value) else getattr(one, "value", None)
        if value and value.recorder:
            recorder: Recorder = value.recorder
            return recorder
    return None


def _ops_for(move: Move) -> list[tuple[str, Options]]:
    """Ops that do to a tensor of any shape what the move did to the example."""
    kind, *details = move
    if kind == "slice":
        ranges = [[start or 0, _TO_THE_END if stop is None else stop] for start, stop in details[0]]
        return [("slice", {"ranges": ranges})] if ranges else []
    return [(kind, {"shape": details[0]} if kind == "reshape" else {})]


class Request:
    """It keeps what must live until it is sent. With a `recorder` it becomes a step."""

    __slots__ = "session op recorder inputs args held parents size borrows room uploads".split()

    def __init__(
        self,
        session: Session,
        op: str,
        options: Options | None = None,
        settings: Options | None = None,
        recorder: Recorder | None = None,
    ) -> None:
        self.session = session
        self.op = op
        self.recorder = recorder
        self.inputs: list[Any] = []
        self.args: dict[str, Any] = {"op": op, "inputs": self.inputs}
        self.size = 0 if op in _LIGHT else _TO_THE_END  # the elements that it reads and writes
        if options:
            self.args["options"] = options
        if session.device != "auto":
            self.args["device"] = session.device
        if settings:
            self.args.update(settings)
            self.size = _TO_THE_END
        self.held: list[Remote] = []  # a claim among them holds until the request is gone
        self.parents: list[Call] = []
        self.borrows = False
        self.room = -1 if recorder else session.piece_bytes  # for tensors in the message itself
        self.uploads: list[Upload] | None = None  # if a list, big arrays wait here for Session.send_run

    def send_arrays_behind(self) -> None:
        """A deadline counts from the job's arrival, so a job that has one still follows its arrays."""
        self.uploads = None if "timeout_ms" in self.args or self.recorder else []

    def add(self, operands: Iterable[Any]) -> None:
        """Python's numbers, what `carry` gives, and values or pieces that are no pending expressions."""
        for one in operands:
            if type(one) is Value and one.name and one.session is self.session:
                self.inputs.append(one.name)
                self.held.append(one)
                self.size += one.size
                if one.call:
                    self.parents.append(one.call)
            elif type(one) is float or type(one) is dict:
                self.inputs.append(one)
            elif isinstance(one, (Value, Piece)):
                self.inputs.append(self._spelled(one))
            else:
                self.inputs.append(_tensors.plain(_tensors.number(one)))

    def _spelled(self, operand: Remote) -> Any:
        value, window = operand.value, operand.window
        check_session(self.session, value)
        if value.name is None:
            assert value.known is not None
            if window is None and value.known.nbytes <= self.room:
                return self._inline(value.known, value.dtype)
            self.session.give_name(value)
        self.held.append(operand)
        self.size += math.prod(operand.shape)
        if value.call:
            self.parents.append(value.call)
        if window is None:
            return value.name
        if window.moves is not None and self.recorder:
            return self._follow(self.recorder, value, window.moves)
        offset = 0 if 0 in window.shape else window.offset
        view = {"name": value.name, "shape": window.shape, "strides": window.strides, "offset": offset}
        if window.part:
            view["part"] = window.part
        if value.recorder:
            view["of"] = value.shape
        return view

    def _follow(self, recorder: Recorder, value: Value, moves: Sequence[Move]) -> str | None:
        """Records the steps that make a view's elements, and gives their name."""
        name = value.name
        for op, options in (step for move in moves for step in _ops_for(move)):
            before, name = name, self.session.new_name()
            step = {"op": op, "inputs": [before], "options": options, "keep": [name]}
            recorder.record(step, [value], Call(op, user_site()))
        return name

    def carry(self, array: Array, dtype: DType, position: int, waits: bool) -> Value | dict[str, Any]:
        """The input for a local array. Shared memory goes by reference only if the caller `waits`."""
        _tensors.check_fit(array, dtype)
        session, size = self.session, array.size * dtype.itemsize
        if waits and (tensor := session.by_reference(array, dtype)):
            return tensor
        if size > session.piece_bytes and self.uploads is not None and not session.by_reference(array, dtype):
            value, name = Value(session, array.shape, dtype), session.new_name()
            value.take_name(name, opening := Call("put", user_site()))
            self.uploads.append(Upload(name, array, dtype, opening))
            self.args.setdefault("consume", []).append(position)
            return value
        return session.put(array, dtype) if size > self.room else self._inline(array, dtype)

    def _inline(self, array: Array, dtype: DType) -> dict[str, Any]:
        size = array.size * dtype.itemsize
        self.room -= size + 64
        self.size += array.size
        self.borrows |= size > _tensors.BORROW_BYTES
        return _tensors.encode(array, dtype)

    def new_call(self, what: str | None = None) -> Call:
        return Call(what or self.op, user_site(2), self.parents)

    def send(
        self, names: Sequence[str | None], call: Call, on_queued: Callable[[], None] | None = None
    ) -> None:
        """The outputs stay under the names. Ctrl-C cannot come between the sending and `on_queued`."""
        self.args["keep"] = names
        if self.recorder:
            self.recorder.record(self.args, [one.value for one in self.held], call)
            if on_queued:
                on_queued()
        elif self.uploads:
            self.session.send_run(self.args, call, self.borrows, self.uploads, on_queued)
        elif self.size > MOST_POSTED_SIZE or self.borrows or on_queued:
            self.session.link.drive("run", self.args, call, None, None, self.borrows, None, on_queued)
        else:
            self.session.link.post(self.args, call)

    def peek(self, call: Call) -> None:
        """Has the one output, a scalar, come back with the reply, since most are fetched."""
        if self.session.can_peek and not self.recorder:
            call.peeks = self.args["peek"] = True

    def make(self, outputs: Outputs, what: str, site: Site | None) -> list[Value]:
        """Sends it, and gives its outputs."""
        session, call, values, names = self.session, Call(what, site, self.parents), [], []
        for shape, dtype in outputs:
            if len(shape) > _tensors.MAX_RANK:
                _tensors.check_rank(shape)
            values.append(value := Value(session, shape, dtype, self.recorder))
            names.append(name := next(session.names))
            value.take_name(name, call)
            self.size += value.size
        if not shape and len(names) == 1:
            self.peek(call)
        self.send(names, call)
        return values
