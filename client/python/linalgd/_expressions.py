"""Elementwise calls, which are collected and sent as one job when something else needs their value.

Whatever takes or changes a pending expression does so with the session's lock.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Sequence
from typing import Any
from weakref import ref

from . import _bounds, _rules, _tensors
from ._calls import Call, Site, user_site
from ._requests import MOST_POSTED_SIZE, Request
from ._rules import Options
from ._session import Session
from ._tensors import LABELS, DType
from ._values import Claim, Elements, Piece, Remote, Value, check_session, claim, unclaimed
from .errors import DisconnectedError

_MOST_CALLS, _MOST_INPUTS = 48, 16  # in one `evaluate`
_FIRST_LETTER = ord("a")  # of the inputs' names
_NUMBERS = frozenset([int, float, complex])

# A function's weight is about how many additions it costs.
_LIGHT = """abs add cast complex conj copy copysign ceil equal floor fmax fmin greater greater_equal imag
isfinite isinf isnan less less_equal maximum minimum multiply negative not_equal positive real round sign
signbit square subtract trunc where"""
_WEIGHTS = {
    **dict.fromkeys(_LIGHT.split(), 1),
    **{op: 1 for op in _rules.ELEMENTWISE if op.startswith(("logical", "bitwise"))},
    **dict.fromkeys(["divide", "reciprocal", "sqrt"], 3),
}
_HEAVY = 16
_WEIGHT_OF_A_PASS = 4  # computing this much again is no dearer than storing it and reading it back
_WEIGHT_OF_A_JOB = 100_000

_WATCHED_BYTES = 1 << 16  # an expression that holds on to less is left alone
_MOST_WATCHED = 32


def call(session: Session, op: str, operands: Sequence[Any], dtype: DType, site: Site | None) -> Value:
    """The operands have the dtypes that the op wants. No number is a bool, and a cast takes no number."""
    if session.link.lost:
        raise DisconnectedError(session.link.lost)
    node = Value(session, (), dtype)
    shape: _tensors.Shape = ()
    parts, weight = 2 if op == "where" else 1, _WEIGHTS.get(op, _HEAVY)
    sources = held = largest = 0
    previous, is_even = None, True  # with one shape, no pending piece and no placeholder, all may fuse
    for one in operands:
        if type(one) is Value:
            value = one
        elif type(one) in _NUMBERS:
            sources += 1
            continue
        else:
            value = one.value
            if type(one) is Claim:  # which would keep its value from ever being overwritten
                operands = tuple(map(unclaimed, operands))
            if value.operands:
                is_even = False
        if one is previous:
            continue
        if value.session is not session:
            check_session(session, value)
        if previous is None:
            shape = one.shape
        elif one.shape != shape:
            shape, is_even = _rules.broadcast(shape, one.shape), False
        if value.recorder:
            value.recorder.check(value, node.recorder)
            node.recorder, is_even = value.recorder, False
        value.hold(node)
        if value.operands:
            parts += value.parts
            sources += value.sources
            weight += value.weight
            held += value.held_bytes
            size = value.largest
        else:
            size = value.size
            sources += 1
            held += size * value.dtype.itemsize
        if size > largest:
            largest = size
        previous = one
    node.op, node.site, node.operands, node.shape, node.was_computed = op, site, operands, shape, False
    node.size, node.parts, node.sources = math.prod(shape), parts, sources
    node.weight, node.held_bytes, node.largest = weight, held, largest
    if dtype.kind in "iu":
        node.bounds = _bounds.of_function(op, operands, dtype)
    if (not is_even and parts > 1 and _send_unfusable(node)) or parts > _MOST_CALLS or sources > _MOST_INPUTS:
        _shorten(node)
    if held > _WATCHED_BYTES and node.held_bytes > max(node.nbytes, _WATCHED_BYTES) and not node.recorder:
        session.watched.add(ref(node, session.watched.discard))
    return node


def cast(operand: Remote, dtype: DType, site: Site | None = None) -> Remote:
    """The operand itself if it has that dtype."""
    return operand if operand.dtype == dtype else call(operand.value.session, "cast", (operand,), dtype, site)


def packed(operand: Remote) -> Value:
    """A value that has just the operand's elements."""
    if operand.window is None:
        return operand.value
    return call(operand.value.session, "copy", (operand,), operand.dtype, user_site())


