"""From an op and its operands to a `run` request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Union

import numpy as np
from numpy.typing import DTypeLike

from . import _modes, _rules, _shared, _tensors
from ._calls import Call, user_site
from ._recorder import Recorder
from ._rules import Options
from ._session import LazyValue, Session, Upload, Value, check_out
from ._tensors import F16, F32, F64, LABELS, Array, DType

Number = Union[bool, int, float, complex]
Operand = Union[Value, Array, Number]

_PYTHON_NUMBERS = (bool, int, float, complex)


def operand(value: object) -> Operand:
    """Python's numbers stay as they are, since NumPy promotes them differently from arrays."""
    if isinstance(value, Value):
        return value
    if isinstance(value, _PYTHON_NUMBERS) and not isinstance(value, np.generic):
        return value
    if isinstance(value, (list, tuple)) and _holds_remote(value):
        raise TypeError("a list of remote arrays is no array; np.stack joins them in the daemon")
    return _tensors.local_array(value)


def _holds_remote(nested: Sequence[object]) -> bool:
    return any(
        _holds_remote(one) if isinstance(one, (list, tuple)) else isinstance(one, Value) for one in nested
    )


def shape_of(value: Operand) -> _tensors.Shape:
    return getattr(value, "shape", ())


def as_tuple(arrays: Any) -> tuple[Any, ...]:
    return () if arrays is None else arrays if isinstance(arrays, tuple) else (arrays,)


def session_of(values: Iterable[object]) -> Session:
    for value in values:
        if isinstance(value, Value):
            return value.session
    raise TypeError("none of the arrays is remote; Box.put makes one so")


def remote(*values: object) -> list[Value]:
    """All as remote arrays, where at least one is."""
    session = session_of(values)
    return [to_remote(session, value) for value in values]


def to_remote(session: Session, value: object, dtype: DType | None = None) -> Value:
    value = operand(value)
    if isinstance(value, Value):
        _check_session(session, value)
        return value if dtype is None else cast(value, dtype)
    array = _tensors.local_array(value, dtype)
    return session.put(array, _tensors.wire_dtype(dtype or array.dtype))


def local_number(value: Any) -> Any:
    """For an argument that the client must know, such as a norm's order."""
    return value.scalar() if isinstance(value, Value) else value


def stand_in(value: Operand) -> Any:
    """What NumPy promotes as it would the operand, but costs nothing to compute with."""
    if isinstance(value, Value):
        return np.empty(0, value.dtype) if value.shape else np.ones((), value.dtype)
    return np.empty(0, value.dtype) if isinstance(value, np.ndarray) and value.ndim else value


def common_dtype(values: Iterable[Operand]) -> DType:
    return _tensors.wire_dtype(np.result_type(*map(stand_in, values)))


def cast(array: Value, dtype: DType) -> Value:
    """The array itself if it has that dtype."""
    return array if array.dtype == dtype else apply("cast", array, dtype=LABELS[dtype])


def apply(op: str, *inputs: Operand, **options: Any) -> Value:
    """An op with one output, and options that are already as the wire has them."""
    return submit(session_of(inputs), op, inputs, options)[0]


def create(session: Session, op: str, shape: object, dtype: DTypeLike, **options: object) -> Value:
    """An op without inputs."""
    return submit(session, op, (), wire_options({"shape": shape, "dtype": np.dtype(dtype), **options}))[0]


def full(session: Session, shape: object, value: complex, dtype: DTypeLike | None = None) -> Value:
    element = _tensors.local_array(np.full((), value, dtype))
    return create(session, "full", shape, element.dtype, value=_tensors.number(element.item()))


def wire_options(options: Options) -> Options:
    plain: Options = {}
    for key, value in options.items():
        if key == "dtype" and value is not None:
            is_label = isinstance(value, str) and value in _tensors.DTYPES
            plain[key] = value if is_label else LABELS[_tensors.wire_dtype(value)]
        elif key == "shape" and value is not None:
            plain[key] = _rules.as_shape(value)
        elif value is not None:
            plain[key] = _tensors.plain(value)
    return plain


