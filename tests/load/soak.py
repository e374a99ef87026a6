"""A bounded soak of a private daemon on loopback: see scripts/soak."""

import argparse
import asyncio
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from certificates import Authority, TlsDaemon, tls_section  # noqa: E402
from daemons import wait_until  # noqa: E402
from soak_acts import ACTS, SYSTEM  # noqa: E402
from soak_client import Connection  # noqa: E402

TRANSPORTS = ["tcp"] * 6 + ["unix"] * 3 + ["tls"]
MEAN_PAUSE_S = 3
SAMPLE_S = 0.5
SAMPLES_PER_RELOAD = 4
# Connections' buffers and the heap's free lists settle within this.
MOST_GROWTH_BYTES = 6 << 20
MOST_GROWTH_DESCRIPTORS = 20


class Soak:
    def __init__(self, folder, options):
        authority = Authority(folder / "tls")
        self.fixed = f"{tls_section(authority.for_host())}[daemon]\nstate_directory = {folder / 'state'}\n"
        self.daemon = TlsDaemon(authority, self.settings(0))
        self.tls = self.daemon.client_context()
        self.options, self.tally, self.samples = options, Counter(), []

    def settings(self, turn):
        limits = f"[limits]\nlogin_timeout = 2m\nreply_backlog = {1 + turn % 3}M\n"
        return f"{self.fixed}{limits}[user ada]\nweight = {1 + turn % 5}\n"

    async def client(self, number, end):
        rng = np.random.default_rng([self.options.seed, number])
        acts = [act for act, weight in ACTS.items() for _ in range(weight)]
        route = (TRANSPORTS[number % len(TRANSPORTS)], ("ada", "bob")[number // len(TRANSPORTS) % 2])
        await asyncio.sleep(rng.uniform(0, MEAN_PAUSE_S))
        conn = await Connection.open(self.daemon, *route, self.tls, self.tally)
        while time.monotonic() < end:
            await rng.choice(acts)(conn, rng)
            self.tally["acts"] += 1
            if conn.writer.is_closing():
                conn = await Connection.open(self.daemon, *route, self.tls, self.tally)
            await conn.settle()
            await asyncio.sleep(min(rng.exponential(MEAN_PAUSE_S), end - time.monotonic()))
        conn.writer.close()

    async def administrator(self, end):
        """Reloads, and samples the memory that is neither a tensor's nor cached for one."""
        admin = await Connection.open(self.daemon, "tcp", "admin", None, self.tally)
        while time.monotonic() < end:
            status = await admin.call("status")
            own = self.daemon.kernel_figure("RssAnon") - status["memory"]["used"] - status["memory"]["cached"]
            resident = self.daemon.kernel_figure("VmRSS")
            self.samples.append((own, resident, self.daemon.descriptor_count(), status["connections"]))
            if len(self.samples) % SAMPLES_PER_RELOAD == 0:
                self.daemon.write_config(self.settings(len(self.samples)))
                self.daemon.process.send_signal(signal.SIGHUP)
            await asyncio.sleep(SAMPLE_S)
        admin.writer.close()

    async def load(self):
        end = time.monotonic() + self.options.seconds
        await asyncio.gather(
            self.administrator(end), *(self.client(n, end) for n in range(self.options.connections))
        )

    def call_as_each_user(self, method, **args):
        for user in (None, "ada", "bob"):
            with self.daemon.connect(user) as client:
                client.call(method, **args)

    def run(self):
        daemon = self.daemon
        descriptors = daemon.descriptor_count()
        self.call_as_each_user("run", op="cholesky", inputs=[SYSTEM], keep=["@factor"])
        asyncio.run(self.load())
        self.call_as_each_user("free", names=["@factor"])
        wait_until(lambda: daemon.descriptor_count() == descriptors, "the descriptors to be closed")
        wait_until(lambda: daemon.status()["memory"]["used"] == 0, "the memory to be free")
        status = daemon.status()
        assert {user["memory_used"] + user["disk_used"] for user in status["users"]} == {0}
        assert status["jobs"]["queued"] + status["jobs"]["running"] == 0
        reloads = daemon.log.count("reloaded the settings")
        print(f"{self.options.seconds} s: {dict(self.tally)}, {reloads} reloads, jobs {status['jobs']}")
        assert reloads > 0 and "the old settings stay in force" not in daemon.log
        self.judge_samples()

    def judge_samples(self):
        """The first two fifths warm up. The last fifth must be as the third was."""
        fifths = [np.median(part, axis=0) for part in np.array_split(np.array(self.samples), 5)]
        for own, resident, descriptors, connections in fifths:
            print(
                f"resident {resident / 2**20:6.1f} MiB, besides tensors {own / 2**20:6.1f} MiB, "
                f"{descriptors:5.0f} descriptors, {connections:5.0f} connections"
            )
        own, _, descriptors, _ = fifths[4] - fifths[2]
        assert fifths[2][3] >= 0.95 * self.options.connections, "the clients did not keep up"
        assert own <= MOST_GROWTH_BYTES, "memory grows"
        assert descriptors <= MOST_GROWTH_DESCRIPTORS, "descriptors grow"


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("seconds", type=int, nargs="?", default=60)
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder), options)
        try:
            soak.run()
        finally:
            soak.daemon.stop()


if __name__ == "__main__":
    main()
