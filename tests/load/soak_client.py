"""One connection of the soak. It knows what is still owed to it, so a stray or second reply is a failure."""

import asyncio
import socket
import struct
from collections import deque

import msgpack
from daemons import token_of
from wire import Refused, decode, pack

PATIENCE_S = 120


class Connection:
    def __init__(self, reader, writer, tally):
        self.reader, self.writer, self.tally = reader, writer, tally
        self.unpacker = msgpack.Unpacker(read_size=4096)
        self.last_id = 0
        self.owed, self.replies, self.outfeeds = set(), {}, deque()

    @classmethod
    async def open(cls, daemon, transport, user, tls, tally):
        if transport == "unix":
            streams = await asyncio.open_unix_connection(daemon.path)
        elif transport == "tls":
            streams = await asyncio.open_connection("127.0.0.1", daemon.tls_port, ssl=tls)
        else:
            streams = await asyncio.open_connection("127.0.0.1", daemon.port)
        connection = cls(*streams, tally)
        await connection.call("hello", token=token_of(user))
        tally["connections"] += 1
        return connection

    def frame(self, method, **args):
        self.last_id += 1
        self.owed.add(self.last_id)
        return pack([0, self.last_id, method, [args]])

    def send(self, method, **args):
        self.writer.write(self.frame(method, **args))
        return self.last_id

    def start(self, op, *inputs, **args):
        return self.send("run", op=op, inputs=list(inputs), **args)

    def notify(self, method, **args):
        self.writer.write(pack([2, method, [args]]))

    async def receive(self):
        data = await asyncio.wait_for(self.reader.read(1 << 16), PATIENCE_S)
        assert data, "the daemon closed the connection"
        self.unpacker.feed(data)
        for message in self.unpacker:
            self.tally["replies"] += 1
            if message[0] == 2:
                self.outfeeds.append(message[2][0])
            else:
                self.owed.remove(message[1])
                self.replies[message[1]] = message[2:]

    async def wait(self, request):
        while request not in self.replies:
            await self.receive()
        error, result = self.replies.pop(request)
        if error is not None:
            raise Refused(error)
        return result

    async def code_of(self, request):
        try:
            await self.wait(request)
        except Refused as refused:
            return refused.code
        return None

    async def output(self, request):
        return decode((await self.wait(request))["outputs"][0])

    async def call(self, method, **args):
        return await self.wait(self.send(method, **args))

    async def outfeed(self):
        while not self.outfeeds:
            await self.receive()
        return self.outfeeds.popleft()

    async def settle(self):
        """Takes the replies that nobody has waited for, all of which must be good."""
        for request in [*self.replies, *self.owed]:
            await self.wait(request)
        assert not self.outfeeds

    def vanish(self):
        if not self.writer.is_closing():
            reset = struct.pack("ii", 1, 0)
            self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, reset)
            self.writer.transport.abort()
