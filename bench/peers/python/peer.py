"""A worker for linalgd_bench: peer.py MODULE PEER. worker.h has the protocol.

MODULE is one of those beside this file. Its `start(PEER)` gives a ways.Peer.
"""

from __future__ import annotations

import importlib
import os
import socket
import struct
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ways import Peer, Problem

ORDER = struct.Struct("=qd")
ASSIGNMENT = struct.Struct("=4i32s128s64s16s")
REPORT = struct.Struct("=qqd112s")
TAKE_PROBLEM, WORK, SEND_RESULT = range(3)
ABSENT = -1


def receive(link: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    view = memoryview(data)
    while view:
        received = link.recv_into(view)
        if received == 0:
            raise EOFError
        view = view[received:]
    return data


def report(link: socket.socket, note: str, runs: int = 0, seconds: float = 0) -> None:
    link.sendall(REPORT.pack(runs, 0, seconds, note.encode()))


def read_problem(link: socket.socket) -> Problem:
    import numpy as np
    from ways import Problem

    def read_matrices(columns: int) -> Any:
        shape = (count, columns, n) if count > 1 else (columns, n)
        return np.frombuffer(receive(link, 8 * count * columns * n)).reshape(shape).swapaxes(-1, -2)

    n, count, columns, jobs, *texts = ASSIGNMENT.unpack(receive(link, ASSIGNMENT.size))
    op, address, token, _ = (text.rstrip(b"\0").decode() for text in texts)
    a = read_matrices(n)
    if op == "cholesky":
        a = np.tril(a) + np.tril(a, -1).swapaxes(-1, -2)
    elif op in ("triangular_solve", "cholesky_solve"):
        a = np.tril(a)
    inputs = (a, read_matrices(columns)) if columns else (a,)
    return Problem(op, tuple(x.copy(order="C") for x in inputs), jobs, address, token)


def obey(link: socket.socket, peer: Peer) -> None:
    from ways import fastest_way, repeat

    report(link, peer.title)
    while message := link.recv(ORDER.size, socket.MSG_WAITALL):
        kind, seconds = ORDER.unpack(message)
        if kind == TAKE_PROBLEM:
            name, way = fastest_way(peer, read_problem(link))
            note = f"{peer.title}, {name}"
            report(link, note)
        elif kind == WORK:
            report(link, note, *repeat(way, seconds))
        else:
            link.sendall(way.fresh_result().swapaxes(-1, -2).tobytes())


def serve(link: socket.socket, module: str, name: str) -> None:
    try:
        from ways import Absent

        try:
            peer = importlib.import_module(module).start(name)
        except Absent as reason:
            return report(link, str(reason), ABSENT)
    except ModuleNotFoundError as error:
        return report(link, f"{sys.executable} has no {error.name}", ABSENT)
    with closing(peer):
        obey(link, peer)


if __name__ == "__main__":
    # The peers spread a batch over the cores. Threads within one small matrix would only slow them down.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with socket.socket(fileno=sys.stdin.fileno()) as benchmark:
        serve(benchmark, *sys.argv[1:])
