"""A connection's requests and replies, for any number of threads.

Bytes move in the threads that call. One lock guards the state and the socket, which never blocks. Of the
threads that wait, one polls and reads for all, and wakes the others. Finalizers may run inside that lock,
so they only append to queues, which leave with the next request or else from a janitor thread.
"""

from __future__ import annotations

import array
import contextlib
import os
import select
import socket
import ssl
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any, Callable, Protocol

import msgpack

from . import _interrupts
from ._calls import Call
from ._framing import Part, Reader, pack_in_parts
from .errors import DisconnectedError, Error

_TICK_SECONDS = 0.1  # how soon a wait notices Ctrl-C
_GATHER_SECONDS = 0.02  # how long frees wait for company
_NAMES_PER_FREE = 64  # these fit the smallest max_message
_REQUESTS_PER_READ = 64  # so that the replies to a long chain do not pile up in the daemon
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Goal(Protocol):
    @property
    def done(self) -> bool: ...


class Outfeed:
    """What has come for one channel or stream."""

    def __init__(self) -> None:
        self.items: deque[dict[str, Any]] = deque()
        self.count = 0


class Until:
    def __init__(self, condition: Callable[[], object]) -> None:
        self._condition = condition

    @property
    def done(self) -> bool:
        return bool(self._condition())