def _may_fuse(operand: Any, user: Value) -> bool:
    """Not through a view, not anew for each item of a channel, and no costly function over a broadcast."""
    if operand.window is not None or operand.value.recorder is not user.recorder:
        return False
    weight: int = operand.value.weight
    if operand.shape == user.shape or weight < 3:
        return True
    return bool(weight * (user.size - math.prod(operand.shape)) < _WEIGHT_OF_A_JOB)


def _pending_operands(node: Value) -> list[Any]:
    return [one for one in node.operands if type(one) not in _NUMBERS and one.value.operands]


def _send_unfusable(node: Value) -> bool:
    """Tells whether it has any such operands."""
    unfusable = [one.value for one in _pending_operands(node) if not _may_fuse(one, node)]
    for one in unfusable:
        send(one)
    return bool(unfusable)


def _shorten(node: Value) -> None:
    """Sends operands, the longest first, until the rest fits one job. Its figures are then exact."""
    while not (program := _Program(node)).fits:
        send(max(_pending_operands(node), key=lambda one: one.parts))
    values = [one.value for one in program.inputs if type(one) not in _NUMBERS]
    node.parts, node.sources = max(program.call_count, len(program.nodes)), len(program.inputs)
    node.weight = sum(_WEIGHTS.get(one.op, _HEAVY) for one in program.nodes)
    node.held_bytes = sum(one.nbytes for one in values)
    node.largest = max((one.size for one in values), default=0)


class _Program:
    """An expression as `evaluate` takes it."""

    __slots__ = ("inputs", "words", "nodes", "call_count", "text")

    def __init__(self, root: Value) -> None:
        self.inputs: list[Any] = []
        self.words: dict[Any, str] = {}
        self.nodes: list[Value] = []  # each after its operands
        self.call_count = 0
        self.text = ""
        last = self._spell(root)
        self.text += last

    @property
    def fits(self) -> bool:
        return self.call_count <= _MOST_CALLS and len(self.inputs) <= _MOST_INPUTS

    def _spell(self, node: Value) -> str:
        """Gives its call, and adds those below it to the text."""
        op, operands, words = node.op, node.operands, []
        for one in operands:
            kind = type(one)
            # A number's repr tells -0.0 from 0.0.
            key = repr(one) if kind in _NUMBERS else (one.value, one.window) if kind is Piece else one
            word = self.words.get(key)
            if word is None:
                if kind is not Value or not one.operands:
                    word = chr(_FIRST_LETTER + len(self.inputs))
                    self.inputs.append(one)
                elif one.op == "copy":
                    word = self._spell(one)
                else:
                    text = self._spell(one)
                    word = f"t{self.call_count}"
                    self.text += f"{word}={text};"
                self.words[key] = word
            words.append(word)
        self.nodes.append(node)
        if op == "copy":
            return words[0]
        self.call_count += 1
        if op == "cast":
            op = LABELS[node.dtype]
        elif op == "where" and type(operands[1]) in _NUMBERS and type(operands[2]) in _NUMBERS:
            words[1] = f"{LABELS[node.dtype]}({words[1]})"
            self.call_count += 1
        return f"{op}({','.join(words)})"


def _is_held_outside(value: Value) -> bool:
    """By an array, say, and not just by expressions."""
    return any(type(holder) is not Value for holder in value.live_holders())


def _is_worth_keeping(node: Value, site: Site | None) -> bool:
    """Whether it is costly, and seems to be used again: it has been, or an earlier line has stored it."""
    if node.was_computed:
        return True
    return node.site != site and node.size <= node.largest and _is_held_outside(node)


