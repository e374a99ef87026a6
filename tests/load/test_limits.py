"""docs/limits.md is true, and input past a limit costs the daemon little memory and little time."""

import os
import re
import resource
import struct

import numpy as np
import pytest
from daemons import ROOT, SANITIZED, Daemon
from wire import header, pack

SPARE_BYTES = 96 << 20
SPARE_SECONDS = 3
HUGE = 1 << 20


def test_the_table_has_every_setting_with_its_default():
    source = (ROOT / "daemon/base/settings/settings.c").read_text()
    defaults = dict(re.findall(r'\{"limits", "(\w+)", \w+, \w+\(\w+\), (?:"(\w+)"|NULL)', source))
    rows = re.findall(
        r"^\|[^|]+\| ([^|]+) \| `(\w+)` \|", (ROOT / "docs/limits.md").read_text(), re.MULTILINE
    )
    assert "max_message" in defaults
    assert {setting for _, setting in rows} == set(defaults)
    assert [row for row in rows if defaults[row[1]] not in ("", row[0])] == []


@pytest.fixture(scope="module")
def warm_daemon():
    daemon = Daemon("[limits]\nhost_memory = 8G\nmax_job_time = 1h")
    with daemon.connect() as client:
        client.run("matmul", np.eye(600), np.eye(600))
        client.run("eigh", np.eye(3))
    yield daemon
    daemon.stop()


