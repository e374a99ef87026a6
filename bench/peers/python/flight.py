"""Cholesky by an Arrow Flight server with NumPy, in a process of its own on loopback.

A client keeps one do_exchange stream open. A small job is a message of metadata alone, which skips Arrow's
framing, and a batch goes in pieces of 2 MiB. Results stay in the buffers in which they arrive.
"""

from __future__ import annotations

import queue
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import flight
from ways import THREADS, Peer, Problem, Way, Ways

PIECE_BYTES = 2 << 20
SCHEMA = pa.schema([pa.field("entries", pa.float64(), nullable=False)])


def to_batch(matrices: np.ndarray) -> Any:
    return pa.RecordBatch.from_arrays([pa.array(matrices.reshape(-1))], schema=SCHEMA)


def from_batch(batch: Any, n: int) -> np.ndarray:
    return np.asarray(batch.column(0).to_numpy()).reshape(-1, n, n)


def chunks(reader: Any) -> Iterator[Any]:
    read = reader.read_chunk
    try:
        while True:
            yield read()
    except StopIteration:
        return


def factor_piece(batch: Any, n: int) -> Any:
    return to_batch(np.linalg.cholesky(from_batch(batch, n)))


def answer_metadata(reader: Any, writer: Any, n: int) -> None:
    write, cholesky, shape = writer.write_metadata, np.linalg.cholesky, (n, n)
    for chunk in chunks(reader):
        write(cholesky(np.ndarray(shape, np.float64, chunk.app_metadata)))


def answer_pieces(reader: Any, writer: Any, n: int) -> None:
    writer.begin(SCHEMA)
    for chunk in chunks(reader):
        writer.write_batch(factor_piece(chunk.data, n))


def answer_pieces_in_threads(reader: Any, writer: Any, n: int) -> None:
    """One thread reads, one writes, and one for each core factors."""
    results: queue.SimpleQueue[Future[Any] | None] = queue.SimpleQueue()

    def write_results() -> None:
        while result := results.get():
            writer.write_batch(result.result())

    writer.begin(SCHEMA)
    with ThreadPoolExecutor(1) as sender, ThreadPoolExecutor(THREADS) as workers:
        sending = sender.submit(write_results)
        try:
            for chunk in chunks(reader):
                results.put(workers.submit(factor_piece, chunk.data, n))
        finally:
            results.put(None)
        sending.result()


ANSWERS = {answer.__name__: answer for answer in (answer_metadata, answer_pieces, answer_pieces_in_threads)}


class Server(flight.FlightServerBase):  # type: ignore[misc]
    def do_exchange(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        answer, n = descriptor.command.decode().split()
        ANSWERS[answer](reader, writer, int(n))


class Flight(Peer):
    title = f"pyarrow {pa.__version__}, NumPy {np.__version__}"
    trials = 3

    def __init__(self, name: str) -> None:
        self.server = subprocess.Popen(
            [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.server.stdout
        port = int(self.server.stdout.readline())
        # A proxy in the environment must not get the traffic.
        self.client = flight.connect(
            f"grpc://127.0.0.1:{port}", generic_options=[("grpc.enable_http_proxy", 0)]
        )
        self.sender = ThreadPoolExecutor(1)
        self.writers: list[Any] = []

    def open_stream(self, answer: Any, n: int) -> tuple[Any, Any]:
        writer, reader = self.client.do_exchange(
            flight.FlightDescriptor.for_command(f"{answer.__name__} {n}")
        )
        self.writers.append(writer)
        return writer, reader

    def small_jobs(self, a: np.ndarray, from_thread: bool) -> Way:
        shape = a.shape[-2:]
        matrices = list(a.reshape(-1, *shape))
        writer, reader = self.open_stream(answer_metadata, shape[0])
        write, read = writer.write_metadata, reader.read_chunk

        def send() -> None:
            for matrix in matrices:
                write(matrix)

        def run() -> list[np.ndarray]:
            if from_thread:
                self.sender.submit(send)
            else:
                send()
            return [np.ndarray(shape, np.float64, read().app_metadata) for _ in matrices]

        return Way(run, lambda: np.stack(run()))

    def batch(self, a: np.ndarray, answer: Any) -> Way:
        n = a.shape[-1]
        step = max(PIECE_BYTES // a[0].nbytes, 1)
        pieces = [a[first : first + step] for first in range(0, len(a), step)]
        writer, reader = self.open_stream(answer, n)
        writer.begin(SCHEMA)

        def send() -> None:
            for piece in pieces:
                writer.write_batch(to_batch(piece))

        def run() -> list[np.ndarray]:
            self.sender.submit(send)
            return [from_batch(reader.read_chunk().data, n) for _ in pieces]

        return Way(run, lambda: np.concatenate(run()))

    def ways(self, problem: Problem) -> Ways:
        (a,) = problem.inputs
        if a.ndim > 2 and problem.jobs == 1:
            return {
                "pieces in turn": partial(self.batch, a, answer_pieces),
                f"pieces in {THREADS} threads": partial(self.batch, a, answer_pieces_in_threads),
            }
        ways: Ways = {"metadata": partial(self.small_jobs, a, False)}
        if problem.jobs > 1:
            ways["metadata, sent by a thread"] = partial(self.small_jobs, a, True)
        return ways

    def close(self) -> None:
        self.sender.shutdown()
        for writer in self.writers:
            writer.close()
        self.client.close()
        self.server.communicate()


start = Flight

if __name__ == "__main__":
    with Server("grpc://127.0.0.1:0") as server:
        print(server.port, flush=True)
        sys.stdin.read()  # ends with the client, however that ends