def _compile(root: Value, site: Site | None, keeps_root: bool, tidies: bool) -> _Program | None:
    """First sends the parts that should have jobs of their own. None if the root is one of them."""
    while root.operands:
        program = _Program(root)
        if root.weight > _WEIGHT_OF_A_PASS and _sends_costly_part(program, site, keeps_root, tidies):
            continue
        if not program.fits:  # a part that has been sent meanwhile is one more input
            _shorten(root)
        elif not (tidies and _minds_memory(root) and _saves_memory(program, keeps_root)):
            return program
    return None


def _sends_costly_part(program: _Program, site: Site | None, keeps_root: bool, tidies: bool) -> bool:
    for node in reversed(program.nodes[: -1 if keeps_root else None]):
        if node.weight > _WEIGHT_OF_A_PASS and _is_worth_keeping(node, site):
            send(node, tidies)
            return True
    return False


def _minds_memory(node: Value) -> bool:
    return node.held_bytes > _WATCHED_BYTES or bool(node.session.watched)


def _saves_memory(program: _Program, keeps_root: bool) -> bool:
    """Whether it has sent other expressions, to free memory or to let the root overwrite an input."""
    root = program.nodes[-1]
    if root.session.watched and tidy(root.session, program.nodes):
        return True
    if not keeps_root or root.held_bytes <= _WATCHED_BYTES:
        return False
    for one in program.inputs:
        if isinstance(one, Value) and (one.shape, one.dtype) == (root.shape, root.dtype):
            readers = [holder for holder in one.live_holders() if holder not in program.nodes]
            if all(type(reader) is Value for reader in readers) and _send_users(readers, one.nbytes - 1):
                return True
    return False


def _as_op(node: Value) -> Request:
    """For one whose operands are not pending."""
    options = {"dtype": LABELS[node.dtype]} if node.op == "cast" else None
    request = Request(node.session, node.op, options, None, node.recorder)
    request.add(node.operands)
    return request


def _as_evaluate(program: _Program, options: Options) -> Request:
    root = program.nodes[-1]
    request = Request(root.session, "evaluate", {"expression": program.text, **options}, None, root.recorder)
    request.add(program.inputs)
    request.size += root.size * len(program.nodes)
    for node in program.nodes:
        node.was_computed = True
    return request


def _consume(request: Request, program: _Program) -> list[str]:
    """Has it free the inputs that nothing will need once the root has been sent, and gives their names."""
    gone = {ref(program.nodes[-1])}
    for node in program.nodes[-2::-1]:
        if node.holders <= gone:
            gone.add(ref(node))
    unneeded = {one.value.name for one in request.held if one.value.holders <= gone}
    positions: dict[str, int] = {}
    for position, one in enumerate(request.inputs) if unneeded else ():
        name = one.get("name") if type(one) is dict else one
        if type(name) is str and name in unneeded:
            positions.setdefault(name, position)
    if positions:
        request.args["consume"] = list(positions.values())
    return list(positions)


def send(value: Value, tidies: bool = True) -> None:
    """If it is pending. A job on much memory consumes the inputs that are left with no holder."""
    if not value.operands:
        return
    spent = None
    if value.parts == 1 and not _minds_memory(value):
        request = _as_op(value)
    elif program := _compile(value, value.site, True, tidies):
        is_chain = len(program.nodes) > 1 or program.call_count > 1
        request = _as_evaluate(program, {}) if is_chain else _as_op(value)
        if value.held_bytes > _WATCHED_BYTES and not value.recorder:
            spent = _consume(request, program)
    else:
        return
    name = next(value.session.names)
    job = Call(value.op, value.site or user_site(), request.parents)
    request.size += value.size
    if not value.shape:
        request.peek(job)
    if not value.recorder:
        value.session.link.deferred.free_with(value, name, value.size)
    if spent or request.size > MOST_POSTED_SIZE:
        request.send([name], job, functools.partial(_commit, value, name, job, spent))
    else:  # after a Ctrl-C between these, a tiny job is only sent again
        request.send([name], job)
        _commit(value, name, job, spent)


