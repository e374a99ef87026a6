"""From an op and its operands to a job."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any, Callable, Union

import numpy as np
from numpy.typing import DTypeLike

from . import _bounds, _expressions, _modes, _rules, _shared, _tensors
from ._calls import user_site
from ._cells import View
from ._requests import Request, recorder_among
from ._rules import Options
from ._session import Session
from ._tensors import BOOL, F32, F64, LABELS, Array, DType
from ._values import Elements, Piece, Value, check_session, claim

Number = Union[bool, int, float, complex]
Operand = Union[Piece, Array, Number]  # each piece is a claim
LazyValue = Callable[[], Value]  # waits for the shape

_PYTHON_NUMBERS = (bool, int, float, complex)
_REMOTE = (View, Piece, Value)
_UNKNOWN_SHAPE = (1 << 62,)  # a result counts as big until its shape is known
_NO_LOCK = contextlib.nullcontext()
_MOST_PARTS = 512  # of one `concatenate`


# Operands


def operand(value: object) -> Operand:
    """Python's numbers stay as they are, since NumPy promotes them differently from arrays."""
    if isinstance(value, View):
        return value._claim()
    if isinstance(value, Piece) or (isinstance(value, _PYTHON_NUMBERS) and not isinstance(value, np.generic)):
        return value
    if isinstance(value, (list, tuple)) and (inside := first_remote(value)) is not None:
        return _stacked(inside._cell.session, value)
    return _tensors.local_array(value)


def first_remote(nested: Sequence[object]) -> View | None:
    """In nested lists."""
    if not set(map(type, nested)).difference(_PYTHON_NUMBERS):
        return None
    for one in nested:
        found = first_remote(one) if isinstance(one, (list, tuple)) else one
        if isinstance(found, View):
            return found
    return None


def _stacked(session: Session, nested: Sequence[object]) -> Piece:
    """What np.array would make of a list that holds remote arrays."""
    rows: list[Operand] = []
    for one in nested:
        if isinstance(one, (list, tuple)) and (inside := first_remote(one)) is not None:
            one = inside._holding(_stacked(session, one).value)
        rows.append(operand((one if isinstance(one, View) else _tensors.local_array(one))[None]))  # type: ignore[index]
    if len({shape_of(one) for one in rows}) > 1:
        raise ValueError("setting an array element with a sequence: the list has an inhomogeneous shape")
    dtype = common_dtype(rows)
    while True:
        groups = (rows[start : start + _MOST_PARTS] for start in range(0, len(rows), _MOST_PARTS))
        joined = [claim(submit(session, "concatenate", one, {}, dtype=dtype)[0]) for one in groups]
        if len(joined) == 1:
            return joined[0]
        rows = list(joined)


def shape_of(value: object) -> _tensors.Shape:
    return getattr(value, "shape", ())


def as_tuple(arrays: Any) -> tuple[Any, ...]:
    return () if arrays is None else arrays if isinstance(arrays, tuple) else (arrays,)


def cast(elements: Elements, dtype: DType) -> Elements | Piece:
    if elements.dtype == dtype:
        return elements
    with elements.value.session.lock:
        return claim(_expressions.cast(elements, dtype))


def to_remote(session: Session, value: object, dtype: DType | None = None, at_once: bool = False) -> Piece:
    """A local array may change afterwards. Unless `at_once`, a small one travels with each job."""
    value = operand(value)
    if isinstance(value, Piece):
        check_session(session, value.value)
        return value if dtype is None else cast(value, dtype)
    array = _tensors.local_array(value, dtype)
    dtype = _tensors.wire_dtype(dtype or array.dtype)
    if at_once or array.size * dtype.itemsize > session.small_bytes:
        _tidy(session)
        result = session.put(array, dtype)
    else:
        result = Value(session, array.shape, dtype)
        result.known = array.astype(dtype, order="C")
    result.bounds = _bounds.of_array(array, dtype)
    return claim(result)


def _tidy(session: Session) -> None:
    if session.watched:
        with session.lock:
            _expressions.tidy(session)


def sent(elements: Piece) -> Piece:
    """Once its value is no longer pending."""
    if elements.value.operands:
        with elements.value.session.lock:
            _expressions.send(elements.value)
    return elements


# Dtypes and options


def stand_in(value: Any) -> Any:
    """What NumPy promotes as it would the operand, but costs nothing to compute with."""
    if isinstance(value, _REMOTE):
        return np.empty(0, value.dtype) if value.shape else np.ones((), value.dtype)
    return np.empty(0, value.dtype) if isinstance(value, np.ndarray) and value.ndim else value


