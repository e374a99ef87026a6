"""A standing list of steps in the daemon, fed one item after another."""

from __future__ import annotations

import contextlib
import threading
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

import numpy as np
from numpy.typing import ArrayLike

from . import _expressions, _jobs, _modes, _ops, _tensors
from ._array import RemoteArray
from ._calls import Call, Site, Until, origin_text, user_site
from ._cells import Home
from ._recorder import Recorder
from ._requests import Request
from ._session import Session
from ._values import Piece, Value, claim
from .errors import DisconnectedError


def _shaped(arrays: Sequence[Any], is_tuple: bool) -> Any:
    return tuple(arrays) if is_tuple else arrays[0] if arrays else None


class _Items:
    """A channel's outfeed, with a call for each item."""

    def __init__(self, session: Session) -> None:
        self._failures, self._busy = session.link.failures, session.link.busy_channels
        self.steps: list[Call] = []
        self.unanswered: deque[tuple[Call, int]] = deque()  # each with its bytes
        self.unanswered_bytes = 0
        self.discarded = False

    def expect(self, call: Call, size: int) -> None:
        self.unanswered.append((call, size))
        self.unanswered_bytes += size
        self._busy.add(self)

    def append(self, item: dict[str, Any]) -> None:
        (call, size), error = self.unanswered[0], item.get("error")
        if error and (step := item.get("step", len(self.steps))) < len(self.steps):
            call.what, call.site = self.steps[step].what, self.steps[step].site
        call.abandoned = self.discarded
        call.finish(error, item)
        if error:
            self._failures.note(call)
        self.unanswered.popleft()
        self.unanswered_bytes -= size
        if not self.unanswered:
            self._busy.discard(self)


