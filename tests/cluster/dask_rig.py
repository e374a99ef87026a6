"""A Dask cluster on loopback, in which each worker is a process with a daemon of its own."""

import os
import subprocess
import sys

from daemons import die_with_parent

# Dask serves HTTP even without a dashboard, by default on port 8787 or on every interface.
HTTP = "127.0.0.1:0"
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.diagnostics.nvml": False,
    "distributed.scheduler.work-stealing-interval": "100ms",
}
WORKER = f"""
import asyncio, logging, sys, dask
dask.config.set({SETTINGS!r})
import linalgd.dask
from distributed import Worker

logging.getLogger("distributed").setLevel(logging.WARNING)

async def main(scheduler, name, folder):
    async with Worker(scheduler, name=name, nthreads=2, host="127.0.0.1", dashboard=False, memory_limit=0,
                      dashboard_address={HTTP!r}, local_directory=folder) as worker:
        await worker.finished()

asyncio.run(main(*sys.argv[1:]))
"""


class Box:
    def __init__(self, name, daemon, scheduler):
        self.name, self.daemon, self.scheduler = name, daemon, scheduler
        self.start_worker()

    def start_worker(self):
        self.worker = subprocess.Popen(
            [sys.executable, "-c", WORKER, self.scheduler, self.name, self.daemon.folder],
            env={**os.environ, "LINALGD_ADDRESS": self.daemon.address},
            preexec_fn=die_with_parent,
        )

    @property
    def jobs_done(self):
        return self.daemon.status()["jobs"]["done"]

    def kill_worker(self):
        self.worker.kill()
        self.worker.wait()

    def kill_daemon(self):
        self.daemon.process.kill()
        self.daemon.process.wait()

    def revive(self):
        if self.daemon.process.poll() is not None:
            self.daemon.start()
        if self.worker.poll() is not None:
            self.start_worker()