def common_dtype(values: Iterable[object]) -> DType:
    return _tensors.wire_dtype(np.result_type(*map(stand_in, values)))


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


def working_dtype(op: str, inputs: Sequence[object]) -> DType:
    """What an op's data are promoted to. If it must, it takes integers as float64, and halves as float32."""
    if op in _rules.HAVE_SELECTORS:
        inputs = [one for position, one in enumerate(inputs) if _rules.role(op, position) == "data"]
    dtypes = {getattr(one, "dtype", None) for one in inputs}
    if len(dtypes) == 1 and (only := dtypes.pop()) is not None:
        dtype = _tensors.wire_dtype(only)
    else:
        dtype = common_dtype(inputs) if inputs else F64
        if op in _rules.COMPARISONS and all(common_dtype([one]).kind in "biu" for one in inputs):
            # A remote scalar's value is unknown, so it must not be narrowed.
            dtype = np.result_type(dtype, *(one.dtype for one in inputs if isinstance(one, _REMOTE)))
            if dtype.kind == "f":
                raise TypeError(
                    f"{op}: no dtype holds both uint64 and signed integers; np.{op} compares them"
                )
    if _rules.takes(op, dtype):
        return dtype
    wider = F32 if dtype == _tensors.F16 else F64 if dtype.kind in "biu" else dtype
    return wider if _rules.takes(op, wider) else dtype


def input_dtype(op: str, position: int, given: object, data: DType) -> DType:
    """Masks, pivots and indices do not share the dtype of the data."""
    role = _rules.role(op, position)
    if role in ("data", "bool"):
        return data if role == "data" else BOOL
    dtype = given.dtype if isinstance(given, _REMOTE) else common_dtype([given])
    if role == "own":
        return dtype
    if dtype.kind not in "iu" and np.prod(shape_of(given)):
        raise TypeError(f"{op} takes integers for its pivots or indices, not {dtype}")
    return _tensors.I32 if role == "i32" or dtype == _tensors.I32 else _tensors.I64


# Jobs


def add_inputs(request: Request, inputs: Sequence[Any], dtype: DType, waits: bool = False) -> None:
    """Each is an `Operand`, or with the session's lock any value or piece.

    Shared memory goes by reference only if the caller `waits` for the reply.
    """
    op = request.op
    operands: list[Any] = []
    for one in inputs:
        wanted = input_dtype(op, len(operands), one, dtype) if op in _rules.HAVE_SELECTORS else dtype
        if type(one) is Value and one.dtype is wanted:
            if one.operands:
                one = _expressions.ready(one)
        elif isinstance(one, (Value, Piece)):
            if one.dtype is not wanted or one.value.operands:
                check_session(request.session, one.value)
                one = _expressions.ready(cast(one, wanted))
        elif isinstance(one, np.ndarray):
            one = request.carry(one, wanted, len(operands), waits)
        elif not _goes_bare(op, len(operands), inputs, wanted):
            one = request.carry(_tensors.local_array(one, wanted), wanted, len(operands), waits)
        operands.append(one)
    request.add(operands)
    if request.session.watched:
        _tidy(request.session)


def _goes_bare(op: str, position: int, inputs: Sequence[Operand], dtype: DType) -> bool:
    """A bare number takes its dtype from a tensor."""
    if not _rules.takes_number(op, position):
        return False
    if _rules.role(op, position) == "own":
        return True
    data = (one for at, one in enumerate(inputs) if _rules.role(op, at) == "data")
    return dtype.kind in "fc" and not all(isinstance(one, _PYTHON_NUMBERS) for one in data)


def prepare(
    session: Session, op: str, inputs: Sequence[Operand], options: Options, settings: Options, waits: bool
) -> Request:
    """For a job that cannot be a channel's step.

    `waits` is for a caller that stays until the reply, and that sends the request's `uploads`.
    """
    for one in inputs:
        if isinstance(one, Piece):
            one.value.concrete()
    request = Request(session, op, options, settings)
    if waits:
        request.send_arrays_behind()
    add_inputs(request, inputs, working_dtype(op, inputs), waits)
    return request


def outputs_of(op: str, inputs: Sequence[Any], dtype: DType, options: Options) -> _rules.Outputs:
    outputs = _rules.outputs_of(op, [getattr(one, "shape", ()) for one in inputs], dtype, options)
    if op in _rules.UPDATES and isinstance(target := inputs[0], (Value, Piece)) and target.dtype == dtype:
        return [(target.value.shape, target.value.dtype)]
    return outputs