def _commit(value: Value, name: str, job: Call, spent: list[str] | None) -> None:
    value.call, value.name = None if value.recorder else job, name
    let_go(value)
    if spent:
        value.session.link.deferred.forget(spent)


def ready(elements: Elements) -> Elements | Piece:
    """The same elements, or a claim of them, for a request. A copy of one element is read where that lies."""
    value, window = elements.value, elements.window
    if not value.operands:
        return elements
    with value.session.lock:
        if value.operands and value.op == "copy" and not value.shape:
            (original,) = value.operands
            if window is None:
                return claim(original)
            if not (window.part or value.recorder):
                spread = original.window._replace(shape=window.shape, strides=(0,) * len(window.shape))
                return claim(Piece(original.value, spread))
        send(value)
    return elements


def let_go(value: Value) -> None:
    """Of its operands, once it has a name or is known."""
    operands, value.operands = value.operands, ()
    for one in operands:
        if type(one) is Value:
            one.release(value)
        elif type(one) is Piece:
            one.value.release(value)


def reduce(name: str, operand: Remote, options: Options) -> Value:
    """One job, of which a pending operand is a part. Any `axis` is a tuple."""
    value, site = operand if isinstance(operand, Value) else operand.value, user_site(3)
    outputs = _rules.reduction_of(
        name, operand.shape, operand.dtype, options.get("axis"), options.get("keepdims")
    )
    program = None
    if value.operands and not operand.window:
        program = _compile(value, site, False, True)
    if program:
        request = _as_evaluate(program, {"reduce": name, **options})
    else:
        if value.operands:
            send(value)
        request = Request(value.session, name, options, None, value.recorder)
        request.add((operand,))
    (result,) = request.make(outputs, name, site)
    if result.dtype.kind in "iu":
        result.bounds = _bounds.of_op(name, [operand], options, result.dtype)
    return result


def tidy(session: Session, spared: Container[Value] = ()) -> bool:
    """Before the daemon's memory grows, sends the expressions that alone keep more of it than they need."""
    watched, has_sent = session.watched, False
    for entry in list(watched):
        node = entry()
        if node is None or node in spared:
            continue
        if node.operands and _is_held_outside(node):
            if len(watched) <= _MOST_WATCHED and _dead_bytes(node) <= node.nbytes:
                continue
            send(node, tidies=False)
            has_sent = True
        watched.discard(entry)
    return has_sent


def _dead_bytes(node: Value) -> int:
    values = {one.value for one in _Program(node).inputs if type(one) not in _NUMBERS}
    return sum(value.nbytes for value in values if not _is_held_outside(value))


def send_readers(value: Value, spared: Sequence[object]) -> bool:
    """Tries to leave the value with no holders but the spared, unless a copy of it would be cheaper."""

    def others() -> list[Any]:
        return [one for one in value.live_holders() if not any(one is other for other in spared)]

    readers = others()
    if readers and all(type(one) is Value for one in readers):
        _send_users(readers, 2 * value.nbytes + _WATCHED_BYTES)
        return not others()
    return not readers


def _send_users(readers: list[Value], most_bytes: int) -> bool:
    """The nearest results that anything holds. What lies between may be far larger.

    It empties the list, and tells whether it has sent any.
    """
    results: dict[Value, None] = {}
    seen: set[int] = set()
    while readers:
        node = readers.pop()
        if id(node) not in seen:
            seen.add(id(node))
            if _is_held_outside(node):
                results[node] = None
            else:
                readers += node.live_holders()
    if sum(one.nbytes for one in results) > most_bytes:
        return False
    for one in sorted(results, key=lambda one: one.parts):
        send(one, tidies=False)
    return bool(results)
