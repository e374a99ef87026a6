"""A random program that fits a quota when it waits after each line fits it without waiting.

With LINALGD_PROGRAMS set, each kind of daemon gets that many programs in place of the usual few.
"""

import hashlib
import os
import random
import threading

import numpy as np
import pytest
from daemons import token_of
from wire import header, pack

SEEDS = {"cpu": (5, 6, 7), "simulated_gpus": (1, 24)}
LINES = 40
ORDERS = (40, 72, 120, 200)
# User n has n steps of memory, so a search for the least quota needs no reload.
STEP_BYTES, LEAST_STEPS, STEPS = 16 << 10, 4, 1024
LADDER = "".join(
    f"[user q{n}]\nmemory = {n * STEP_BYTES}\n"
    f"token_sha256 = {hashlib.sha256(token_of(f'q{n}').encode()).hexdigest()}\n"
    for n in range(LEAST_STEPS, STEPS + 1)
)


class Program:
    """Its lines are lists of requests. Each name stands for a square matrix."""

    def __init__(self, seed, devices):
        self.random = random.Random(seed)
        self.devices = devices
        self.lines, self.orders, self.made = [], {}, 0
        kinds = [self.create, self.put, self.chain, self.chain, self.fan_out, self.local_operand]
        kinds += [self.factor, self.factor, self.compress, self.get, self.channel, self.batch]
        self.create()
        while len(self.lines) < LINES:
            self.random.choice(kinds)()
            while len(self.orders) > self.random.randint(2, 8):
                self.free(self.pick())

    def add(self, method, **args):
        self.lines.append([(method, args)])

    def name(self, order=None):
        self.made += 1
        if order:
            self.orders[f"t{self.made}"] = order
        return f"t{self.made}"

    def pick(self, like=None):
        return self.random.choice([one for one, n in self.orders.items() if n == self.orders.get(like, n)])

    def job(self, op, *inputs, **args):
        device = self.random.choice(self.devices)
        return "run", {"op": op, "inputs": inputs, "check": False, "device": device, **args}

    def run(self, op, *inputs, **args):
        self.lines.append([self.job(op, *inputs, **args)])

    def free(self, *names):
        self.add("free", names=names)
        for name in names:
            self.orders.pop(name, None)

    def local(self, order):
        return np.random.default_rng(self.made).standard_normal((order, order)) / order

    def create(self, order=None):
        order = order or self.random.choice(ORDERS)
        name = self.name(order)
        self.run("random", options={"shape": [order, order], "seed": self.made}, keep=[name])
        return name

    def put(self):
        order = self.random.choice(ORDERS)
        self.add("put", name=self.name(order), tensor=self.local(order))

    def chain(self):
        x = self.pick()
        for _ in range(self.random.randint(1, 3)):
            product = self.name()
            self.run("matmul", self.pick(x), x, keep=[product])
            addend = self.create(self.orders[x])
            self.run("subtract", addend, product, keep=[x])
            self.free(product, addend)

    def fan_out(self):
        x = self.pick()
        for _ in range(self.random.randint(2, 4)):
            self.run("matmul", x, x, keep=[self.name(self.orders[x])], priority=self.random.randint(0, 2))

    def local_operand(self):
        x, op = self.pick(), self.random.choice(["add", "matmul"])
        array, keep = self.local(self.orders[x]), [self.name(self.orders[x])]
        if self.random.random() < 0.5:
            self.run(op, x, array, keep=keep)
            return
        name, data = self.name(), array.tobytes()
        line = [
            ("put", {"name": name, "tensor": header(array)}),
            self.job(op, x, name, keep=keep, consume=[1]),
        ]
        for offset in range(0, len(data), 100_000):
            line.append(("write", {"name": name, "offset": offset, "data": data[offset : offset + 100_000]}))
        self.lines.append(line)

    def factor(self):
        x = self.pick()
        order = self.orders[x]
        op = self.random.choice(["qr", "solve", "inv", "slogdet"] + ["eigh"] * (order < 100))
        if op == "qr":
            self.run(op, x, keep=[self.name(order), self.name(order)])
        elif op in ("solve", "inv"):
            self.run(op, x, *[self.pick(x)] * (op == "solve"), keep=[self.name(order)])
        else:
            self.run(op, x)

    def compress(self):
        names = [self.name(), self.name()]
        self.run("dense_to_sparse", self.pick(), keep=names)
        self.free(*names)

    def get(self):
        self.add("get", name=self.pick(), layout=self.random.choice(["row", "col"]))

    def batch(self):
        name = self.name()
        self.run("random", options={"shape": [self.random.choice([50, 300]), 16, 16], "seed": 1}, keep=[name])
        self.run("inv", name, keep=[name])
        self.free(name)

    def channel(self):
        x, name = self.pick(), self.name()
        steps = [
            {"op": "matmul", "inputs": [x, "item"], "keep": ["y"]},
            {"op": "sum", "inputs": ["y"], "keep": ["z"]},
        ]
        self.add("open", channel=name, infeed=["item"], steps=steps, outfeed=["z"])
        for _ in range(3):
            self.add("infeed", channel=name, tensors=[self.local(self.orders[x])])
        self.add("close", channel=name)


def send(client, requests):
    """Sends while it reads all the answers. Gives the errors."""
    frames = [
        pack([2, method, [args]]) if method == "infeed" else client.frame(method, **args)
        for method, args in requests
    ]
    sender = threading.Thread(target=client.socket.sendall, args=[b"".join(frames)])
    sender.start()
    while len(client.replies) + len(client.outfeeds) < len(frames):
        assert client.receive()
    sender.join()
    errors = [(request, error) for request, (error, _) in sorted(client.replies.items()) if error]
    errors += [(item["channel"], item["error"]) for item in client.outfeeds if "error" in item]
    client.replies.clear()
    client.outfeeds.clear()
    return errors


def errors_of(daemon, steps, lines):
    """Those of the first line that has any."""
    with daemon.connect(f"q{steps}") as client:
        errors = next(filter(None, (send(client, line) for line in lines)), [])
        assert not errors or errors[0][1].startswith("quota_exceeded"), errors
        return errors


def least_steps(daemon, lines):
    too_few, enough = LEAST_STEPS, STEPS
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (middle, enough) if errors_of(daemon, middle, lines) else (too_few, middle)
    return enough


@pytest.mark.parametrize("kind", ["cpu", "simulated_gpus"])
def test_a_program_that_fits_line_by_line_fits_without_waiting(request, kind):
    start = request.getfixturevalue("start_daemon" if kind == "cpu" else "start_simulated")
    daemon = start(LADDER)
    for seed in range(int(os.environ.get("LINALGD_PROGRAMS", 0))) or SEEDS[kind]:
        lines = Program(seed, ["auto"] if kind == "cpu" else ["auto", "cpu", "cuda", "cuda:1"]).lines
        steps = least_steps(daemon, lines) + 1
        assert steps < STEPS
        assert not errors_of(daemon, steps, [sum(lines, [])]), f"program {seed}, with {steps} steps"
