"""The files of version-1/, and the playing of one conversation against a daemon."""

import fcntl
import json
import mmap
import os
import re
import socket
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgpack
import notation
from daemons import SIMULATED_MODULE, Daemon, token_of

FILES = sorted((Path(__file__).parent / "version-1").glob("*.txt"))
LINE = re.compile(r"(\w*)([<>?!]) ?(.*)")
# What a daemon would otherwise take from its machine.
SETTINGS = "[daemon]\ncpu_threads = 2\nstate_directory = {state}\n[limits]\nhost_memory = 1G\n"


@dataclass
class Line:
    number: int
    who: str
    mark: str
    text: str


@dataclass
class Conversation:
    path: Path
    title: str
    lines: list

    def directions(self, word):
        found = (line.text.partition(" ") for line in self.lines if line.mark == "!")
        return [rest for first, _, rest in found if first == word]

    def messages(self, mark):
        return [(line.who, json.loads(line.text)) for line in self.lines if line.mark == mark]


def read(path):
    found = []
    for number, text in enumerate(path.read_text().splitlines(), 1):
        if text.startswith("== "):
            found.append(Conversation(path, text[3:], []))
        elif text and not text.startswith("#"):
            found[-1].lines.append(Line(number, *LINE.fullmatch(text).groups()))
    return found


class Link:
    """One connection. It remembers what was asked, and what has come and is not yet claimed."""

    def __init__(self, client):
        self.client = client
        self.asked, self.unanswered, self.items_due = {}, set(), 0
        self.arrived, self.words = [], {}
        self.descriptors, self.memory = [], None

    def send(self, message):
        if message[0] == 0:
            self.asked[message[1]] = message[2], (message[3] or [None])[0] or {}
            self.unanswered.add(message[1])
        self.items_due += message[1] == "infeed"
        data = msgpack.packb(notation.expand(message, self.words))
        if self.descriptors:
            socket.send_fds(self.client.socket, [data], self.descriptors)
            os.close(self.descriptors.pop())
        else:
            self.client.socket.sendall(data)

    def receive(self):
        """False at the end of the stream."""
        while (message := next(self.client.unpacker, None)) is None:
            if not (data := self.client.socket.recv(1 << 16)):
                return False
            self.client.unpacker.feed(data)
        self.arrived.append(message)
        if message[0] == 2:
            self.items_due -= "offset" not in message[2][0]
            return True
        self.unanswered.remove(message[1])
        result = message[3] or {}
        for tensor in result.get("outputs", [result]):
            if "spilled" in tensor:
                self.words["<spilled>"] = tensor["spilled"]
        return True

    def sequence_of(self, message):
        """The messages of one sequence come in order: a channel's outfeeds, then the reply that ends them."""
        if message[0] == 2:
            return message[2][0].get("channel")
        method, args = self.asked[message[1]]
        key = {"close": "channel", "run": "stream"}.get(method) if message[2] is None else None
        return args.get(key, message[1])

    def claim(self, recorded):
        def candidates():
            wanted, reply = self.sequence_of(recorded), [1, recorded[1]]
            return [one for one in self.arrived if self.sequence_of(one) == wanted or one[:2] == reply]

        while not candidates():
            assert self.receive(), "the daemon closed the connection"
        return self.arrived.pop(self.arrived.index(candidates()[0]))

    def share(self, data):
        self.descriptors = [os.memfd_create("region", os.MFD_ALLOW_SEALING)]
        os.write(self.descriptors[0], data.ljust(4096, b"\0"))
        fcntl.fcntl(self.descriptors[0], fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self.memory = mmap.mmap(self.descriptors[0], 0)


class Stage:
    """A conversation's daemon and connections."""

    def __init__(self, daemon, cleanup):
        self.daemon, self.cleanup, self.links = daemon, cleanup, {}

    def link(self, who):
        if who not in self.links:
            client = self.daemon.connect_as_stranger() if who else self.daemon.connect()
            client.socket.settimeout(30)
            self.links[who] = Link(self.cleanup.enter_context(client))
        return self.links[who]

    def play(self, line):
        assert line.mark != "?", "not recorded yet: run tests/promises/record.py"
        if line.mark == ">":
            self.link(line.who).send(json.loads(line.text))
        elif line.mark == "<":
            recorded = json.loads(line.text)
            notation.check_message(recorded, self.link(line.who).claim(recorded))
        else:
            self.follow(line.who, *line.text.partition(" ")[::2])

    def follow(self, who, direction, rest):
        match direction:
            case "setting" | "gpu":
                pass
            case "login":
                self.link(who).client.call("hello", token=token_of(rest))
            case "share":
                self.link(who).share(notation.expand(rest, {}))
            case "shared":
                offset, _, recorded = rest.partition(" ")
                data = self.link(who).memory[int(offset) :][: len(notation.expand(recorded, {}))]
                notation.check_bytes(recorded, data, "the shared memory")
            case "half-close":
                self.link(who).client.socket.shutdown(socket.SHUT_WR)
            case "closed":
                assert not self.link(who).receive(), "the connection goes on"
            case "restart":
                self.hang_up()
                self.daemon.process.terminate()
                assert self.daemon.process.wait(60) == 0
                self.daemon.start()
            case _:
                raise AssertionError(f"no such direction: {direction}")

    def hang_up(self):
        """Fails if the daemon has more to say than was recorded."""
        for who, link in self.links.items():
            with link.client:
                with suppress(OSError):
                    link.client.socket.shutdown(socket.SHUT_WR)
                while link.receive():
                    pass
            assert not link.arrived and not link.unanswered, f"{who}: {link.arrived}, {link.unanswered}"
        self.links = {}


@contextmanager
def staged(conversation):
    with ExitStack() as cleanup:
        config = SETTINGS.format(state=cleanup.enter_context(tempfile.TemporaryDirectory()))
        config += "".join(line.replace("] ", "]\n") + "\n" for line in conversation.directions("setting"))
        how = {}
        for fault in conversation.directions("gpu"):
            config += f"[daemon]\ncuda_module = {SIMULATED_MODULE}\n"
            failure, status = fault.split()
            how = {"devices": "cuda:0", "env": {"LADSIM_FAIL": failure}, "exit_status": int(status)}
        daemon = Daemon(config, **how)
        cleanup.callback(daemon.stop)
        daemon.arm_file.touch()
        stage = Stage(daemon, cleanup)
        yield stage
        stage.hang_up()
        if daemon.exit_status:
            daemon.process.wait(60)
