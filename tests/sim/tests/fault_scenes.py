"""What a client does while CUDA fails. Every answer that comes is checked."""

import numpy as np
from wire import Refused, decode, positive_definite

GPU = "cuda:0"
MIB = 2**20


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-9)


class Scene:
    """Only `act` meets the fault. The quick run fails one call in `quick_step`."""

    devices, limits, quick_step = GPU, "", 1

    def prepare(self, client):
        pass

    def act(self, client):
        raise NotImplementedError

    def refusals(self, client):
        try:
            self.act(client)
        except Refused as refusal:
            return [refusal]
        return []

    def check(self, client):
        """What must hold whether or not `act` was refused."""

    def check_after_restart(self, client):
        pass


class Jobs(Scene):
    """Each is an op, its inputs, and its first output."""

    def __init__(self, name, quick_step, *jobs):
        self.name, self.quick_step, self.jobs = name, quick_step, jobs

    def act(self, client):
        for op, inputs, expected in self.jobs:
            assert_close(client.compute(op, *inputs, device=GPU), expected)


class Chain(Scene):
    """Brings a tensor to one GPU, overwrites a result there, and takes that to another GPU and home."""

    name, devices = "chain", "cuda:0,cuda:1"
    x = np.arange(20000.0)

    def prepare(self, client):
        client.call("put", name="x", tensor=self.x)

    def act(self, client):
        requests = [
            client.start("negative", "x", keep=["y"], device=GPU),
            client.start("add", "y", 1, keep=["y"], device=GPU),
            client.start("add", "y", "y", keep=["z"], device="cuda:1"),
            client.send("get", name="z"),
        ]
        assert (decode([client.wait(request) for request in requests][-1]) == 2 - 2 * self.x).all()

    def check(self, client):
        assert (client.get("x") == self.x).all()


class Spill(Scene):
    name, limits = "spill", "user_device_memory = 1M"
    x = np.arange(50000.0)

    def prepare(self, client):
        for i in range(3):
            client.run("add", self.x, i, keep=[f"{i}"], device=GPU)

    def act(self, client):
        client.run("negative", "0", keep=["new"], device=GPU)
        assert (client.get("new") == -self.x).all()

    def check(self, client):
        assert all((client.get(f"{i}") == self.x + i).all() for i in range(3))


class Channel(Scene):
    """An item that fails leaves the state as it was."""

    name = "channel"

    def prepare(self, client):
        client.run("add", np.zeros(4), 0, keep=["total"], device=GPU)
        steps = [
            {"op": "add", "inputs": ["total", "x"], "keep": ["total"]},
            {"op": "negative", "inputs": ["total"], "keep": ["y"]},
        ]
        client.call("open", channel="c", infeed=["x"], steps=steps, outfeed=["y"], device=GPU)

    def refusals(self, client):
        self.total, refusals = 0, []
        for amount in 1, 10:
            client.notify("infeed", channel="c", tensors=[np.full(4, amount, "f8")])
            item = client.outfeed()
            if "error" in item:
                refusals.append(Refused(item["error"]))
                if refusals[-1].code == "device_lost":
                    break
            else:
                self.total += amount
                assert (decode(item["tensors"][0]) == -self.total).all()
        return refusals

    def check(self, client):
        client.call("close", channel="c", keep=["total"])
        assert (client.get("total") == self.total).all()


class Save(Scene):
    """Saves from the GPU over an older version, which stands unless the new one is confirmed."""

    name = "save"
    old, new = np.arange(20000.0), np.arange(20000.0) + 1

    def prepare(self, client):
        client.send("put", name="@x", tensor=self.old)
        client.call("save", name="@x")
        client.run("add", self.old, 1, keep=["@x"], device=GPU)
        self.on_disk = self.old

    def act(self, client):
        client.call("save", name="@x")
        self.on_disk = self.new

    def check(self, client):
        assert (client.get("@x") == self.new).all()

    def check_after_restart(self, client):
        client.call("restore", name="@x")
        assert (client.get("@x") == self.on_disk).all()


class Bystanders:
    """Another user's tensor, which lives on the GPU alone."""

    def __init__(self, client):
        self.client = client
        client.run("add", np.arange(100.0), 1, keep=["mine"], device=GPU)

    def check(self):
        assert (self.client.get("mine") == np.arange(100.0) + 1).all()


A, BATCH, SMALL = positive_definite(70), positive_definite(66, 2), positive_definite(5, 2)
LONG = np.arange(5.0 * MIB / 8)
SLICED = np.arange(3.0).reshape(3, 1, 1) * np.eye(16) + np.eye(16)

SCENES = [
    Jobs("library", 1, ("cholesky", [A], np.linalg.cholesky(A)), ("matmul", [A, A], A @ A)),
    Jobs("batched", 3, ("inv", [BATCH], np.linalg.inv(BATCH))),
    Jobs("iterative", 3, ("eigh", [SMALL], np.linalg.eigvalsh(SMALL))),
    Jobs("measured", 1, ("dense_to_sparse", [np.eye(2)], [[0, 0], [1, 1]])),
    Jobs("ring", 7, ("negative", [LONG], -LONG)),
    Jobs("slices", 5, ("eig", [SLICED], np.diagonal(SLICED, 0, 1, 2))),
    Chain(),
    Spill(),
    Channel(),
    Save(),
]