def submit(
    session: Session,
    op: str,
    inputs: Sequence[Any],
    options: Options,
    settings: Options | None = None,
    dtype: DType | None = None,
    what: str | None = None,
    outputs: _rules.Outputs | None = None,
) -> list[Value]:
    """Sends a job whose outputs stay in the daemon. The inputs are anything that `operand` takes.

    `what` is what errors call the job, if not by its op. `outputs` are for a caller that knows the shapes.
    """
    lock: Any = session.lock
    for one in inputs:
        if not (isinstance(one, View) and one._cell.value and one._cell.session is session):
            # An upload may take long, so claims keep the remote inputs as they are, and not the lock.
            lock = _NO_LOCK
    with lock:
        operands = list(map(operand if lock is _NO_LOCK else View._operand, inputs))
        dtype = working_dtype(op, operands) if dtype is None else dtype
        outputs = outputs or outputs_of(op, operands, dtype, options)
        recorder = None
        if session.has_steps:
            recorder = _modes.recorder_of(session) if _draws_seed(op, options) else recorder_among(operands)
        request = Request(session, op, options, settings, recorder)
        if lock is _NO_LOCK:
            request.send_arrays_behind()
        add_inputs(request, operands, dtype)
        values = request.make(outputs, what or op, user_site(3))
        if values[0].dtype.kind in "iu" and len(values) == 1:
            values[0].bounds = _bounds.of_op(op, operands, options, values[0].dtype)
    return values


def submit_any(
    session: Session, op: str, inputs: Sequence[Any], options: Options, settings: Options | None = None
) -> Sequence[Value | LazyValue]:
    """The same, also for the ops whose shapes only the reply tells."""
    if _rules.knows_shapes(op, options):
        return submit(session, op, inputs, options, settings)
    inputs = list(map(operand, inputs))
    if recorder_among(inputs):
        raise TypeError(f"a channel's step cannot use {op}, since the shape of its result is not known")
    _rules.check_count(op, len(inputs))
    request = prepare(session, op, inputs, options, settings or {}, waits=False)
    values = request.make([(_UNKNOWN_SHAPE, BOOL)] * _rules.output_count(op, options), op, user_site())
    if op == "nonzero" or (op == "compress" and common_dtype(inputs[:1]).kind in "iu"):
        values[0].bounds = _bounds.of_op(op, inputs, options, _tensors.I64)

    def described(value: Value, position: int) -> LazyValue:
        def describe() -> Value:
            assert value.call
            tensor = session.wait(value.call)["outputs"][position]
            value.dtype = _tensors.dtype_of(tensor)
            value.learn_shape(tensor["shape"])
            return value

        return describe

    return [described(value, position) for position, value in enumerate(values)]


def create(session: Session, op: str, shape: object, dtype: DTypeLike, **options: object) -> Value:
    """An op without inputs."""
    return submit(session, op, (), wire_options({"shape": shape, "dtype": np.dtype(dtype), **options}))[0]


def full(session: Session, shape: object, value: complex, dtype: DTypeLike | None = None) -> Value:
    element = _tensors.local_array(np.full((), value, dtype))
    return create(session, "full", shape, element.dtype, value=_tensors.number(element.item()))


def _draws_seed(op: str, options: Options) -> bool:
    return op == "random" and "seed" not in options


def waits(value: Value) -> bool:
    """Whether a function that can raise is to wait until the job that makes it has ended."""
    return not value.recorder and value.session not in _modes.PIPELINED.get()


def run(
    session: Session, op: str, inputs: Sequence[Operand], options: Options, settings: Options, out: Any
) -> list[Array]:
    """Runs a job and fetches its outputs, however large."""
    if _draws_seed(op, options) and _modes.recorder_of(session):
        raise TypeError("in a channel's step, run would give each item the same numbers; use Box.random")
    if outs := as_tuple(out):
        if not _rules.knows_shapes(op, options):
            raise TypeError(f"{op} takes no `out`, since only its reply tells the shape of its result")
        outputs = outputs_of(op, inputs, working_dtype(op, inputs), options)
        if len(outs) != len(outputs):
            raise ValueError(f"{op} has {len(outputs)} outputs, but out has {len(outs)}")
        for array, (shape, dtype) in zip(outs, outputs):
            _tensors.check_out(array, shape, dtype)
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
