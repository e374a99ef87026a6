"""A Dask cluster on loopback, in which each worker is a process with a daemon of its own."""

import os
import re
import subprocess
import sys

from daemons import ROOT, die_with_parent

# Dask serves HTTP even without a dashboard, by default on port 8787 or on every interface.
HTTP = "127.0.0.1:0"
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.diagnostics.nvml": False,
    "distributed.scheduler.work-stealing-interval": "100ms",
}
VARIABLES = {
    f"DASK_{key.upper().replace('.', '__').replace('-', '_')}": str(to) for key, to in SETTINGS.items()
}
MANUAL = (ROOT / "docs/several-boxes.md").read_text()
WORKER = re.search(r"^dask worker .*", MANUAL, re.MULTILINE)[0]
WORKER += f" --host 127.0.0.1 --no-dashboard --dashboard-address {HTTP} --no-nanny --memory-limit 0"


class Box:
    def __init__(self, name, daemon, scheduler):
        self.name, self.daemon, self.scheduler = name, daemon, scheduler
        self.start_worker()

    def start_worker(self):
        env = {"LINALGD_ADDRESS": self.daemon.address, "DASK_SCHEDULER_ADDRESS": self.scheduler}
        self.worker = subprocess.Popen(
            f"exec {sys.executable} -m {WORKER} --name {self.name} --local-directory {self.daemon.folder}",
            shell=True,
            env={**os.environ, **env, **VARIABLES},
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
