"""Pipelined conversations that together use every method, and that know their right answers.

Each gives a name an older value before the one that it reads back, so that a failure which let the older one
show would be a wrong answer.
"""

import contextlib
import fcntl
import mmap
import os
import re
import socket
import ssl

import numpy as np
from daemons import token_of
from wire import decode, encode, header, pack, positive_definite

OLD, NEW = np.full((2, 2), 7.0), np.array([[4.0, 2.0], [2.0, 10.0]])
# Lands as a payload; lies on pooled pages; is cut into slices.
MEDIUM, LARGE, BATCH = np.arange(600.0), np.arange(40000.0), positive_definite(2, 30000)
BROKEN = (ConnectionError, ssl.SSLError)


def equals(expected, pick=lambda result: result):
    return lambda result: np.allclose(decode(pick(result)), expected, rtol=1e-12, atol=1e-12)


def gives(expected):
    return equals(expected, lambda result: result["outputs"][0])


class Conversation:
    def __init__(self):
        self.frames, self.checks, self.items = [], {}, []
        self.replies, self.outfeeds = {}, []

    def ask(self, method, check=lambda result: True, fails=None, descriptor=None, **args):
        """`check` judges a result. `fails` is the code of an error that is expected in its place."""
        request = len(self.checks) + 100
        self.frames.append((pack([0, request, method, [args]]), descriptor))
        self.checks[request] = check, fails
        return request

    def run(self, op, *inputs, check=lambda result: True, **args):
        return self.ask("run", check, op=op, inputs=list(inputs), **args)

    def feed(self, check, **args):
        self.frames.append((pack([2, "infeed", [{"channel": "c", **args}]]), None))
        self.items.append(check)

    def succeeded(self, request):
        return request in self.replies and self.replies[request][0] is None

    @property
    def bytes(self):
        return b"".join(frame for frame, _ in self.frames)

    def send(self, client):
        if self.frames[0][1] is None:
            client.socket.sendall(self.bytes)
        else:
            first = self.frames[0]
            socket.send_fds(client.socket, [first[0]], [first[1]])
            client.socket.sendall(self.bytes[len(first[0]) :])

    def listen(self, client):
        self.replies, self.outfeeds = client.replies, client.outfeeds
        with contextlib.suppress(*BROKEN):
            while not self.is_answered() and client.receive():
                pass
            if not isinstance(client.socket, ssl.SSLSocket):
                with contextlib.suppress(OSError):
                    client.socket.shutdown(socket.SHUT_WR)
                while client.receive():
                    pass

    def fed(self):
        return [outfeed for outfeed in self.outfeeds if outfeed["channel"] == "c"]

    def is_answered(self):
        return len(self.replies) == len(self.checks) and len(self.fed()) == len(self.items)

    def surprises(self):
        """Holds what has come to its checks, and gives the errors that were not expected."""
        errors = []
        for request, (error, result) in self.replies.items():
            check, fails = self.checks[request]
            assert error or (not fails and check(result)), f"request {request} is wrong: {str(result)[:300]}"
            errors += [error] if error and error.split(":")[0] != fails else []
        assert len(self.fed()) <= len(self.items)
        for outfeed, check in zip(self.fed(), self.items, strict=False):
            assert "error" in outfeed or check(outfeed), f"a wrong item: {outfeed}"
            errors += [outfeed["error"]] if "error" in outfeed else []
        return errors

    def hold(self, connect, cause=None):
        """True if all went well. Otherwise the connection was closed, or an error names the cause."""
        self.replies, self.outfeeds = {}, []
        with contextlib.suppress(*BROKEN), connect() as client:
            client.socket.settimeout(60)
            with contextlib.suppress(*BROKEN):
                self.send(client)
            self.listen(client)
        errors = self.surprises()
        assert not errors or (cause and any(re.search(cause, error) for error in errors)), errors
        return self.is_answered() and not errors


def login(talk):
    talk.ask("hello", lambda result: result["user"] == "ada", token=token_of("ada"))


def brief(talk):
    """Something of everything in few bytes."""
    login(talk)
    talk.ask("put", name="@x", tensor=header(NEW))
    talk.run("cholesky", "@x", keep=["y"])
    talk.ask("write", name="@x", offset=0, data=NEW.tobytes())
    talk.ask("open", channel="c", infeed=["x"], outfeed=["x"], steps=[])
    talk.feed(equals(OLD, lambda outfeed: outfeed["tensors"][0]), tensors=[OLD])
    talk.ask("get", equals(np.linalg.cholesky(NEW)), name="y")


def payloads(talk):
    login(talk)
    talk.run("negative", MEDIUM, check=gives(-MEDIUM))
    talk.ask("put", name="x", tensor=header(MEDIUM))
    talk.ask("write", name="x", offset=0, data=MEDIUM.tobytes())
    talk.ask("get", equals(MEDIUM), name="x")


def names(talk):
    for name in ("x", "@x"):
        talk.ask("put", name=name, tensor=OLD)
        talk.ask("put", name=name, tensor=NEW)
        talk.ask("get", equals(NEW), name=name, layout="col")
        talk.run("negative", name, keep=[name])
        talk.ask("get", equals(-NEW), name=name)
        talk.ask("fail", names=[name], error="invalid_argument: for a reason")
        talk.ask("get", fails="invalid_argument", name=name)
    talk.ask("list", lambda result: all(one["state"] == "failed" for one in result["tensors"]))
    talk.ask("free", names=["x"])
    talk.ask("get", fails="not_found", name="x")
    talk.ask("status", lambda result: len(result["users"]) >= 1)
    talk.ask("nothing", fails="unknown_method")


