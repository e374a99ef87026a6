"""The arguments of a `run`, or of a channel's step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from . import _tensors
from ._calls import Call, Site, user_site
from ._recorder import Recorder
from ._rules import Options, Outputs
from ._session import Session, Upload
from ._tensors import Array, DType
from ._values import Piece, Remote, Value, check_session
from ._views import Move

_TO_THE_END = 1 << 62


def recorder_among(operands: Sequence[Any]) -> Recorder | None:
    for one in operands:
        if (value := getattr(one, "value", None)) and value.recorder:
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

    __slots__ = "session op recorder inputs args values claims borrows room uploads".split()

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
        if options:
            self.args["options"] = options
        if session.device != "auto":
            self.args["device"] = session.device
        if settings:
            self.args.update(settings)
        self.values: list[Value] = []
        self.claims: list[Piece] = []
        self.borrows = False
        self.room = -1 if recorder else session.piece_bytes  # for tensors in the message itself
        self.uploads: list[Upload] | None = None  # if a list, big arrays wait here for Session.send_run

    def send_arrays_behind(self) -> None:
        """A deadline counts from the job's arrival, so a job that has one still follows its arrays."""
        self.uploads = None if "timeout_ms" in self.args or self.recorder else []

    def add_number(self, number: complex) -> None:
        self.inputs.append(number if type(number) is float else _tensors.plain(_tensors.number(number)))

    def add_remote(self, operand: Remote) -> None:
        """It is no pending expression."""
        value, window = operand.value, operand.window
        check_session(self.session, value)
        if value.name is None:
            assert value.known is not None
            if window is None and value.known.nbytes <= self.room:
                self._add_inline(value.known, value.dtype)
                return
            self.session.give_name(value)
        self.values.append(value)
        if window is None:
            self.inputs.append(value.name)
        elif window.moves is not None and self.recorder:
            self.inputs.append(self._follow(self.recorder, value, window.moves))
        else:
            offset = 0 if 0 in window.shape else window.offset
            view = {"name": value.name, "shape": window.shape, "strides": window.strides, "offset": offset}
            if window.part:
                view["part"] = window.part
            if value.recorder:
                view["of"] = value.shape
            self.inputs.append(view)

    def _follow(self, recorder: Recorder, value: Value, moves: Sequence[Move]) -> str | None:
        """Records the steps that make a view's elements, and gives their name."""
        name = value.name
        for op, options in (step for move in moves for step in _ops_for(move)):
            before, name = name, self.session.new_name()
            step = {"op": op, "inputs": [before], "options": options, "keep": [name]}
            recorder.record(step, [value], Call(op, user_site()))
        return name

    def add_array(self, array: Array, dtype: DType, waits: bool = False) -> None:
        """Shared memory goes by reference only if the caller `waits` for the reply."""
        _tensors.check_fit(array, dtype)
        session, size = self.session, array.size * dtype.itemsize
        if waits and (tensor := session.by_reference(array, dtype)):
            self.inputs.append(tensor)
        elif (
            size > session.piece_bytes and self.uploads is not None and not session.by_reference(array, dtype)
        ):
            value, name, opening = (
                Value(session, array.shape, dtype),
                session.new_name(),
                Call("put", user_site()),
            )
            value.take_name(name, opening)
            self.uploads.append(Upload(name, array, dtype, opening))
            self.args.setdefault("consume", []).append(len(self.inputs))
            self.add_remote(value)
        elif size > self.room:
            self.add_remote(session.put(array, dtype))
        else:
            self._add_inline(array, dtype)

    def _add_inline(self, array: Array, dtype: DType) -> None:
        size = array.size * dtype.itemsize
        self.room -= size + 64
        self.borrows |= size > _tensors.BORROW_BYTES
        self.inputs.append(_tensors.encode(array, dtype))

    def new_call(self, what: str | None = None, site: Site | None = None) -> Call:
        return Call(what or self.op, site or user_site(), [one.call for one in self.values if one.call])

    def send(
        self, names: Sequence[str | None], call: Call, on_queued: Callable[[], None] | None = None
    ) -> None:
        """The outputs stay under the names. Ctrl-C cannot come between the sending and `on_queued`."""
        self.args["keep"] = names
        if not self.recorder:
            self.session.send_run(self.args, call, self.borrows, self.uploads or (), on_queued)
            return
        self.recorder.record(self.args, self.values, call)
        if on_queued:
            on_queued()

    def make(self, outputs: Outputs, what: str | None = None, site: Site | None = None) -> list[Value]:
        """Sends it, and gives its outputs."""
        session, call, values = self.session, self.new_call(what, site), []
        for shape, dtype in outputs:
            _tensors.check_rank(shape)
            values.append(value := Value(session, shape, dtype, self.recorder))
            value.take_name(session.new_name(), call)
        self.send([value.name for value in values], call)
        return values
