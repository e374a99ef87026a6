"""Work of a usual size and of ten times that. Run by itself, it prints how the daemon's costs grow.

Each workload checks its answers, and calls `at_peak` while the daemon holds all of it."""

import resource
import socket
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from daemons import Daemon, wait_until  # noqa: E402
from wire import decode, encode, header  # noqa: E402

ONE = np.ones(1)
# Less than 32 bytes for each link of the longest chain, so that nothing can recurse on one.
STACK_BYTES = 512 << 10
WRITE_REQUESTS = 500


def pipeline(client, requests):
    """Sends (method, args) pairs without waiting, and gives their ids."""
    first = client.last_id + 1
    for at in range(0, len(requests), WRITE_REQUESTS):
        client.socket.sendall(
            b"".join(client.frame(m, **args) for m, args in requests[at : at + WRITE_REQUESTS])
        )
    return range(first, client.last_id + 1)


def add(*inputs, **args):
    return "run", {"op": "add", "inputs": list(inputs), **args}


def connections(daemon, count, at_peak):
    clients = [daemon.connect("ada") for _ in range(count)]
    requests = [client.start("add", ONE, i) for i, client in enumerate(clients)]
    for i, (client, request) in enumerate(zip(clients, requests, strict=True)):
        assert decode(client.wait(request)["outputs"][0]) == i + 1
    at_peak()
    for client in clients:
        client.socket.close()


def names(daemon, count, at_peak):
    with daemon.connect("ada") as client:
        tensor, every = encode(ONE), [f"{'@' * (i % 2)}{i:09}" for i in range(count)]
        for request in pipeline(client, [("put", {"name": name, "tensor": tensor}) for name in every]):
            client.wait(request)
        at_peak()
        assert len(client.call("list")["tensors"]) == count
        client.call("free", names=every[1::2])


def queued_jobs(daemon, count, at_peak):
    """They wait for one upload, join the queue at once with many priorities, and a third is cancelled."""
    with daemon.connect("ada") as client:
        release = client.promise("a", np.diag([2.0, 1.0]))
        job = {"op": "eigh", "inputs": ["a"], "options": {"vectors": False}}
        requests = pipeline(client, [("run", {**job, "priority": i % 97}) for i in range(count)])
        for request in pipeline(client, [("cancel", {"id": request}) for request in requests[::3]]):
            assert client.wait(request)["cancelled"]
        at_peak()
        release()
        for i, request in enumerate(requests):
            if i % 3 == 0:
                assert client.refusal(request).code == "cancelled"
            else:
                assert decode(client.wait(request)["outputs"][0]).tolist() == [1, 2]


def start_chain(client, name, length, at_peak):
    client.call("put", name=name, tensor=header(ONE))
    requests = pipeline(client, [add(name, 1, keep=[name])] * length)
    client.call("list")
    at_peak()
    return requests


def chain(daemon, length, at_peak):
    with daemon.connect("ada") as client:
        client.call("put", name="head", tensor=header(ONE))
        pipeline(client, [add("head", 1, keep=["@x"])] + [add("@x", 1, keep=["@x"])] * (length - 1))
        client.call("list")
        at_peak()
        client.send("write", name="head", offset=0, data=ONE.tobytes())
        assert client.get("@x") == length + 1
        client.call("free", names=["@x"])


def failing_chain(daemon, length, at_peak):
    with daemon.connect("ada") as client:
        requests = start_chain(client, "@x", length, at_peak)
        client.socket.shutdown(socket.SHUT_WR)
        assert len({client.refusal(request).code for request in requests}) == 1
    with daemon.connect("ada") as client:
        client.call("free", names=["@x"])


def abandoned_chain(daemon, length, at_peak):
    with daemon.connect("ada") as client:
        start_chain(client, "x", length, at_peak)


WORKLOADS = {
    connections: 200,
    names: 2000,
    queued_jobs: 2000,
    chain: 2000,
    failing_chain: 2000,
    abandoned_chain: 2000,
}


@dataclass
class Cost:
    seconds: float  # of the daemon's processor time
    peak_bytes: int  # that it has written to, over what it had at the start


def processor_seconds(daemon):
    process_clock = (~daemon.process.pid << 3) | 2
    return time.clock_gettime(process_clock)


def measure(workload, size):
    """On a new daemon, which must hold nothing of the user's afterwards."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    daemon = Daemon("[daemon]\nbusy_poll = no")
    try:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))
        with daemon.connect("admin") as admin:
            admin.run("eigh", np.eye(2))
            seconds, resident, peaks = processor_seconds(daemon), daemon.kernel_figure("RssAnon"), []
            workload(daemon, size, lambda: peaks.append(daemon.kernel_figure("RssAnon")))
            wait_until(lambda: admin.call("status")["connections"] == 1, "the connections to close")
            wait_until(lambda: daemon.memory_of("ada") == 0, "the user's memory to be free")
            return Cost(processor_seconds(daemon) - seconds, peaks[0] - resident)
    finally:
        daemon.stop()


def main():
    print(f"{'workload':16} {'size':>6} {'time':>9} {'memory':>10}   at ten times the size")
    for workload, size in WORKLOADS.items():
        pairs = [(measure(workload, size), measure(workload, 10 * size)) for _ in range(5)]
        usual = pairs[0][0]
        slower = np.median([large.seconds / small.seconds for small, large in pairs])
        larger = np.median([large.peak_bytes / small.peak_bytes for small, large in pairs])
        print(
            f"{workload.__name__:16} {size:6} {usual.seconds * 1e3:6.1f} ms {usual.peak_bytes >> 10:6} KiB"
            f"   {slower:4.1f} times the time, {larger:4.1f} times the memory"
        )


if __name__ == "__main__":
    main()
