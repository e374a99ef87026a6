"""A connection's requests and replies, for any number of threads.

Bytes move in the threads that call. One lock guards the state and the socket, which never blocks. Of the
threads that wait, one polls and reads for all, and wakes the others.
"""

from __future__ import annotations

import atexit
import contextlib
import math
import os
import select
import socket
import ssl
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable
from typing import Any, Callable

import msgpack

from . import _interrupts
from ._calls import Call, Outfeed, Until, Watcher
from ._deferred import Deferred
from ._failures import Failures
from ._framing import Part, Reader, pack_in_parts
from .errors import DisconnectedError

_TICK_SECONDS = 0.1  # how soon a wait notices Ctrl-C
_POLLING_SECONDS = 1e-4  # waking from a sleep takes a good part of a wait as short as this
_MOST_SUSPENDED_SECONDS = 0.05
_CLOSING_SECONDS = 0.25  # how long a close waits to learn of failures
_REQUESTS_PER_READ = 64  # so that the replies to a long chain do not pile up in the daemon
_MOST_POSTED_BYTES = 1024  # so that the daemon works while a long chain is still being made
_MOST_CRUMBS = 16  # that jobs and waits leave for later
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

_yield_core = getattr(os, "sched_yield", lambda: None)


class Link:
    def __init__(self, connected: socket.socket, address: str) -> None:
        self.address = address
        self.lost: str | None = None
        self.outfeeds: weakref.WeakValueDictionary[str, Outfeed] = weakref.WeakValueDictionary()
        self.busy_channels: set[Outfeed] = set()  # with unanswered items, even if they have been dropped
        self.deferred = Deferred(self._flush)
        self.failures = Failures()
        self._watchers: list[Watcher] = []
        self._socket = connected
        self._tls = connected if isinstance(connected, ssl.SSLSocket) else None
        self._poll = select.poll() if hasattr(select, "poll") else None  # for reading alone
        if self._poll:
            self._poll.register(connected, select.POLLIN)
        self._lock = threading.Lock()
        self._news = threading.Condition(self._lock)
        self._has_reader = False
        self._followers = 0
        self._packer = msgpack.Packer()
        self._last_id = 0
        self._unread = 0  # requests since the last read
        self.polls_from = math.inf  # before this time, a wait sleeps at once
        calls: dict[int, Call] = {}
        self._calls = calls
        self._reader = Reader(lambda number: calls[number].target if number in calls else None)
        self._outbox: deque[Part] = deque()
        self._posted = b""  # requests that are to follow the outbox
        self._parts_sent = 0
        self._descriptors: dict[int, int] = {}  # by the number of the part that carries each
        _links.add(self)

    def __del__(self) -> None:
        if sys.is_finalizing():
            self._socket.close()
        else:
            self.close()

    def abandon(self, call: Call) -> None:
        """Cancels a call and all that it waits for, and frees what its reply hands over."""
        self.deferred.start_flusher()
        call.abandoned = True
        for one in call.unfinished():
            one.abandoned = True
            if one.id >= 0:
                self.deferred.add("cancel", {"id": one.id})
        self._free_spilled(call.result)

    def _free_spilled(self, result: Any) -> None:
        if isinstance(result, dict):
            for tensor in result.get("outputs", [result]):
                if "spilled" in tensor:
                    self.deferred.add("free", {"names": [tensor["spilled"]]})

    def watch(self, watcher: Watcher) -> None:
        with self._lock:
            self._watchers.append(watcher)

    def unwatch(self, watcher: Watcher) -> None:
        with self._lock:
            self._watchers.remove(watcher)

    def note_received(self, tensor: dict[str, Any]) -> None:
        if self._watchers:
            with self._lock:
                for watcher in self._watchers:
                    watcher.received(tensor)

    def post(self, args: dict[str, Any], call: Call) -> None:
        """Runs a job that takes less time than a send of its own. It leaves with whatever leaves next."""
        with self._lock:
            posted = self._posted
            if not (len(posted) > _MOST_POSTED_BYTES or self.deferred.queue or self._watchers or self.lost):
                # Ctrl-C may come between any two of these. The reply is then at worst ignored.
                if not posted:
                    self.deferred.wake(None)
                call.id = self._last_id = (self._last_id + 1) & 0xFFFFFFFF
                self._posted = posted + self._packer.pack((0, call.id, "run", (args,)))
                self._calls[call.id] = call
                self._unread += 1
                return
        self.drive("run", args, call)

    def drive(
        self,
        method: str | None,
        args: dict[str, Any] | None = None,
        call: Call | None = None,
        goal: Call | Until | None = None,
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
                    elif self._posted:
                        self._enqueue_earlier(_MOST_CRUMBS)
                    reached, pump = None, self._pump_watched if self._watchers else self._pump
                    try:
                        reached = pump(goal, deadline, handler is not None)
                    finally:
                        if self._outbox and not reached:
                            self._outbox = deque(map(bytes, self._outbox))
                            self.deferred.wake(None)
            finally:
                if handler:
                    _interrupts.release(handler)
            if reached is not None:
                return reached

    def round_trip(self, method: str, args: dict[str, Any], **how: Any) -> Any:
        """The result of a request that needs no cancelling. `how` is `drive`'s timeout or descriptor."""
        call = Call()
        if not self.drive(method, args, call, call, **how):
            raise DisconnectedError(f"{self.address} has not answered within {how['timeout']} s")
        if call.error:
            raise call.exception()
        return call.result

    def read_available(self) -> None:
        """Reads what has come, without waiting."""
        with contextlib.suppress(DisconnectedError):
            self.drive(None, goal=Call(), timeout=0)

    def withdraw(self, calls: Iterable[Call]) -> None:
        """Nothing is written to these calls' targets any more."""
        with self._lock:
            for call in calls:
                call.target = None
                self._reader.discard(call.id)

    def warn_of_failures(self) -> None:
        """Of all that nothing has raised. Work that is about to end gets a moment to do so."""

        def is_idle() -> bool:
            return not (self.busy_channels or any(call.site for call in self._calls.values()))

        if not self.lost:
            with contextlib.suppress(DisconnectedError):
                self.drive(None, goal=Until(is_idle), timeout=_CLOSING_SECONDS)
        with self._lock:
            calls = self.failures.take()
        for call in calls:
            if call.warning:
                call.warning()

    def close(self) -> None:
        try:
            self.warn_of_failures()
        finally:
            with self._lock:
                self._lose("it was closed")

    def disown(self) -> None:
        """In the child of a fork, where the lock may be held by a thread that is gone."""
        self._lock = threading.Lock()
        self._news = threading.Condition(self._lock)
        self._has_reader = False
        with self._lock:
            for call in self.failures.take():
                call.mark_seen()  # they are the parent's to tell of
            self._lose("it belongs to the process that this one was forked from; connect again")

    # With the lock held

    def _enqueue(
        self, method: str, args: Any, call: Call | None, borrows: bool, descriptor: int | None
    ) -> None:
        if self.lost:
            raise DisconnectedError(self.lost)
        number = self._last_id = (self._last_id + 1) & 0xFFFFFFFF
        message = (0, number, method, (args,)) if call else (2, method, (args,))
        parts = pack_in_parts(self._packer, message) if borrows else [self._packer.pack(message)]
        has_earlier = self._enqueue_earlier(_MOST_CRUMBS if method == "run" else 0)
        if has_earlier and descriptor is None:  # one write for both; a descriptor goes with its own request
            self._outbox[-1] += parts.pop(0)  # type: ignore[operator]
        if descriptor is not None:
            self._descriptors[self._parts_sent + len(self._outbox)] = os.dup(descriptor)
        self._outbox += parts
        if call:
            call.id = number
            self._calls[number] = call
            self._unread += 1
        for watcher in self._watchers:
            watcher.sent(method, args, call)

    def _enqueue_earlier(self, most_crumbs: int) -> bool:
        """As one part, all that was posted or deferred. False if there is none."""
        parts = [self._posted]
        if self.deferred.queue or len(self.deferred.crumbs) > most_crumbs:
            for method, args in self.deferred.take():
                self._last_id = (self._last_id + 1) & 0xFFFFFFFF
                parts.append(self._packer.pack((0, self._last_id, method, (args,))))
        if packed := b"".join(parts):
            self._outbox.append(packed)
            self._posted = b""
        return bool(packed)

    def _pump_watched(
        self, goal: Call | Until | None, deadline: float | None, interruptible: bool
    ) -> bool | None:
        with contextlib.ExitStack() as waits:
            if goal is None or not (goal.done or (deadline is not None and deadline <= time.monotonic())):
                for watcher in self._watchers:
                    waits.enter_context(watcher.waiting(goal))
            return self._pump(goal, deadline, interruptible)

    def _pump(self, goal: Call | Until | None, deadline: float | None, interruptible: bool) -> bool | None:
        """None if Ctrl-C came first."""
        last_part = self._parts_sent + len(self._outbox)
        if self._unread >= _REQUESTS_PER_READ and goal is None:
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
            if self._await_socket(True, seconds):
                self._read()
        finally:
            self._has_reader = False
            if self._followers:
                self._news.notify_all()

    def _follow(self, seconds: float) -> None:
        self._followers += 1
        try:
            if self._outbox:
                self._await_socket(False, seconds)
            else:
                self._news.wait(seconds)
        finally:
            self._followers -= 1

    def _await_socket(self, to_read: bool, seconds: float) -> bool:
        """Waits without the lock."""
        descriptor, to_write = self._socket.fileno(), bool(self._outbox)
        self._lock.release()
        try:
            if self._poll and not to_write:
                return self._await_reply(self._poll.poll, seconds)
            if self._poll:
                poll = select.poll()
                poll.register(descriptor, select.POLLIN * to_read | select.POLLOUT)
                return bool(poll.poll(seconds * 1000))
            try:
                return any(select.select([descriptor] * to_read, [descriptor] * to_write, [], seconds))
            except OSError:  # another thread has closed it
                return True
        finally:
            self._lock.acquire()

    def _await_reply(self, poll: Callable[[float], object], seconds: float) -> bool:
        """A wait begins awake, and offers its core meanwhile, since the daemon may need that.

        A long one suspends this: either the jobs are long, or another program has taken the core.
        """
        start = now = time.perf_counter()
        limit = start + min(seconds, _POLLING_SECONDS)
        while not (has_come := poll(0)) and self.polls_from <= now < limit:
            _yield_core()
            now = time.perf_counter()
        if not has_come:
            has_come, now = poll(seconds * 1000), time.perf_counter()
        if now - start > _POLLING_SECONDS:
            self.polls_from = max(self.polls_from, now + min(10 * (now - start), _MOST_SUSPENDED_SECONDS))
        return bool(has_come)

    def _write(self) -> None:
        outbox = self._outbox
        try:
            while outbox:
                part = outbox[0]
                if self._descriptors and self._parts_sent in self._descriptors:
                    count = socket.send_fds(self._socket, [part], [self._descriptors[self._parts_sent]])
                    os.close(self._descriptors.pop(self._parts_sent))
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
                self._read()  # the daemon may have sent an error before it hung up
            self._break(error)

    def _read_if_free(self) -> None:
        if not self._has_reader:
            self._read()
            if self._followers:
                self._news.notify_all()

    def _read(self) -> None:
        reader, self._unread = self._reader, 0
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
            outfeed = self.outfeeds.get(message[2][0]["channel"]) if message[1] == "outfeed" else None
            if outfeed is not None:
                outfeed.append(message[2][0])
                for watcher in self._watchers:
                    watcher.received(message[2][0])
            return
        _, number, error, result = message
        call = self._calls.pop(number, None)
        if call is None:
            if error and self._last_id == 1:
                self._lose(error)  # a refusal of the connection, ahead of its hello
            return
        for watcher in self._watchers:
            watcher.answered(call, error, result)
        if call.target is not None:
            target, call.target = call.target, None
            if error is None and "data" in result:
                target[:] = result.pop("data")
        call.finish(error, result)
        if error or self.failures.undecided:
            self.failures.note(call)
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
        self.busy_channels.clear()
        self.failures.undecided.clear()
        self._outbox.clear()
        self._posted = b""
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])
        self._socket.close()
        self.deferred.wake(None)
        self._news.notify_all()

    def _flush(self) -> bool:
        with self._lock, contextlib.suppress(DisconnectedError):
            if not self.lost:
                self._enqueue_earlier(0)
            self._read_if_free()
            self._pump(None, None, False)
        return not self.lost


def _is_from_socket(error: BaseException) -> bool:
    """A signal handler's TimeoutError is an OSError too, but has no number."""
    return isinstance(error, OSError) and error.errno is not None


_links: weakref.WeakSet[Link] = weakref.WeakSet()


def _disown_all() -> None:
    for link in list(_links):
        link.disown()


@atexit.register
def _warn_at_exit() -> None:
    for link in list(_links):
        link.warn_of_failures()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