class Link:
    def __init__(self, connected: socket.socket, address: str) -> None:
        self.address = address
        self.lost: str | None = None
        self.outfeeds: weakref.WeakValueDictionary[str, Outfeed] = weakref.WeakValueDictionary()
        self._socket = connected
        self._tls = connected if isinstance(connected, ssl.SSLSocket) else None
        self._poll = select.poll() if hasattr(select, "poll") else None
        self._lock = threading.Lock()
        self._news = threading.Condition(self._lock)
        self._has_reader = False
        self._followers = 0
        self._packer = msgpack.Packer()
        self._last_id = self._read_at = 0
        calls: dict[int, Call] = {}
        self._calls = calls
        self._reader = Reader(lambda number: calls[number].target if number in calls else None)
        self._outbox: deque[Part] = deque()
        self._parts_sent = 0
        self._descriptors: dict[int, int] = {}  # by the number of the part that carries each
        self._dropped: deque[str] = deque()
        self._deferred: deque[tuple[str, dict[str, Any]]] = deque()
        self._bell: SimpleQueue[object] = SimpleQueue()
        self._rung = False
        self._has_janitor = False
        _links.add(self)

    def __del__(self) -> None:
        self._socket.close()
        self._bell.put(None)

    # Safe in finalizers

    def free_soon(self, name: str) -> None:
        if not self.lost:
            self._dropped.append(name)
            self._ring()

    def request_soon(self, method: str, args: dict[str, Any]) -> None:
        if not self.lost:
            self._deferred.append((method, args))
            self._ring()

    def abandon(self, call: Call) -> None:
        """Cancels a call and all that it waits for, and frees what its reply hands over."""
        call.abandoned = True
        for one in call.unfinished():
            if one.id >= 0:
                self.request_soon("cancel", {"id": one.id})
        self._free_spilled(call.result)

    def _free_spilled(self, result: Any) -> None:
        if isinstance(result, dict):
            for tensor in result.get("outputs", [result]):
                if "spilled" in tensor:
                    self.free_soon(tensor["spilled"])

    def _ring(self) -> None:
        if not self._rung:
            self._rung = True
            self._bell.put(None)

    # For callers

    def start_janitor(self) -> None:
        """Needed before anything is left to `free_soon` or `request_soon`."""
        if not self._has_janitor:
            self._has_janitor = True
            arguments = (weakref.ref(self), self._bell)
            threading.Thread(target=_tidy, args=arguments, name="linalgd janitor", daemon=True).start()

    def drive(
        self,
        method: str | None,
        args: dict[str, Any] | None = None,
        call: Call | None = None,
        goal: Goal | None = None,
        timeout: float | None = None,
        borrows: bool = False,
        descriptor: int | None = None,
        on_queued: Callable[[], None] | None = None,
    ) -> bool:
        """Sends a request, or without a call a notification, and moves bytes until the goal is reached.

        Without a goal that is when everything so far has left. False means that time ran out. With
        `borrows`, memoryviews in `args` are sent from where they lie; none is used after the return.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            handler = _interrupts.hold()
            try:
                with self._lock:
                    if method:
                        self._enqueue(method, args, call, borrows, descriptor)
                        method = None
                        if on_queued:
                            on_queued()
                    reached = None
                    try:
                        reached = self._pump(goal, deadline, handler is not None)
                    finally:
                        if self._outbox and not reached:
                            self._outbox = deque(map(bytes, self._outbox))
                            self._ring()
            finally:
                if handler:
                    _interrupts.release(handler)
            if reached is not None:
                return reached

    def glance(self) -> None:
        """Reads what has come, without waiting."""
        with contextlib.suppress(DisconnectedError):
            self.drive(None, goal=Call(), timeout=0)

    def withdraw(self, calls: Iterable[Call]) -> None:
        """Nothing is written to these calls' targets any more."""
        with self._lock:
            for call in calls:
                call.target = None
                self._reader.discard(call.id)

    def close(self) -> None:
        with self._lock:
            self._lose("it was closed")

    def disown(self) -> None:
        """In the child of a fork, where the lock may be held by a thread that is gone."""
        self._lock = threading.Lock()
        self._news = threading.Condition(self._lock)
        self._has_reader = False
        with self._lock:
            self._lose("it belongs to the process that this one was forked from; connect again")

    # With the lock held

    def _enqueue(
        self, method: str, args: object, call: Call | None, borrows: bool, descriptor: int | None
    ) -> None:
        if self.lost:
            raise DisconnectedError(self.lost)
        if self._dropped or self._deferred:
            self._enqueue_chores()
        message = (0, self._next_id(), method, (args,)) if call else (2, method, (args,))
        parts = pack_in_parts(self._packer, message) if borrows else [self._packer.pack(message)]
        if call:
            call.id = self._last_id
            self._calls[call.id] = call
        if descriptor is not None:
            self._descriptors[self._parts_sent + len(self._outbox)] = os.dup(descriptor)
        self._outbox.extend(parts)

    def _next_id(self) -> int:
        self._last_id = (self._last_id + 1) & 0xFFFFFFFF
        return self._last_id

    def _enqueue_chores(self) -> None:
        # Taken first, so that no name is freed ahead of a deferred request that binds it.
        names = [self._dropped.popleft() for _ in range(len(self._dropped))]
        chores = [self._deferred.popleft() for _ in range(len(self._deferred))]
        for start in range(0, len(names), _NAMES_PER_FREE):
            chores.append(("free", {"names": names[start : start + _NAMES_PER_FREE]}))
        packed = [self._packer.pack((0, self._next_id(), method, (args,))) for method, args in chores]
        self._outbox.append(b"".join(packed))

    def _pump(self, goal: Goal | None, deadline: float | None, interruptible: bool) -> bool | None:
        """None if Ctrl-C came first."""
        last_part = self._parts_sent + len(self._outbox)
        if goal is None and self._last_id // _REQUESTS_PER_READ != self._read_at:
            self._read_at = self._last_id // _REQUESTS_PER_READ
            self._read_if_free()
        seconds = _TICK_SECONDS
        while True:
            if self._outbox:
                self._write()
            if goal.done if goal else self._parts_sent >= last_part:
                return True
            if self.lost:
                raise DisconnectedError(self.lost)
            if interruptible and _interrupts.noted:
                return None
            if deadline is not None:
                if seconds == 0:
                    return False
                seconds = max(0, min(_TICK_SECONDS, deadline - time.monotonic()))
            if not self._has_reader:
                self._lead(seconds)
            else:
                self._follow(seconds)

    def _lead(self, seconds: float) -> None:
        self._has_reader = True
        try:
            if self._await_socket(self._poll, True, seconds):
                self._read()
        finally:
            self._has_reader = False
            if self._followers:
                self._news.notify_all()

    def _follow(self, seconds: float) -> None:
        if self._outbox:
            self._await_socket(self._poll and select.poll(), False, seconds)
            return
        self._followers += 1
        try:
            self._news.wait(seconds)
        finally:
            self._followers -= 1

    def _await_socket(self, poll: select.poll | None, to_read: bool, seconds: float) -> bool:
        """Sleeps without the lock."""
        descriptor, to_write = self._socket.fileno(), bool(self._outbox)
        self._lock.release()
        try:
            if poll:
                poll.register(descriptor, select.POLLIN * to_read | select.POLLOUT * to_write)
                return bool(poll.poll(seconds * 1000))
            try:
                return any(select.select([descriptor] * to_read, [descriptor] * to_write, [], seconds))
            except OSError:  # another thread has closed it
                return True
        finally:
            self._lock.acquire()

    def _write(self) -> None:
        outbox = self._outbox
        try:
            while outbox:
                part = outbox[0]
                if self._descriptors and self._parts_sent in self._descriptors:
                    count = self._send_with_descriptor(part)
                else:
                    count = self._socket.send(part)
                if count == len(part):
                    outbox.popleft()
                    self._parts_sent += 1
                else:
                    outbox[0] = memoryview(part)[count:]
        except _WOULD_BLOCK:
            pass
        except BaseException as error:
            if _is_from_socket(error):
                self._read()  # the daemon's last words
            self._break(error)

    def _send_with_descriptor(self, part: Part) -> int:
        rights = array.array("i", [self._descriptors[self._parts_sent]])
        count = self._socket.sendmsg([part], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
        os.close(self._descriptors.pop(self._parts_sent))
        return count

    def _read_if_free(self) -> None:
        if not self._has_reader:
            self._read()
            if self._followers:
                self._news.notify_all()

    def _read(self) -> None:
        reader = self._reader
        try:
            while not self.lost:
                count = self._socket.recv_into(reader.room)
                if not count:
                    self._lose("the daemon hung up")
                    return
                messages = reader.advance(count)
                for message in messages:
                    self._deliver(message)
                if messages and not (self._tls and self._tls.pending()):
                    return
        except _WOULD_BLOCK:
            pass
        except (ValueError, TypeError, LookupError, msgpack.UnpackException):
            self._lose("what answers there does not speak linalgd's protocol")
        except BaseException as error:
            self._break(error)

    def _deliver(self, message: Any) -> None:
        if message[0] == 2:
            if message[1] == "outfeed" and (outfeed := self.outfeeds.get(message[2][0]["channel"])):
                outfeed.items.append(message[2][0])
                outfeed.count += 1
            return
        _, number, error, result = message
        call = self._calls.pop(number, None)
        if call is None:
            if error and self._last_id == 1:
                self._lose(error)  # a refusal of the connection, ahead of its hello
            return
        if call.target is not None:
            target, call.target = call.target, None
            if error is None and "data" in result:
                target[:] = result.pop("data")
        call.finish(error, result)
        if call.abandoned:
            self._free_spilled(result)

    def _break(self, error: BaseException) -> None:
        if _is_from_socket(error):
            self._lose(getattr(error, "strerror", None) or str(error))
            return
        self._lose(f"{type(error).__name__} was raised in the middle of a message")
        raise error

    def _lose(self, cause: str) -> None:
        if self.lost:
            return
        self.lost = f"the connection to {self.address} has ended: {cause}"
        for call in self._calls.values():
            call.parents, call.target = (), None
            call.finish(f"disconnected: {self.lost}", None)
        self._calls.clear()
        self._outbox.clear()
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
        self._socket.close()
        self._bell.put(None)
        self._news.notify_all()

    def _do_chores(self) -> None:
        with self._lock:
            self._rung = False
            if not self.lost and (self._dropped or self._deferred):
                self._enqueue_chores()
            self._read_if_free()
            self._pump(None, None, False)


def _is_from_socket(error: BaseException) -> bool:
    """A signal handler's TimeoutError is an OSError too, but has no number."""
    return isinstance(error, OSError) and error.errno is not None


def _tidy(reference: weakref.ref[Link], bell: SimpleQueue[object]) -> None:
    """Sends what no request has taken along. It does not keep the link alive."""
    while True:
        bell.get()
        time.sleep(_GATHER_SECONDS)
        link = reference()
        if link is None or link.lost:
            return
        with contextlib.suppress(Error):
            link._do_chores()
        del link


_links: weakref.WeakSet[Link] = weakref.WeakSet()


def _disown_all() -> None:
    for link in list(_links):
        link.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
