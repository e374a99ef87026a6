"""MessagePack to and from buffers, such that big payloads are never copied."""

from __future__ import annotations

from typing import Any, Callable, Union

import msgpack

Part = Union[bytes, memoryview]

CHUNK_BYTES = 1 << 16
_BIN32, _BIN32_HEADER_BYTES = 0xC6, 5


def pack_in_parts(packer: msgpack.Packer, message: object) -> list[Part]:
    """The message's bytes, with each memoryview in it borrowed as a part of its own."""
    parts: list[Part] = []
    small = bytearray()

    def add(value: object) -> None:
        if isinstance(value, memoryview):
            small.append(_BIN32)
            small.extend(len(value).to_bytes(4, "big"))
            parts.extend((bytes(small), value))
            small.clear()
        elif isinstance(value, dict):
            small.extend(packer.pack_map_header(len(value)))
            for key, entry in value.items():
                small.extend(packer.pack(key))
                add(entry)
        elif isinstance(value, (list, tuple)):
            small.extend(packer.pack_array_header(len(value)))
            for entry in value:
                add(entry)
        else:
            small.extend(packer.pack(value))

    add(message)
    return [part for part in (*parts, bytes(small)) if len(part)]


def _new_unpacker() -> msgpack.Unpacker:
    return msgpack.Unpacker(
        max_buffer_size=0, max_array_len=1 << 24, max_map_len=1 << 16, unicode_errors="replace"
    )


class Reader:
    """Turns received bytes into messages. Receive into `room`, and then call `advance`.

    Where `target_of` has a place for a reply's data, `room` becomes that place, and the reply is
    delivered without them.
    """

    def __init__(self, target_of: Callable[[int], memoryview | None]) -> None:
        self._target_of = target_of
        self._chunk = self.room = memoryview(bytearray(CHUNK_BYTES))
        self._landing: list[Any] | None = None
        self._restart()

    def _restart(self) -> None:
        self._unpacker = _new_unpacker()
        self._fed = self._boundary = 0

    def advance(self, count: int) -> list[Any]:
        if self._landing:
            self.room = self.room[count:]
            if len(self.room):
                return []
            messages, self._landing, self.room = [self._landing], None, self._chunk
            return messages
        unpacker = self._unpacker
        unpacker.feed(self._chunk[:count])
        self._fed += count
        messages = []
        for message in unpacker:
            messages.append(message)
            self._boundary = unpacker.tell()
            if self._boundary == self._fed:
                return messages
        begun = self._fed - self._boundary
        if begun <= count:
            self._try_landing(self._chunk[count - begun : count])
        return messages

    def discard(self, number: int) -> None:
        """If that reply's data are landing, the rest of them go elsewhere."""
        if self._landing and self._landing[1] == number:
            self.room = memoryview(bytearray(len(self.room)))

    def _try_landing(self, start: memoryview) -> None:
        """Takes over an unfinished reply if all but its data are here. Otherwise it goes the usual way."""
        head = _new_unpacker()
        head.feed(start[:512])
        try:
            if head.read_array_header() != 4 or head.unpack() != 1:
                return
            number = head.unpack()
            target = self._target_of(number)
            if target is None or head.unpack() is not None:
                return
            result = {head.unpack(): head.unpack() for _ in range(head.read_map_header() - 1)}
            if head.unpack() != "data":
                return
        except msgpack.OutOfData:
            return
        rest = start[head.tell() :]
        if rest[:_BIN32_HEADER_BYTES] != bytes([_BIN32]) + len(target).to_bytes(4, "big"):
            return
        arrived = rest[_BIN32_HEADER_BYTES:]
        target[: len(arrived)] = arrived
        self.room = target[len(arrived) :]
        self._landing = [1, number, None, result]
        self._restart()