class Channel:
    """From `Box.channel`. It iterates over the results of the items fed so far, in order.

    An item that failed raises in its turn. The state is then as before it, and the channel goes on.
    """

    def __init__(
        self,
        home: Home,
        step: Callable[..., Any],
        example: Sequence[object],
        state: Any,
        any_shape: bool,
    ) -> None:
        self._is_open = False
        self._home = home
        self._session = session = home._session
        self._any_shape = any_shape
        self._name = session.new_name()
        self._items = session.link.outfeeds[self._name] = _Items(session)
        self._feeding = threading.Lock()
        self._untaken: OrderedDict[int, tuple[Call, Site | None]] = OrderedDict()  # items, by their number
        self._seeds: list[int | None] = []
        self._fed = 0
        self._state_is_tuple = isinstance(state, tuple)
        self._state = [self._own_copy(one) for one in _jobs.as_tuple(state)]
        recorder = Recorder(session, any_shape)
        operands = [_jobs.operand(one) for one in example]
        self._ports = [
            recorder.placeholder(_jobs.shape_of(one), _jobs.common_dtype([one])) for one in operands
        ]
        with _modes.including(_modes.RECORDERS, recorder):
            outfeed = self._trace(recorder, step, state is not None)
        self._items.steps = recorder.calls
        args = {"channel": self._name, "steps": recorder.steps, "outfeed": outfeed, "device": session.device}
        args["infeed"] = [port.name for port in self._ports]
        values = [*(one.value for one in recorder.constants), *self._state]
        self._inputs = [call for one in values for call in one.calls]
        self._is_open = True
        opened = session.ask("open", args, Call("channel", user_site(), self._inputs))
        self._window, self._window_bytes = opened["window"], opened["window_bytes"]
        recorder.constants.clear()

    def _own_copy(self, initial: object) -> Value:
        """Closing binds the state's names again, so they must be nobody else's."""
        elements = _jobs.to_remote(self._session, initial, at_once=True)
        value = elements.value.concrete()
        if isinstance(initial, RemoteArray):
            (value,) = _jobs.submit(self._session, "copy", [elements], {})
        value.bounds = None
        if value.call:
            value.call.peeks = False
        value.hold(self)
        return value

    def _results(self, arrays: Sequence[Any]) -> list[Piece]:
        """Claims of values that have names and just these arrays' elements."""
        session, given = self._session, [_jobs.to_remote(self._session, one) for one in arrays]
        with session.lock:
            results = [claim(_expressions.packed(one)) for one in given]
            for one in results:
                _expressions.send(one.value)
                session.give_name(one.value)
        return results

    def _trace(self, recorder: Recorder, step: Callable[..., Any], has_state: bool) -> list[str | None]:
        arguments: list[Any] = [_ops.array_of(self._home, port) for port in self._ports]
        if has_state:
            old = [
                _ops.array_of(self._home, recorder.placeholder(v.shape, v.dtype, v.name)) for v in self._state
            ]
            returned = step(_shaped(old, self._state_is_tuple), *arguments)
            if not (isinstance(returned, tuple) and len(returned) == 2):
                raise TypeError("a step with a state must return the pair (state, outputs)")
            state, outputs = returned
        else:
            state, outputs = None, step(*arguments)
        self._outputs_are_tuple = isinstance(outputs, tuple)
        new, results = (self._results(_jobs.as_tuple(arrays)) for arrays in (state, outputs))
        before, after = (", ".join(f"{v.dtype} {v.shape}" for v in values) for values in (self._state, new))
        if before != after:
            raise ValueError(
                f"the step must give a state like the one it gets, but turns {before} into {after}"
            )
        return recorder.finish(
            [value.name for value in self._state], [one.value for one in new], [one.value for one in results]
        )

    def feed(self, *item: ArrayLike, repeat: int = 1) -> None:
        """Sends an item, on which the step runs `repeat` times. It waits only for room in the window."""
        self._feed(item, repeat)

    def _feed(self, item: Sequence[ArrayLike], repeat: int) -> int:
        """Gives the item's number."""
        if len(item) != len(self._ports):
            raise TypeError(f"this channel's items have {len(self._ports)} arrays, not {len(item)}")
        request = Request(self._session, "infeed")
        request.room = self._session.message_bytes
        operands = [self._checked(port, _jobs.operand(given)) for port, given in zip(self._ports, item)]
        for port, given in zip(self._ports, operands):
            _jobs.add_inputs(request, [given], port.dtype)
        size = self._session.message_bytes - request.room
        args = {"channel": self._name, "tensors": request.inputs, "repeat": _tensors.plain(repeat)}
        with self._feeding:
            if not self._is_open:
                raise ValueError("the channel is closed")
            if not self._has_room(size):
                self._session.link.drive(None, goal=Until(lambda: self._has_room(size)))
            number = self._fed
            call = Call(f"item {number}", user_site(), request.parents + self._inputs)

            def count() -> None:
                self._untaken[number] = call, call.site
                self._items.expect(call, size)
                self._fed += 1

            self._session.link.drive("infeed", args, borrows=request.borrows, on_queued=count)
        return number

    def _checked(self, port: Value, given: _jobs.Operand) -> _jobs.Operand:
        shape, dtype = _jobs.shape_of(given), _jobs.common_dtype([given])
        if len(shape) != len(port.shape) or (shape != port.shape and not self._any_shape):
            raise ValueError(f"the channel was opened for the shape {port.shape}, not {shape}")
        could_wrap = isinstance(given, Piece) and port.dtype.kind in "iu"
        if not np.can_cast(dtype, port.dtype, "safe" if could_wrap else "same_kind"):
            raise TypeError(f"the channel was opened for {port.dtype}, not {dtype}")
        if not isinstance(given, Piece):
            return given
        given.value.concrete()
        with self._session.lock:  # an item takes no views
            return _jobs.sent(claim(_expressions.packed(_jobs.cast(given, port.dtype))))

    def _has_room(self, size: int) -> bool:
        unanswered, in_flight = len(self._items.unanswered), self._items.unanswered_bytes
        return not unanswered or (unanswered < self._window and in_flight + size <= self._window_bytes)

    def __iter__(self) -> Channel:
        return self

    def __next__(self) -> Any:
        if not self._untaken:
            raise StopIteration
        return self._take(next(iter(self._untaken)))

    def _take(self, number: int) -> Any:
        call, site = self._untaken[number]
        if not call.done:
            self._session.link.drive(None, goal=call)
        del self._untaken[number]
        if call.error:
            feeding, origin = (f"item {number}", site), call.origin()
            self._session.fail(call, "" if (origin.what, origin.site) == feeding else origin_text(*feeding))
        self._seeds = call.result.get("seed", [])
        return _shaped([_tensors.decode(one) for one in call.result["tensors"]], self._outputs_are_tuple)

    @property
    def seeds(self) -> list[int]:
        """Those that the step's calls of `random` drew, for the last result taken. Repeat k adds k."""
        return [seed for seed in self._seeds if seed is not None]

    def map(self, *iterables: Iterable[ArrayLike], repeat: int = 1) -> Iterator[Any]:
        """Feeds an item from the iterables, as the built-in `map` would, and yields the results in order.

        It feeds ahead as far as the window allows. The results of items fed earlier are left for `next`.
        """
        numbers: deque[int] = deque()

        def results(waits: bool) -> Iterator[Any]:
            while numbers and (waits or numbers[0] < self._fed - len(self._items.unanswered)):
                if (number := numbers.popleft()) in self._untaken:
                    yield self._take(number)

        for item in zip(*iterables):
            numbers.append(self._feed(item, repeat))
            self._session.link.read_available()
            yield from results(False)
        yield from results(True)

    def close(self, *, discard: bool = False) -> Any:
        """Waits for the items, or with `discard` cancels them, and gives the last state as remote arrays.

        Results that were not taken can still be read. A failed one warns if there is a state, which lacks it.
        """
        session = self._session
        with self._feeding:
            if self._is_open:
                try:  # A close cannot be cancelled, so the wait comes first.
                    session.link.drive(None, goal=Until(lambda: discard or not self._items.unanswered))
                except BaseException:
                    self._discard_soon()
                    raise
                self._is_open = False
                self._items.discarded = discard
                session.ask("close", self._closing(discard))
                for call, _ in list(self._untaken.values()) if self._state else ():
                    if warning := call.origin().warning:
                        warning()
            for value in self._state if self._any_shape else ():
                value.learn_shape(session.ask("get", {"name": value.name, "size": 0})["shape"])
        return _shaped([_ops.array_of(self._home, value) for value in self._state], self._state_is_tuple)

    def __enter__(self) -> Channel:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        elif issubclass(kind, Exception):  # the items that were fed still count
            with contextlib.suppress(DisconnectedError):
                self.close()
        else:
            self._discard_soon()

    def _closing(self, discard: bool) -> dict[str, Any]:
        return {"channel": self._name, "keep": [value.name for value in self._state], "discard": discard}

    def _discard_soon(self) -> None:
        if self._is_open:
            self._is_open, self._items.discarded = False, True
            self._session.link.deferred.add("close", self._closing(True))

    __del__ = _discard_soon
