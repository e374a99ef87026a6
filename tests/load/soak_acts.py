"""What the soak's clients do. Each act checks every value that it gets, and leaves no name behind."""

import asyncio

import numpy as np
from wire import decode, header, positive_definite

FACTOR_ORDER = 200
SYSTEM = positive_definite(FACTOR_ORDER)


def require_close(got, wanted):
    assert got.shape == wanted.shape
    assert np.allclose(got, wanted, rtol=1e-8, atol=1e-8), "a wrong value"


def definite(rng, n, *batch):
    return positive_definite(n, *batch, seed=rng.integers(1 << 32))


async def small_burst(conn, rng):
    matrices = definite(rng, int(rng.integers(1, 12)), int(rng.integers(1, 12)))
    bad = rng.integers(4 * len(matrices))
    frames = [
        conn.frame("run", op="cholesky", inputs=[-a if i == bad else a]) for i, a in enumerate(matrices)
    ]
    conn.writer.write(b"".join(frames))
    for i, wanted in enumerate(np.linalg.cholesky(matrices)):
        request = conn.last_id - len(matrices) + 1 + i
        if i == bad:
            assert await conn.code_of(request) == "not_positive_definite"
        else:
            require_close(await conn.output(request), wanted)


async def solve_with_kept_factor(conn, rng):
    sides = rng.standard_normal((3, FACTOR_ORDER))
    for b, request in [(b, conn.start("cholesky_solve", "@factor", b)) for b in sides]:
        require_close(SYSTEM @ await conn.output(request), b)


async def chain(conn, rng):
    a = definite(rng, int(rng.integers(2, 60)))
    conn.send("put", name="a", tensor=a)
    conn.start("inv", "a", keep=["b"])
    conn.start("matmul", "a", "b", keep=["b"])
    conn.start("eigh", "b", keep=["b", "a"])
    require_close(decode(await conn.call("get", name="b")), np.ones(len(a)))
    conn.send("free", names=["a", "b"])


async def streamed_batch(conn, rng):
    a, b = rng.standard_normal((2, int(rng.integers(1, 300)), 6, 6))
    await conn.wait(conn.start("matmul", a, b, stream="s"))
    require_close(np.concatenate([decode(one["tensors"][0]) for one in conn.outfeeds]), a @ b)
    conn.outfeeds.clear()


async def channel(conn, rng):
    items = rng.standard_normal((4, 5))
    conn.send("put", name="sum", tensor=np.zeros(5))
    step = {"op": "add", "inputs": ["sum", "x"], "keep": ["sum"]}
    conn.send("open", channel="c", infeed=["x"], steps=[step], outfeed=["sum"])
    for item in items:
        conn.notify("infeed", channel="c", tensors=[item])
    conn.send("close", channel="c")
    conn.send("free", names=["sum"])
    for wanted in items.cumsum(axis=0):
        require_close(decode((await conn.outfeed())["tensors"][0]), wanted)


async def cancel_and_deadline(conn, rng):
    x = rng.standard_normal(3)
    conn.send("put", name="x", tensor=header(x))
    cancelled, late, served = (conn.start("negative", "x", timeout_ms=ms) for ms in (None, 5, None))
    assert (await conn.call("cancel", id=cancelled))["cancelled"]
    assert [await conn.code_of(cancelled), await conn.code_of(late)] == ["cancelled", "deadline_exceeded"]
    conn.send("write", name="x", offset=0, data=x.tobytes())
    conn.send("free", names=["x"])
    require_close(await conn.output(served), -x)


async def save(conn, rng):
    name, x = f"@{rng.integers(1 << 62)}", rng.standard_normal(100)
    conn.send("put", name=name, tensor=x)
    await conn.call("save", name=name)
    require_close(decode(await conn.call("get", name=name)), x)
    await conn.call("free", names=[name])


async def slow_writer(conn, rng):
    x = rng.standard_normal(int(rng.integers(1, 20000)))
    message = conn.frame("run", op="abs", inputs=[x])
    for piece in np.array_split(np.frombuffer(message, "u1"), 4):
        conn.writer.write(piece.tobytes())
        await asyncio.sleep(rng.uniform(0, 0.5))
    require_close(await conn.output(conn.last_id), abs(x))


async def slow_reader(conn, rng):
    value = rng.standard_normal()
    request = conn.start("full", options={"shape": [1 << 18], "value": value})
    await asyncio.sleep(rng.uniform(0.5, 3))
    assert (await conn.output(request) == value).all()


async def vanish(conn, rng):
    """With a tensor, an upload, a channel, a job, an unread reply and half a message."""
    conn.send("put", name="half", tensor={"dtype": "f64", "shape": [5000]})
    conn.send("open", channel="c", infeed=["x"], outfeed=["x"])
    conn.notify("infeed", channel="c", tensors=["half"])
    conn.start("random", options={"shape": [60, 60]}, keep=["a"])
    conn.start("svd", "a")
    conn.start("eye", options={"shape": [200, 200]})
    message = conn.frame("write", name="half", offset=0, data=bytes(40000))
    conn.writer.write(message[: rng.integers(len(message))])
    await asyncio.sleep(rng.choice([0, 0.002, 0.2]))
    conn.vanish()


# With how often each is chosen.
ACTS = {
    small_burst: 30,
    solve_with_kept_factor: 15,
    chain: 15,
    streamed_batch: 6,
    channel: 10,
    cancel_and_deadline: 8,
    save: 1,
    slow_writer: 6,
    slow_reader: 2,
    vanish: 7,
}