def last_good(talk):
    first = talk.ask("put", name="@x", tensor=OLD)
    talk.ask("put", name="late", tensor=header(NEW))
    second = talk.run("negative", "late", keep=["@x"])
    talk.run("cholesky", -NEW, keep=["@x"], fails="not_positive_definite")
    talk.ask("write", name="late", offset=0, data=NEW.tobytes())
    talk.ask("restore", name="@x")
    talk.ask(
        "get",
        lambda result: equals(-NEW)(result)
        if talk.succeeded(second)
        else talk.succeeded(first) and equals(OLD)(result) or not talk.is_answered(),
        name="@x",
    )


def uploads(talk):
    data = LARGE.tobytes()
    talk.ask("put", name="x", tensor=OLD)
    talk.ask("put", name="x", tensor=header(LARGE))
    talk.run("sum", "x", check=gives(LARGE.sum()), timeout_ms=600_000)
    talk.ask("write", name="x", offset=0, data=data[:16])
    talk.ask("write", data=data[16:8000], name="x", offset=16)
    talk.ask("write", name="x", offset=8000, data=data[8000:])
    talk.ask("get", lambda result: result["data"] == data[8:5000], name="x", offset=8, size=4992)
    talk.run("concatenate", *["x"] * 40, keep=["y"])
    talk.run("negative", "x", spill=100, check=lambda result: "spilled" in result["outputs"][0])


def cancelling(talk):
    talk.ask("put", name="late", tensor=header(NEW))
    talk.ask("put", name="x", tensor=OLD)
    jobs = [talk.run("negative", "late", keep=["x"], fails="cancelled") for _ in range(3)]
    for job in jobs:
        talk.ask("cancel", id=job)
    talk.ask("write", name="late", offset=0, data=NEW.tobytes())
    talk.ask("get", fails="cancelled", name="x")


def pausing(talk):
    """Each long job is passed by the next, and one is cancelled."""
    talk.ask("put", name="a", tensor=np.diag(np.arange(150.0)) + np.eye(150, k=1) + np.eye(150, k=-1))
    talk.run("eig", "a", keep=["v", "w"])
    talk.run("eig", "a", keep=["x", "y"], priority=1)
    talk.ask("cancel", id=talk.run("eig", "a", priority=2, fails="cancelled"))
    talk.run("sum", "v", check=gives(149 * 75.0))


def ops(talk):
    square = positive_definite(40)
    talk.run("solve", square, square, check=gives(np.eye(40)), options={"condition": True})
    talk.run("eigh", encode(square, "col"), check=gives(np.linalg.eigvalsh(square)))
    talk.run("dense_to_sparse", np.eye(2), check=gives([[0, 0], [1, 1]]))
    talk.run("add", MEDIUM, 1, check=gives(MEDIUM + 1))


def slices(talk):
    def is_whole(result):
        parts = [decode(outfeed["tensors"][0]) for outfeed in talk.outfeeds]
        return (len(parts) > 1 or result["device"] != "cpu") and np.allclose(np.concatenate(parts), factors)

    factors = np.linalg.cholesky(BATCH)
    talk.run("cholesky", BATCH, stream="s", check=is_whole)


def merged(talk):
    for scale in range(1, 4):
        talk.run("inv", scale * NEW, check=gives(np.linalg.inv(scale * NEW)))
    talk.ask("put", name="late", tensor=header(NEW))
    for scale in range(1, 5):
        talk.run("lstsq", "late", scale * NEW, check=gives(scale * np.eye(2)))
    talk.ask("write", name="late", offset=0, data=NEW.tobytes())


def channels(talk):
    def state(items):
        return OLD + NEW * sum(2 for outfeed in items if "error" not in outfeed)

    talk.ask("put", name="sum", tensor=OLD)
    steps = [
        {"op": "add", "inputs": ["x", 0], "keep": ["y"]},
        {"op": "add", "inputs": ["sum", "y"], "keep": ["sum"]},
    ]
    steps += [{"op": "matmul", "inputs": ["y", NEW], "keep": ["z"]}]
    talk.ask("open", channel="c", infeed=[{"name": "x", "dtype": "f64"}], outfeed=["sum"], steps=steps)
    for count in (1, 2):
        talk.feed(
            lambda outfeed, count=count: equals(state(talk.fed()[:count]))(outfeed["tensors"][0]),
            tensors=[NEW],
            repeat=2,
        )
    close = talk.ask("close", channel="c", keep=["sum"])
    talk.ask("get", lambda result: talk.succeeded(close) and equals(state(talk.fed()))(result), name="sum")


def shared_memory(talk):
    descriptor = os.memfd_create("test", os.MFD_ALLOW_SEALING)
    os.ftruncate(descriptor, 96)
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    memory = np.frombuffer(mmap.mmap(descriptor, 0)).reshape(3, 2, 2)
    memory[0] = NEW
    source, places = {**header(NEW), "region": "r"}, [{"region": "r", "offset": at} for at in (32, 64)]

    def holds(index, expected):
        def check(_):
            found, memory[index] = memory[index].copy(), 0
            return np.array_equal(found, expected)

        return check

    talk.ask("attach", descriptor=descriptor, region="r")
    talk.run("negative", source, into=[places[0]], check=holds(1, -NEW))
    talk.ask("put", name="x", tensor=OLD)
    talk.ask("put", name="x", tensor=source)
    talk.ask("get", holds(2, NEW), name="x", into=places[1])
    talk.ask("detach", region="r")


def administration(talk):
    talk.ask("hello", token=token_of("admin"))
    talk.ask("cancel_user", user="bob")
    talk.ask("free_user", user="bob")
    talk.ask("status", lambda result: "admin" in [user["name"] for user in result["users"]])


def compose(script):
    talk = Conversation()
    script(talk)
    return talk
