"""Random crowds of alike jobs, and random shapes of them. Merged or not, each job gets its own answer."""

import random
import socket
from collections import Counter

import numpy as np
import pytest
from rounds import play_rounds
from test_merging import assert_same, burst
from test_shared_memory import attach, place, shared
from wire import Refused, decode, encode, positive_definite

USERS, CONNECTIONS, JOBS = ("ada", None), 3, 10
# Room for a crowd of the largest order, and not always for its batch as well.
LIMITS = "[daemon]\ncpu_threads = 2\n[limits]\nuser_memory = 1500K\n"


class Member:
    """A connection whose jobs wait for its user's tensor @a, as those of the user's other connections do."""

    def __init__(self, daemon, user, a, dice, numbers):
        self.client, self.a, self.dice, self.numbers = daemon.connect(user), a, dice, numbers
        self.memory = attach(self.client, 2 * JOBS, len(a), 2) if user is None else None
        self.jobs, self.cancels = [], {}

    def problem(self, op):
        """The inputs, which of them is this job's own, and the answer or the error's code."""
        a, b = self.a, self.numbers.standard_normal((len(self.a), 2))
        if op == "cholesky_solve":
            return ["@a", b], 1, np.linalg.solve(np.tril(a) @ np.tril(a).T, b)
        if op == "matmul":
            return ["@a", b], 1, a @ b
        if op == "lstsq":
            return ["@a", b], 1, np.linalg.solve(a, b)
        scale = 0 if self.dice.random() < 0.2 else self.dice.uniform(1, 2)
        return [scale * np.eye(len(a)), "@a"], None, a / scale if scale else "singular"

    def start(self, op, device):
        inputs, own, expected = self.problem(op)
        slot, chance = 2 * len(self.jobs), self.dice.random
        args, rest = {"device": device, "priority": int(chance() < 0.1)}, [None] * (op == "lstsq")
        args["timeout_ms"] = self.dice.choice([0, 5, 20]) if chance() < 0.1 else None
        if self.memory is not None and own and chance() < 0.3:
            self.memory[slot], inputs[own] = inputs[own], shared(self.memory, slot)
        if self.memory is not None and own and chance() < 0.3:
            args["into"] = [place(self.memory, slot + 1), *rest]
        elif chance() < 0.3:
            args["keep"] = [f"x{slot}", *rest]
        self.jobs.append((self.client.start(op, *inputs, **args), args, slot, expected))

    def cancel(self):
        request = self.dice.choice(self.jobs)[0]
        if request not in self.cancels:
            self.cancels[request] = self.client.send("cancel", id=request)

    def judge(self, request, args, slot, expected):
        is_cancelled = request in self.cancels and self.client.wait(self.cancels[request])["cancelled"]
        try:
            output = self.client.wait(request)["outputs"][0]
        except Refused as refused:
            excuses = {"quota_exceeded", expected if isinstance(expected, str) else None}
            excuses |= {"deadline_exceeded"} if args["timeout_ms"] is not None else set()
            assert refused.code in ({"cancelled"} if is_cancelled else excuses), refused
            if "keep" in args:
                assert self.client.refused("get", name=args["keep"][0]).code in (refused.code, "not_found")
            return refused.code
        assert not is_cancelled
        if "keep" in args:
            output = self.client.call("get", name=args["keep"][0])
        np.testing.assert_allclose(
            self.memory[slot + 1] if "into" in args else decode(output), expected, atol=1e-9
        )
        return "ok"