def working_dtype(op: str, inputs: Sequence[Operand]) -> DType:
    """What an op's data are promoted to. Integers are computed with as float64, and halves as float32."""
    selector = _rules.SELECTORS.get(op)
    data = [one for position, one in enumerate(inputs) if position != selector]
    dtypes = {getattr(one, "dtype", None) for one in data}
    if len(dtypes) == 1 and (only := dtypes.pop()) is not None:
        dtype = _tensors.wire_dtype(only)
    else:
        dtype = common_dtype(data) if data else F64
    if op in _rules.COMPARISONS and all(common_dtype([one]).kind in "biu" for one in data):
        # A remote scalar's value is unknown, so it must not be narrowed.
        dtype = np.result_type(dtype, *(one.dtype for one in data if isinstance(one, Value)))
        if dtype.kind == "f":
            raise TypeError(f"{op}: no dtype holds both uint64 and signed integers; np.{op} compares them")
    if op in _rules.MOVERS or (dtype == F16 and op == "matmul"):
        return dtype
    return F32 if dtype == F16 else dtype if dtype.kind in "fc" else F64


def _selector_dtype(op: str, selector: Operand) -> DType:
    dtype = common_dtype([selector])
    if op == "where":
        return _tensors.BOOL
    if dtype.kind not in "iu" and np.prod(shape_of(selector)):
        raise TypeError(f"{op} takes integers for its pivots or indices, not {dtype}")
    return _tensors.I32 if op == "lu_solve" or dtype == _tensors.I32 else _tensors.I64


def _check_session(session: Session, value: Value) -> None:
    if value.session is not session:
        raise ValueError("the arrays belong to different connections; Box.keep hands one over")


class Request:
    """The arguments of a `run`, with what must live until they are sent."""

    def __init__(self, session: Session, op: str, options: Options, settings: Options | None) -> None:
        self.session = session
        self.op = op
        self.inputs: list[Any] = []
        self.args: dict[str, Any] = {"op": op, "inputs": self.inputs}
        if options:
            self.args["options"] = options
        if session.device != "auto":
            self.args["device"] = session.device
        if settings:
            self.args.update(settings)
        self.values: list[Value] = []
        self.borrows = False
        self.room = session.piece_bytes  # for tensors in the message itself
        self.uploads: list[Upload] | None = None  # if a list, big arrays wait here for Session.send_run

    def send_arrays_behind(self) -> None:
        """A deadline counts from the job's arrival, so a job that has one still follows its arrays."""
        self.uploads = None if "timeout_ms" in self.args else []

    def add_inputs(self, inputs: Sequence[Operand], dtype: DType, waits: bool = False) -> None:
        """Shared memory goes by reference only if the caller `waits` for the reply."""
        selector = _rules.SELECTORS.get(self.op)
        # A bare number takes its dtype from a tensor.
        takes_numbers = self.op in _rules.TAKE_NUMBERS and any(
            not isinstance(one, _PYTHON_NUMBERS) for at, one in enumerate(inputs) if at != selector
        )
        for position, one in enumerate(inputs):
            wanted = _selector_dtype(self.op, one) if position == selector else dtype
            if isinstance(one, Value):
                _check_session(self.session, one)
                self._add_value(cast(one, wanted))
            elif isinstance(one, np.ndarray):
                self._add_array(one, wanted, waits)
            elif takes_numbers and position != selector and wanted.kind in "fc":
                self.inputs.append(_tensors.plain(_tensors.number(one)))
            else:
                self._add_array(_tensors.local_array(one, wanted), wanted, waits)

    def _add_value(self, value: Value) -> None:
        self.values.append(value)
        self.inputs.append(value.name)

    def _add_array(self, array: Array, dtype: DType, waits: bool) -> None:
        _tensors.check_fit(array, dtype)
        size = array.size * dtype.itemsize
        if waits and (tensor := self.session.by_reference(array, dtype)):
            self.inputs.append(tensor)
        elif (
            size > self.session.piece_bytes
            and self.uploads is not None
            and not self.session.by_reference(array, dtype)
        ):
            opening = Call("put", user_site())
            value = self.session.new_value(array.shape, dtype, opening)
            self.uploads.append(Upload(value.name, array, dtype, opening))
            self.args.setdefault("consume", []).append(len(self.inputs))
            self._add_value(value)
        elif size > self.room:
            self._add_value(self.session.put(array, dtype))
        else:
            self.room -= size + 64
            self.borrows |= size > _tensors.BORROW_BYTES
            self.inputs.append(_tensors.encode(array, dtype))

    def new_call(self, what: str | None = None) -> Call:
        return Call(what or self.op, user_site(), [value.call for value in self.values if value.call])


def prepare(
    session: Session, op: str, inputs: Sequence[Operand], options: Options, settings: Options, waits: bool
) -> Request:
    """For a job that cannot be a channel's step.

    `waits` is for a caller that stays until the reply, and that sends the request's `uploads`.
    """
    for one in inputs:
        if isinstance(one, Value):
            one.concrete()
    request = Request(session, op, options, settings)
    if waits:
        request.send_arrays_behind()
    request.add_inputs(inputs, working_dtype(op, inputs), waits)
    return request