@pytest.fixture
def capped(warm_daemon):
    """The kernel gives the daemon only a little more address space, and ends it after a few more seconds of
    processor time. It must still serve afterwards."""
    daemon, pid = warm_daemon, warm_daemon.process.pid
    ticks = sum(map(int, (daemon.proc / "stat").read_text().split()[13:15]))
    caps = {resource.RLIMIT_CPU: ticks // os.sysconf("SC_CLK_TCK") + 1 + SPARE_SECONDS}
    if not SANITIZED:
        caps[resource.RLIMIT_AS] = daemon.kernel_figure("VmSize") + SPARE_BYTES
    for kind, cap in caps.items():
        resource.prlimit(pid, kind, (cap, resource.RLIM_INFINITY))
    yield daemon
    with daemon.connect() as client:
        assert client.compute("negative", np.ones(2)).tolist() == [-1, -1]
    for kind in caps:
        resource.prlimit(pid, kind, (resource.RLIM_INFINITY,) * 2)


def run(op, *inputs, **args):
    return "run", {"op": op, "inputs": list(inputs), **args}


def channel(**parts):
    return "open", {"channel": "c", **parts}


def steps(count):
    return [{"op": "negative", "inputs": ["x"], "keep": [f"y{s}"]} for s in range(count)]


def names(count):
    return ["x"] + [f"x{i}" for i in range(count - 1)]


def channel_of_names(count):
    fillers = [{"op": "svd", "inputs": ["x"], "keep": [f"{part}{s}" for part in "usv"]} for s in range(256)]
    return channel(infeed=names(256), steps=fillers, outfeed=["kept"] * (count - 1024))


ONE = np.ones(1)
# Each gives a request for a size; the limit itself is served.
FIXED = {
    "dimensions": (8, "invalid_argument", lambda n: run("negative", np.ones((1,) * n))),
    "name": (255, "invalid_argument", lambda n: ("put", {"name": "n" * n, "tensor": ONE})),
    "inputs": (1024, "invalid_argument", lambda n: run("concatenate", *[ONE] * n)),
    "steps": (256, "too_large", lambda n: channel(infeed=["x"], steps=steps(n))),
    "channel names": (1024, "too_large", channel_of_names),
    "infeed": (256, "too_large", lambda n: channel(infeed=names(n))),
    "outfeed": (256, "too_large", lambda n: channel(infeed=["x"], outfeed=["x"] * n)),
}


@pytest.mark.parametrize("limit", FIXED)
def test_a_fixed_limit_is_served_and_one_more_is_refused(capped, limit):
    most, code, request = FIXED[limit]
    with capped.connect() as client:
        client.call("put", name="kept", tensor=ONE)
        method, args = request(most + 1)
        refusal = client.refused(method, **args)
        assert (refusal.code, str(most) in refusal.message) == (code, True)
        method, args = request(most)
        client.call(method, **args)


# A few bytes that ask for terabytes, or for years.
VAST = {
    "full": ("quota_exceeded", run("full", options={"shape": [HUGE, HUGE], "value": 1}, keep=["x"])),
    "reply": ("too_large", run("eye", options={"shape": [12000, 12000]})),
    "overflow": ("too_large", run("random", options={"shape": [1 << 31, 1 << 31]}, keep=["x"])),
    "broadcast": ("quota_exceeded", run("add", np.ones((HUGE, 1), "f"), np.ones(HUGE, "f"), keep=["x"])),
    "batch": (
        "quota_exceeded",
        run("matmul", np.ones((1 << 17, 1, 1, 1)), np.ones((1 << 17, 1, 1)), keep=["x"]),
    ),
    "empty product": ("quota_exceeded", run("matmul", np.ones((HUGE, 0)), np.ones((0, HUGE)), keep=["x"])),
    "empty batch": ("too_large", run("slogdet", np.ones((HUGE, HUGE, 0, 0)), keep=["x", "y"])),
    "sparse": (
        "quota_exceeded",
        run("sparse_to_dense", np.zeros(1, int), ONE, options={"shape": [1 << 40]}, keep=["x"]),
    ),
    "upload": ("quota_exceeded", ("put", {"name": "x", "tensor": {"dtype": "f64", "shape": [HUGE, HUGE]}})),
}


@pytest.mark.parametrize("case", VAST)
def test_a_vast_result_is_refused_by_its_shape(capped, case):
    code, (method, args) = VAST[case]
    with capped.connect() as client:
        refusal = client.refused(method, **args)
    assert refusal.code == code
    assert "the system cannot give" not in refusal.message


def nested(depth):
    return b"\x91" * (depth - 4) + b"\x90"


def many(count):
    return b"\xdd" + struct.pack(">I", count)


def long_text(size):
    return b"\xc6" + struct.pack(">I", size)


# The value of `names` in a `free`. Only a header is sent of what is declared.
FRAMES = {
    "size": ("max_message", long_text(1 << 30)),
    "depth": ("16 levels", nested(17)),
    "elements": ("65536 elements", many(65536 - 6)),
    "declared elements": ("65536 elements", many(2**32 - 1)),
    "inline bytes": ("8388608 bytes", many(3000) + (long_text(4000) + bytes(4000)) * 2100),
}


def free_with(value):
    return pack([0, 1, "free", [{"names": None}]])[:-1] + value


@pytest.mark.parametrize("case", FRAMES)
def test_a_message_past_a_limit_is_answered_before_its_end(capped, case):
    cause, value = FRAMES[case]
    with capped.connect() as client:
        client.socket.sendall(free_with(value))
        refusal = client.refusal(1)
        assert (refusal.code, cause in refusal.message) == ("too_large", True)
        assert not client.receive()


@pytest.mark.parametrize(
    "value", [nested(16), many(65536 - 7) + b"\xa1n" * (65536 - 7)], ids=["depth", "elements"]
)
def test_a_message_at_a_limit_keeps_its_connection(capped, value):
    with capped.connect() as client:
        client.socket.sendall(free_with(value))
        client.last_id = 1
        client.call("list")
        assert not (client.replies[1][0] or "").startswith("too_large")


def test_an_input_past_the_quota_is_read_without_being_held(capped):
    with capped.connect("ada") as ada:
        ada.call("put", name="kept", tensor=ONE)
        limit = ada.call("status")["users"][0]["memory_limit"]
        shape = {**header(ONE), "shape": [limit // 8 + 1]}
        assert ada.refused("put", name="more", tensor=shape).code == "quota_exceeded"
        piece = bytes(32 << 20)
        for offset in range(0, 2 * SPARE_BYTES, len(piece)):
            assert ada.refused("write", name="more", offset=offset, data=piece).code == "quota_exceeded"
        assert ada.get("kept") == 1


def test_an_item_cannot_repeat_for_longer_than_a_job_may_run(start_daemon):
    with start_daemon("[limits]\nmax_job_time = 100ms").connect() as client:
        client.call("put", name="x", tensor=ONE)
        client.call(
            "open", channel="c", steps=[{"op": "add", "inputs": ["x", 1], "keep": ["x"]}], outfeed=["x"]
        )
        client.notify("infeed", channel="c", repeat=1 << 60)
        client.notify("infeed", channel="c")
        assert client.outfeed()["error"].startswith("deadline_exceeded: the item repeated for longer")
        assert client.outfeed()["tensors"][0]["data"] == (ONE + 1).tobytes()
