"""Real HAProxy on the sample configuration, and daemons that come back at the same addresses."""

import csv
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from certificates import TlsDaemon
from daemons import ROOT, Daemon, die_with_parent, wait_until

# Stands for the file that the sample is appended to, with the defaults that distributions put there.
PREAMBLE = """
global
    log stdout format raw daemon
    stats socket {control} level admin
    nbthread 1
    maxconn 100
defaults
    mode http
    timeout connect 5s
    timeout client 50s
    timeout server 50s
"""


class Box(TlsDaemon):
    def __init__(self, authority, config):
        super().__init__(authority, f"{config}[daemon]\nmetrics = 127.0.0.1:0\n")
        self.health_port = int(re.search(r"metrics at http://127.0.0.1:(\d+)", self.log)[1])
        self.write_config(f"{config}[daemon]\nmetrics = 127.0.0.1:{self.health_port}\n")
        self.command[-3] = f"tcp:127.0.0.1:{self.port}"
        self.command[-1] = self.tls_address

    def restart(self):
        self.process.wait(60)
        Daemon.start(self)

    @property
    def instance(self):
        with self.connect() as client:
            return client.call("hello")["instance"]


def replace_once(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


class Proxy:
    """`places` has each daemon's port and that of its health endpoint."""

    def __init__(self, places, announced=True):
        self.folder = Path(tempfile.mkdtemp(prefix="haproxy-"))
        text = (ROOT / "config/haproxy.cfg").read_text()
        for host, (port, health_port) in zip(("192.0.2.11", "192.0.2.12"), places, strict=True):
            text = replace_once(text, f"{host}:9800 port 9810", f"127.0.0.1:{port} port {health_port}")
        if not announced:
            text = replace_once(text, "default-server send-proxy-v2", "")
        with socket.create_server(("127.0.0.1", 0)) as listener, open(self.folder / "log", "wb") as log:
            self.port = listener.getsockname()[1]
            text = replace_once(text, "bind :9800", f"bind fd@{listener.fileno()}")
            (self.folder / "cfg").write_text(PREAMBLE.format(control=self.folder / "control") + text)
            self.process = subprocess.Popen(
                [shutil.which("haproxy") or "/usr/sbin/haproxy", "-db", "-dW", "-f", self.folder / "cfg"],
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                preexec_fn=die_with_parent,
            )
        wait_until(lambda: (self.folder / "control").exists() or self.process.poll() is not None, "HAProxy")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def ask(self, command):
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.folder / "control"))
            control.sendall(f"{command}\n".encode())
            return control.makefile().read()

    def figures(self, server):
        rows = csv.DictReader(self.ask("show stat").splitlines())
        return next(row for row in rows if row["svname"] == server)

    def wait_for(self, server, status):
        wait_until(lambda: self.figures(server)["status"] == status, f"{server} to be {status}")

    def stop(self):
        self.process.terminate()
        self.process.wait(60)
        shutil.rmtree(self.folder)