def play_crowd(daemon, seed, devices):
    dice, numbers = random.Random(seed), np.random.default_rng(seed)
    ops = dice.sample(["cholesky_solve", "matmul", "lstsq", "solve"], 2)
    order, device = dice.choice([4, 24, 60] if "solve" in ops else [4, 60, 200]), dice.choice(devices)
    members, hosts, releases = [], [daemon.connect(user) for user in USERS], []
    for user, host in zip(USERS, hosts, strict=True):
        a = positive_definite(order, seed=numbers.integers(2**32))
        releases.append(host.promise("@a", a))
        members += [Member(daemon, user, a, dice, numbers) for _ in range(CONNECTIONS)]
    for member in members * JOBS:
        member.start(dice.choice(ops), device)
    for member in members:
        member.client.call("list")
    events = [*releases, *(dice.choice(members).cancel for _ in range(8))]
    gone = [member for member in members if dice.random() < 0.2]
    dice.shuffle(events)
    for event in events:
        event()
    for member in gone:
        member.client.socket.close()
    tally = Counter(member.judge(*job) for member in members if member not in gone for job in member.jobs)
    for client in [*hosts, *(member.client for member in members if member not in gone)]:
        with client:
            client.socket.shutdown(socket.SHUT_WR)
            while client.receive():
                pass
            assert not client.replies, "a second reply"
    return tally


@pytest.fixture(params=["cpu", "simulated_gpu"])
def rig(request, start_daemon):
    if request.param == "cpu":
        return start_daemon(LIMITS), ["cpu"]
    return request.getfixturevalue("start_simulated")(LIMITS, devices="cuda:0,cpu"), ["cuda", "cuda", "auto"]


def test_crowds_with_cancels_deadlines_and_disconnects(rig):
    daemon, devices = rig
    play_rounds(daemon, USERS, 4, lambda seed: play_crowd(daemon, seed, devices))


def random_case(dice):
    """An op, the shapes of its inputs, and its options. The daemon refuses some."""
    n, k = dice.randint(1, 3), dice.randint(1, 3)

    def batched(*core):
        return dice.choice([(), (), (1,), (2,), (3, 1), (3, 2)]) + core

    square, sides = batched(n, n), dice.choice([(n,), batched(n, k), batched(k, n)])
    trans = dice.choice("nnt")
    products = [
        dice.choice([(n,), batched(k, n), square]),
        sides,
        *dice.choice([[], [], [(k,)], [batched(1, 1)]]),
    ]
    return dice.choice(
        [("matmul", products, {dice.choice(["trans_a", "trans_b"]): trans})] * 4
        + [
            ("triangular_solve", [square, sides], {"side": dice.choice(["left", "right"]), "trans": trans}),
            ("solve", [square, sides], {"condition": dice.random() < 0.5, "verify": dice.random() < 0.5}),
            ("cholesky_solve", [square, sides], {}),
            ("lstsq", [batched(n, k), sides], {}),
            (dice.choice(["lu", "qr", "slogdet", "inv"]), [batched(n, k)], {}),
            (dice.choice(["svd", "eigh"]), [batched(n, k)], {"vectors": False}),
        ]
    )


def play_shapes(daemon, seed, devices):
    dice, numbers, tally = random.Random(seed), np.random.default_rng(seed), Counter()
    with daemon.connect() as client:
        for _ in range(20):
            op, shapes, options = random_case(dice)
            layouts = [dice.choice(["row", "col"]) for _ in shapes]
            jobs = [
                [encode(numbers.uniform(1, 2, s), by) for s, by in zip(shapes, layouts, strict=True)]
                for _ in range(3)
            ]
            for i in dice.sample(range(len(shapes)), dice.randrange(len(shapes))):
                client.call("put", name=f"common{i}", tensor=jobs[0][i])
                for inputs in jobs:
                    inputs[i] = f"common{i}"
            args = {"op": op, "options": options, "layout": dice.choice(["row", "col"]), "device": devices[0]}
            jobs = [{**args, "inputs": inputs} for inputs in jobs]
            for request, job in zip(burst(client, jobs), jobs, strict=True):
                try:
                    together = client.wait(request)
                except Refused as refused:
                    assert str(client.refused("run", **job)) == str(refused)
                    tally[refused.code] += 1
                    continue
                assert_same(together, client.call("run", **job))
                tally["ok"] += 1
    return tally


def test_a_job_of_any_shape_and_layout_gets_what_it_would_alone(rig):
    daemon, devices = rig
    play_rounds(daemon, USERS, 2, lambda seed: play_shapes(daemon, seed, devices))
