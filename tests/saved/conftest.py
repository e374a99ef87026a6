import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("saved_rig")

from saved_rig import Rig  # noqa: E402


@pytest.fixture
def make_rig(start_daemon, tmp_path):
    return lambda config="", start=start_daemon, **options: Rig(start, tmp_path, config, **options)


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs of 1 MiB that ends with the process whose namespace has it; None where that is forbidden."""
    place = tmp_path / "small"
    place.mkdir()
    if not shutil.which("unshare"):
        yield None
        return
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && read -r _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, place]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        yield Path(f"/proc/{holder.pid}/root{place}/state") if holder.stdout.readline() else None
