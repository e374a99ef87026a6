"""Runs programs with liblinalgd_blas.so, and reads what it and the daemon say of them."""

import functools
import os
import re
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path

from daemons import BUILD, SANITIZED

LIBRARY = next(BUILD.glob("lib*/liblinalgd_blas.so"), BUILD / "lib/liblinalgd_blas.so")
SYSTEM_LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
DECISION = re.compile(r"^linalgd_blas: (\w+), \S+ flops: (sent|here: .*)$", re.MULTILINE)


@functools.cache
def preload():
    if not SANITIZED:
        return {"LD_PRELOAD": str(LIBRARY)}
    needed = subprocess.run(["ldd", LIBRARY], capture_output=True, text=True, check=True).stdout
    runtimes = re.findall(r"=> (\S*lib[at]san\S*)", needed)
    return {"LD_PRELOAD": " ".join([*runtimes, str(LIBRARY)]), "ASAN_OPTIONS": "detect_leaks=0"}


def environment(address, preloaded=True, **settings):
    """Everything is sent and logged. A setting is named without LINALGD_BLAS_, and None unsets it."""
    chosen = {"min_flops": 0, "verbose": 1, **settings}
    return {
        **{key: value for key, value in os.environ.items() if not key.startswith("LINALGD_BLAS_")},
        **(preload() if preloaded else {}),
        **{f"LINALGD_BLAS_{key.upper()}": str(value) for key, value in chosen.items() if value is not None},
        "LINALGD_ADDRESS": address,
        "LINALGD_TOKEN": "token-of-ada",
    }


class Outcome:
    def __init__(self, stdout, stderr):
        self.stdout = stdout
        decisions = DECISION.findall(stderr)
        self.sent = Counter(routine for routine, verdict in decisions if verdict == "sent")
        self.kept = [
            (routine, verdict[len("here: ") :]) for routine, verdict in decisions if verdict != "sent"
        ]
        self.warnings = [
            line
            for line in stderr.splitlines()
            if line.startswith("linalgd_blas: ") and not DECISION.match(line)
        ]

    def agrees_with(self, jobs):
        """With the daemon's count. A solver is two jobs, and perhaps one to copy out each factor."""
        calls = sum(self.sent.values())
        solvers = sum(count for routine, count in self.sent.items() if routine.endswith("sv_"))
        return calls + solvers <= jobs <= calls + 3 * solvers


def run(command, env, status=0, **options):
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600, **options)
    assert ended.returncode == status, ended.stdout[-2000:] + ended.stderr[-2000:]
    return Outcome(ended.stdout, ended.stderr)


def jobs_done(daemon):
    return daemon.status()["jobs"]["done"]
