"""linalg top, in a pipe and on a terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import numpy as np
import pytest
from daemons import token_of, wait_until
from service import holding

ENTER, LEAVE = b"\x1b[?1049h\x1b[?25l\x1b[?7l", b"\x1b[?7h\x1b[?25h\x1b[?1049l"


def as_user(linalg, daemon, user):
    linalg.address, linalg.token = f"tcp:127.0.0.1:{daemon.port}", token_of(user)
    return linalg


def test_shares_follow_the_work_of_the_interval(linalg, start_daemon, tmp_path):
    hold = tmp_path / "hold"
    daemon = start_daemon(env=holding(hold))
    with daemon.connect("ada") as ada, daemon.connect("bob") as bob:
        ada.run("full", options={"shape": [1 << 20], "value": 1}, keep=["@x"])
        hold.touch()
        try:
            bob.start("cholesky", np.eye(400))
            wait_until(lambda: bob.call("status")["devices"][0]["running"])
            shown = as_user(linalg, daemon, "admin").ok("top --frames 2 --interval-ms 100")
            own = as_user(linalg, daemon, "ada").ok("top --frames 1")
        finally:
            hold.unlink()
    assert "\x1b" not in shown
    frames = shown.split("linalgd ")[1:]
    assert len(frames) == 2
    for frame in frames:
        _, devices, shares, users = (part.splitlines() for part in frame.strip().split("\n\n"))
        load = devices[1].split()[1]
        assert float(load) > 0
        assert [line.split() for line in shares[1:]] == [["cpu", "bob", "[##########]", "100%", load, "0B"]]
        assert [line.split()[0] for line in users] == ["USER", "bob", "ada", "admin"]
        assert users[1].split()[1:7] == ["1", load, "0", "1", "0.0", "1"]
        assert users[2].split()[1:8] == ["1", "0.00", "0", "0", "0.0", "1", "8.0M"]
    assert "ada" in own
    assert "bob" not in own


def test_names_are_escaped(linalg, start_daemon):
    daemon = start_daemon("[user \x1bc\u202eeve]")
    with daemon.connect("admin") as admin:
        admin.call("cancel_user", user="\x1bc\u202eeve")
    assert r"\x1bc\xe2\x80\xaeeve" in as_user(linalg, daemon, "admin").ok("top --frames 1 --interval-ms 1")


def test_a_reader_that_goes_away_ends_it(connected):
    with connected.start("top --interval-ms 1", stdout=subprocess.PIPE) as top:
        top.stdout.readline()
        top.stdout.close()
        assert top.wait(60) == -signal.SIGPIPE


class Terminal:
    def __init__(self, linalg, command):
        self.ours, self.theirs = pty.openpty()
        self.modes = termios.tcgetattr(self.theirs)
        self.resize(30, 100)
        self.unread = b""
        self.process = linalg.start(
            command,
            **dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def until(self, pattern):
        while not (match := re.search(pattern, self.unread, re.DOTALL)):
            assert select.select([self.ours], [], [], 60)[0], self.unread
            self.unread += os.read(self.ours, 65536)
        self.unread = self.unread[match.end() :]
        return match[0]

    def frame(self):
        """One that leaves room below it."""
        return re.split(rb"\x1b\[\d+;1H\x1b\[.", self.until(rb"\x1b\[1;1H.*?\x1b\[J"))[1:-1]

    def ends_restored(self, status):
        self.until(re.escape(LEAVE))
        assert self.process.wait(60) == status
        assert termios.tcgetattr(self.theirs) == self.modes


@pytest.fixture
def on_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.ExitStack() as stack:

        def start(linalg, command="top"):
            terminal = Terminal(linalg, command)
            for descriptor in terminal.ours, terminal.theirs:
                stack.callback(os.close, descriptor)
            stack.enter_context(terminal.process)
            stack.callback(terminal.process.kill)
            terminal.until(re.escape(ENTER))
            assert not termios.tcgetattr(terminal.theirs)[3] & termios.ECHO
            return terminal

        yield start


@pytest.mark.parametrize("ending", [b"xq", b"\x03", signal.SIGTERM], ids=["q", "ctrl-c", "term"])
def test_every_ending_restores_the_terminal(connected, on_terminal, ending):
    terminal = on_terminal(connected)
    assert terminal.frame()[0].startswith(b"linalgd ")
    if isinstance(ending, bytes):
        os.write(terminal.ours, ending)
    else:
        terminal.process.send_signal(ending)
    terminal.ends_restored(0)


def test_a_resized_terminal_is_drawn_to_fit(connected, on_terminal):
    terminal = on_terminal(connected)
    wide = terminal.frame()
    assert max(map(len, wide)) > 20
    terminal.resize(20, 20)
    wait_until(lambda: [line[:20] for line in wide[4:]] == terminal.frame()[4:])
    terminal.resize(2, 20)
    terminal.until(rb"\x1b\[2;1H\x1b\[K[^\x1b]*\x1b\[1;1H")


def test_ctrl_z_gives_the_terminal_back_for_a_while(connected, on_terminal):
    terminal = on_terminal(connected)
    terminal.frame()
    os.write(terminal.ours, b"\x1a")
    terminal.until(re.escape(LEAVE))
    terminal.process.send_signal(signal.SIGCONT)
    terminal.until(re.escape(ENTER))
    assert terminal.frame()


def test_q_works_while_the_daemon_is_silent(linalg, start_daemon, on_terminal):
    daemon = start_daemon()
    terminal = on_terminal(as_user(linalg, daemon, "ada"), "top --interval-ms 1")
    terminal.frame()
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        while select.select([terminal.ours], [], [], 0.1)[0]:
            os.read(terminal.ours, 65536)
        os.write(terminal.ours, b"q")
        terminal.ends_restored(0)
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_a_lost_daemon_is_reported_on_the_restored_terminal(linalg, start_daemon, on_terminal):
    daemon = start_daemon()
    terminal = on_terminal(as_user(linalg, daemon, "ada"), "top --interval-ms 20")
    terminal.frame()
    daemon.process.terminate()
    terminal.ends_restored(3)
    terminal.until(b"linalg: lost the connection")
    daemon.process.wait(60)
