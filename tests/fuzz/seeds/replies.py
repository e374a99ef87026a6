"""What a daemon would say in each scene of targets/replies_scenes.c. The library numbers its requests from
the hello's 0, and a job that goes in parts takes a number before they do."""

from .messages import notification, outline, stream, tensor

SOURCES = ["client/lib", "protocol/wire", "protocol/include"]
WORDS = [b"singular: at batch index 1", b"deadline_exceeded: timeout_ms", b"run:00000001", b"~1"]

SHORT, LONG, VAST = tensor(2), tensor(512), outline(2048)


def reply(number, result=None):
    return [1, number, None, result]


def ran(number, *outputs, **more):
    time_us = {"queue": 1, "transfer": 2, "compute": 3}
    return reply(number, {"outputs": outputs, "device": "cpu", "time_us": time_us, **more})


def piece(number, size):
    return reply(number, {"data": bytes(size)})


def info(*shape):
    return tensor(*shape, dtype="i32")


def cut(offset, count):
    tensors = [tensor(count, 2, 2)]
    return notification("outfeed", channel="run:00000001", offset=offset, tensors=tensors, info=info(count))


def item(seq, result, **more):
    return notification("outfeed", channel="~1", seq=seq, tensors=[result], **more)


LISTING = {"tensors": [{"name": "x", "saved": True, "bytes": 2**63, "share": 0.5, "raw": b"\xff"}]}
SLICES = [*map(reply, range(3, 7)), cut(0, 176), cut(176, 80), ran(1, outline(256, 2, 2), info=info(256))]
LIMITS = {"max_message": 16384, "memory": 65536, "regions": 1}
SCENES = {
    "owned": (0, [reply(2, LISTING), ran(1, SHORT, tensor(2, 2, layout="col"), info=info(), rcond=tensor())]),
    "spilled": (
        0,
        [ran(1, outline(2, spilled="a"), info=outline(dtype="i32", spilled="b")), reply(2, LISTING)]
        + [piece(3, 16), piece(4, 4), reply(5)],
    ),
    "buffers": (1, [ran(1, SHORT, LONG, outline(2, 2), residual=tensor())]),
    "gets": (2, [reply(2, LONG), reply(1, SHORT)]),
    "download": (3, [reply(1, {**VAST, "spilled": "a"}), piece(2, 12288), piece(3, 4096), reply(4)]),
    "stream": (4, [cut(0, 2), cut(2, 1), ran(1, outline(3, 2, 2), info=info(3))]),
    "uploads": (5, [reply(1, VAST), reply(3, VAST), *map(reply, range(4, 8)), ran(2, SHORT)]),
    "slices": (6, [reply(2, outline(256, 2, 2)), *SLICES]),
    "streamed-slices": (7, [reply(2, outline(256, 2, 2)), *SLICES]),
    "channel": (
        8,
        [reply(1, {"window": 2, "window_bytes": 4096}), item(0, SHORT, info=[None, info()])]
        + [item(1, SHORT, rcond=[tensor(), None]), item(2, LONG), reply(5, {"items": 3})],
    ),
    "hello": (9, [reply(0, {"version": 1, "features": ["spill", "fail"], "limits": LIMITS})]),
}


def seeds():
    for name, (scene, said) in SCENES.items():
        yield name, bytes([scene, 40, 0]) + stream(*said)
    for scene in range(9):
        # The caller has let go by then, so these too count as taken.
        yield f"refusal-{scene}", bytes([scene, 40, 2]) + stream([1, 2, "singular: at batch index 1", None])
