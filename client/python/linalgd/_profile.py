"""Where a connection's time goes: its jobs, transfers and waits, and the lines that caused them."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._calls import Call, Site, Until, user_site
from ._progress import format_bytes
from ._session import Session
from .errors import DisconnectedError

_MOST_LINES_SHOWN = 12
_SOURCE_COLUMNS = 60


@dataclass
class Job:
    """One op that was sent. `device` is None if it has failed or not finished. Times are the daemon's."""

    op: str
    device: str | None = None
    error: str | None = None
    queue_seconds: float = 0
    transfer_seconds: float = 0
    compute_seconds: float = 0


@dataclass
class Line:
    """What one line of the program has cost."""

    file: str
    number: int
    jobs: int = 0
    bytes_up: int = 0
    downloads: int = 0
    bytes_down: int = 0
    round_trips: int = 0
    wait_seconds: float = 0


@dataclass(repr=False)
class Profile:
    """From `Box.profile`. Bytes are those of tensors that crossed the socket."""

    jobs: list[Job] = field(default_factory=list)  # in the order in which they were sent
    lines: list[Line] = field(default_factory=list)  # once the block has ended, the longest wait first
    channel_items: int = 0
    seconds: float = 0

    @property
    def ops(self) -> list[str]:
        return [job.op for job in self.jobs]

    @property
    def bytes_up(self) -> int:
        return sum(line.bytes_up for line in self.lines)

    @property
    def downloads(self) -> int:
        return sum(line.downloads for line in self.lines)

    @property
    def bytes_down(self) -> int:
        return sum(line.bytes_down for line in self.lines)

    @property
    def round_trips(self) -> int:
        return sum(line.round_trips for line in self.lines)

    @property
    def wait_seconds(self) -> float:
        return sum(line.wait_seconds for line in self.lines)

    def __repr__(self) -> str:
        items = f", {_count(self.channel_items, 'channel item')}" if self.channel_items else ""
        summary = (
            f"{_duration(self.seconds)}, of which {_duration(self.wait_seconds)} waiting: "
            f"{_count(len(self.jobs), 'job')}{items}, {_count(self.round_trips, 'round trip')}, "
            f"{format_bytes(self.bytes_up)} up, "
            f"{format_bytes(self.bytes_down)} down in {_count(self.downloads, 'download')}"
        )
        return "\n\n".join(filter(None, [summary, _job_table(self.jobs), _line_table(self.lines)]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"


def _table(rows: Sequence[Sequence[object]], text_columns: tuple[int, ...]) -> str:
    """The first row has the headings. Nothing, if there is no other."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows)]
    formats = [f"{'<' if at in text_columns else '>'}{width}" for at, width in enumerate(widths)]
    lines = ["  ".join(map(format, map(str, row), formats)).rstrip() for row in rows]
    return "\n".join(lines) if len(rows) > 1 else ""


def _job_table(jobs: Sequence[Job]) -> str:
    groups: dict[tuple[str, str], list[tuple[float, ...]]] = {}
    for job in jobs:
        place = job.device or ("failed" if job.error else "unfinished")
        times = job.compute_seconds, job.transfer_seconds, job.queue_seconds
        groups.setdefault((job.op, place), []).append(times)
    totals = {key: [sum(column) for column in zip(*times)] for key, times in groups.items()}
    longest_first = sorted(totals, key=totals.__getitem__, reverse=True)
    rows = [(*key, len(groups[key]), *map(_duration, totals[key])) for key in longest_first]
    return _table([("op", "device", "jobs", "compute", "transfer", "queue"), *rows], (0, 1))


def _line_table(lines: Sequence[Line]) -> str:
    costly = [line for line in lines if line.round_trips or line.downloads or line.bytes_up]
    rows = [
        (
            f"{os.path.basename(line.file)}:{line.number}",
            _duration(line.wait_seconds),
            line.round_trips,
            format_bytes(line.bytes_up),
            format_bytes(line.bytes_down),
            linecache.getline(line.file, line.number).strip()[:_SOURCE_COLUMNS],
        )
        for line in costly[:_MOST_LINES_SHOWN]
    ]
    table = _table([("line", "waiting", "round trips", "up", "down", ""), *rows], (0, 5))
    hidden = len(costly) - len(rows)
    return f"{table}\nand {_count(hidden, 'more line')}" if hidden else table


def _data_bytes(message: dict[str, Any]) -> int:
    """Of all the tensors in a request's arguments, a reply or an outfeed."""
    tensors = [message, message.get("tensor")]
    tensors += [one for key in ("inputs", "outputs", "tensors") for one in message.get(key) or ()]
    return sum(len(one.get("data", b"")) for one in tensors if isinstance(one, dict))


class _Watcher:
    """Fills a profile."""

    def __init__(self) -> None:
        self.profile = Profile()
        self.unfinished: dict[Call, Job] = {}
        self.is_closing = False  # the last wait is the profile's own
        self._lines: dict[tuple[str, int], Line] = {}
        self._fetches: dict[Call, tuple[Line, bool]] = {}  # each with whether it starts a download
        self._since_wait: set[int] = set()  # the ids of what has been sent since the last wait began

    def _line(self, site: Site | None) -> Line:
        place = (site[0].co_filename, site[1]) if site else ("unknown", 0)
        if place not in self._lines:
            self._lines[place] = Line(*place)
            self.profile.lines.append(self._lines[place])
        return self._lines[place]

    def sent(self, method: str, args: dict[str, Any], call: Call | None) -> None:
        line = self._line(user_site())
        line.bytes_up += _data_bytes(args or {})
        self._since_wait.add(call.id if call else -1)
        self.profile.channel_items += method == "infeed"
        if call and method == "run":
            line.jobs += 1
            self.unfinished[call] = Job(args["op"])
            self.profile.jobs.append(self.unfinished[call])
        if call and method in ("run", "get") and not call.peeks:
            self._fetches[call] = line, not args.get("offset")

    def answered(self, call: Call, error: str | None, result: Any) -> None:
        if job := self.unfinished.pop(call, None):
            job.error = error
            if not error:
                job.device = result["device"]
                job.queue_seconds, job.transfer_seconds, job.compute_seconds = (
                    result["time_us"][part] / 1e6 for part in ("queue", "transfer", "compute")
                )
        if (fetch := self._fetches.pop(call, None)) and not error:
            line, is_first = fetch
            size = _data_bytes(result) if call.target is None else len(call.target)
            line.bytes_down += size
            line.downloads += is_first and size > 0

    def received(self, item: dict[str, Any]) -> None:
        if size := _data_bytes(item):
            line = self._line(user_site())
            line.bytes_down += size
            line.downloads += 1

    @contextlib.contextmanager
    def waiting(self, goal: Call | Until | None) -> Iterator[None]:
        if self.is_closing:
            yield
            return
        line, start = self._line(user_site()), time.perf_counter()
        if goal:
            # What was on its way during an earlier wait shares that one's round trip.
            number = goal.id if isinstance(goal, Call) else -1
            line.round_trips += number in self._since_wait if number >= 0 else bool(self._since_wait)
            self._since_wait.clear()
        try:
            yield
        finally:
            line.wait_seconds += time.perf_counter() - start


@contextlib.contextmanager
def profile(session: Session, quiet: bool = False) -> Iterator[Profile]:
    """A block that ends without an exception waits for its jobs. It prints on stderr unless `quiet`."""
    link, watcher, start = session.link, _Watcher(), time.perf_counter()
    link.watch(watcher)
    try:
        yield watcher.profile
        watcher.is_closing = True
        with contextlib.suppress(DisconnectedError):
            link.drive(None, goal=Until(lambda: not watcher.unfinished))
    finally:
        link.unwatch(watcher)
        watcher.profile.seconds = time.perf_counter() - start
        watcher.profile.lines.sort(key=lambda line: -line.wait_seconds)
        if not quiet:
            print(watcher.profile, file=sys.stderr)