def submit(
    session: Session,
    op: str,
    inputs: Sequence[Operand],
    options: Options,
    settings: Options | None = None,
    dtype: DType | None = None,
    overwrite: Value | None = None,
    what: str | None = None,
) -> list[Value]:
    """Sends a job whose outputs stay in the daemon.

    `overwrite` is an array that the caller is about to replace by the result. Its name is bound again, so
    that the daemon can work in place. `what` is what errors call the job, if not by its op.
    """
    dtype = working_dtype(op, inputs) if dtype is None else dtype
    outputs = _rules.outputs_of(op, [shape_of(one) for one in inputs], dtype, options)
    for shape, _ in outputs:
        _tensors.check_rank(shape)
    request = Request(session, op, options, settings)
    recorder: Recorder | None = next(
        (one.recorder for one in inputs if isinstance(one, Value) and one.recorder), None
    )
    if _draws_seed(op, options):
        recorder = _modes.recorder_of(session)
    if recorder:
        request.room = -1
        request.add_inputs(inputs, dtype)
        return recorder.record(request.args, request.values, request.new_call(what), outputs)
    if overwrite is None:  # or an interrupted upload would cost the caller that array
        request.send_arrays_behind()
    request.add_inputs(inputs, dtype)
    call = request.new_call(what)
    if overwrite is not None and _may_rebind(session, overwrite, outputs):
        values = [overwrite]
    else:
        values = [session.new_value(shape, kind, call) for shape, kind in outputs]
    request.args["keep"] = [value.name for value in values]
    try:
        session.send_run(request.args, call, request.borrows, request.uploads or ())
    finally:
        if call.id >= 0:
            values[0].call = call
    return values


def _may_rebind(session: Session, old: Value, outputs: _rules.Outputs) -> bool:
    _check_session(session, old)
    return not old.recorder and old.owners <= 1 and outputs == [(old.shape, old.dtype)]


def _draws_seed(op: str, options: Options) -> bool:
    return op == "random" and "seed" not in options


def waits(array: Value) -> bool:
    """Whether a function that can raise is to wait until the job that makes this value has ended."""
    return not array.recorder and array.session not in _modes.PIPELINED.get()


def submit_checked(
    op: str, inputs: Sequence[Operand], options: Options, settings: Options, dtype: DType
) -> list[Value]:
    """Gives a job's outputs once it is known not to have failed, or at once in a pipeline."""
    outputs = submit(session_of(inputs), op, inputs, options, settings, dtype)
    if waits(first := outputs[0]) and first.call:
        first.session.wait(first.call)
    return outputs


def submit_dense_to_sparse(request: Request) -> list[LazyValue]:
    """The one op whose shapes only its reply tells."""
    session, call = request.session, request.new_call()
    values = [session.new_value((), _tensors.I64, call) for _ in range(2)]
    request.args["keep"] = [value.name for value in values]
    session.link.drive("run", request.args, call, borrows=request.borrows)

    def described(position: int) -> Value:
        value, tensor = values[position], session.wait(call)["outputs"][position]
        value.shape, value.dtype = tuple(tensor["shape"]), _tensors.dtype_of(tensor)
        return value

    return [lambda: described(0), lambda: described(1)]


def run(
    session: Session, op: str, inputs: Sequence[Operand], options: Options, settings: Options, out: Any
) -> list[Array]:
    """Runs a job and fetches its outputs, however large."""
    if _draws_seed(op, options) and _modes.recorder_of(session):
        raise TypeError("in a channel's step, run would give each item the same numbers; use Box.random")
    if outs := as_tuple(out):
        outputs = _rules.outputs_of(op, [shape_of(one) for one in inputs], working_dtype(op, inputs), options)
        if len(outs) != len(outputs):
            raise ValueError(f"{op} has {len(outputs)} outputs, but out has {len(outs)}")
        for array, (shape, dtype) in zip(outs, outputs):
            check_out(array, shape, dtype)
    request = prepare(session, op, inputs, options, settings, waits=True)
    places = [_place_for_output(session, array, inputs) for array in outs]
    if any(places):
        request.args["into"] = places
    return session.run(request.args, request.new_call(), request.borrows, outs, request.uploads or ())


def _place_for_output(session: Session, out: Array, inputs: Sequence[Operand]) -> dict[str, Any] | None:
    place = _shared.place_of(session.link, out)
    if not place or any(isinstance(one, np.ndarray) and np.may_share_memory(one, out) for one in inputs):
        return None
    return {**place, "size": out.nbytes}
